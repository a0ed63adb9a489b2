import numpy as np
import pytest
import torch
import xarray as xr

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning, Player
from tests.support import LISTENER, save_runs


def collected(**options):
    return marl_stats.open(marl_stats.collect(**{"episodes": 5, "overwrite": True} | options)).load()


def test_a_module_plays_as_its_checkpoint_does_even_in_training_mode():
    (_, listener) = save_runs(LISTENER)[1]
    seated = collected(seats={"listener_0": listener.train()})
    xr.testing.assert_equal(
        seated.action.isel(lineup=0, drop=True).reset_coords(drop=True),
        collected().action.isel(lineup=0, drop=True).reset_coords(drop=True),
    )
    assert listener.training
    assert seated.source_model.values.tolist() == [["maddpg", "Actor"]]


def test_functions_need_no_checkpoint():
    def towards(seen):
        seen *= 0
        return np.full(len(seen), 2)

    data = collected(scenario="simple", seats={"agent_0": towards})
    assert (data.action.argmax("control") == 2).all()
    assert data.observation.any()
    force = Player(lambda seen: seen[:, 2:].clamp(-1, 1), discrete=False, model="spring")
    data = collected(scenario="simple", rules="iqbal", seats={"team": force})
    np.testing.assert_array_equal(data.action, data.observation[..., 2:].clip(-1, 1))
    assert (data.model, data.action_mode) == ("spring", "continuous")


def test_an_edited_function_is_another_plan():
    marl_stats.collect("simple", seats={"team": lambda seen: seen[:, 0].gt(0).long()}, episodes=2)
    with pytest.raises(MarlStatsError, match="other checkpoints"):
        marl_stats.collect("simple", seats={"team": lambda seen: seen[:, 1].gt(0).long()}, episodes=2)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda seen: seen[:, :3], "width 5, but its policy gives 3"),
        (lambda seen: 1 / 0, "ZeroDivisionError"),
        (lambda seen: seen.sum(), "not an integer or a row of floats for each row"),
        (lambda seen: torch.full((len(seen),), 5), "outside 0 to 4 in lineup run1, episode 0, step 0"),
        (
            lambda seen: torch.where(seen[:, :1] != 0, torch.nan, torch.eye(5)[1]),
            "NaN or infinity in lineup run1, episode 0, step 1",
        ),
    ],
)
def test_functions_that_cannot_play(function, expected):
    with pytest.raises(MarlStatsError, match=expected):
        collected(scenario="simple", seats={"team": function})


def test_a_function_with_its_own_randomness_gets_a_warning():
    with pytest.warns(MarlStatsWarning, match="cannot repeat"):
        collected(scenario="simple", seats={"team": lambda seen: torch.rand(len(seen), 5)})


def test_a_captured_action_that_no_trial_input_reaches_is_another_plan():
    def near_zero(action):
        return lambda seen: torch.where((seen.abs() < 0.05).all(1), action, 0)

    options = {"env": "CartPole-v1", "episodes": 2, "steps": 2, "workers": 1, "out": "a.zarr"}
    for _ in range(2):
        marl_stats.collect(seats={"agent_0": near_zero(0)}, **options)
    with pytest.raises(MarlStatsError, match="another plan"):
        marl_stats.collect(seats={"agent_0": near_zero(1)}, **options)
