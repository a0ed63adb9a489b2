"""What an external environment is sent, how long it plays, and which one an id means."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper, parallel_to_aec

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning, Player
from marl_stats.store.datasets import manifest_of
from marl_stats.worlds.external.gymnasium import Maker, current_spec, limit_argument

pytestmark = pytest.mark.filterwarnings("ignore:builtin type [sS]wig.*:DeprecationWarning")
MASK = np.array([0, 0, 1, 0], np.int8)
WHOLE = spaces.Box(0, 3, (1,), np.uint8)


def collected(env, player="random", **options):
    options = {"episodes": 8, "overwrite": True, "workers": 1, "seats": {"agent_0": player}} | options
    return marl_stats.open(marl_stats.collect(env=env, **options)).load()


class Echo(gymnasium.Env):
    """Pays the action that it is sent. The mask is in its observation, its info, or only its first info."""

    def __init__(self, actions=None, mask_in=None):
        self.action_space, self.mask_in = actions or spaces.Discrete(4), mask_in
        self.observation_space = spaces.Box(0, 1, (1,))
        if mask_in == "observation":
            parts = dict.fromkeys(("observation", "clock"), self.observation_space)
            self.observation_space = spaces.Dict(parts | {"action_mask": spaces.MultiBinary(4)})

    def _seen(self):
        seen = np.zeros(1, np.float32)
        return {"observation": seen, "clock": seen, "action_mask": MASK} if self.mask_in == "observation" else seen

    def reset(self, seed=None, options=None):
        return self._seen(), {"action_mask": MASK} if self.mask_in in ("info", "first") else {}

    def step(self, action):
        info = {"action_mask": MASK} if self.mask_in == "info" else {}
        return self._seen(), float(np.sum(action)), False, False, info


def single(**settings):
    return gymnasium.wrappers.TimeLimit(Echo(**settings), 5)


class Several(ParallelEnv):
    """The same behind PettingZoo's interface. It states a limit, and leaves it to others to keep."""

    metadata = {"is_parallelizable": True}  # noqa: RUF012
    possible_agents = ("agent_0",)
    render_mode = None
    max_cycles = 5

    def __init__(self, **settings):
        self.echo = Echo(**settings)

    def observation_space(self, agent):
        return self.echo.observation_space

    def action_space(self, agent):
        return self.echo.action_space

    def reset(self, seed=None, options=None):
        self.agents = ["agent_0"]
        return tuple({"agent_0": value} for value in self.echo.reset())

    def step(self, actions):
        return tuple({"agent_0": value} for value in self.echo.step(actions["agent_0"]))


def constant(value):
    return Player(lambda seen: torch.full((len(seen), 1), value), discrete=False)


@pytest.mark.parametrize("env", [single, Several])
@pytest.mark.parametrize("mask_in", ["observation", "info"])
def test_a_mask_is_obeyed_wherever_it_is(env, mask_in):
    for player in ("random", lambda seen: torch.zeros(len(seen), 4)):
        assert (collected(env, player, env_args={"mask_in": mask_in}, actions="sample").reward == 2).all()


def test_a_mask_holds_for_one_step():
    paid = collected(Several, env_args={"mask_in": "first"}).reward
    assert (paid.isel(step=0) == 2).all()
    assert np.unique(paid).tolist() == [0, 1, 2, 3]


def test_a_mask_of_another_width_is_refused():
    with pytest.raises(MarlStatsError, match="4 entries for 3 actions"):
        collected(single, env_args={"mask_in": "info", "actions": spaces.Discrete(3)})


def test_masked_play_is_not_pooled_with_unmasked_play():
    data = collected("Taxi-v4", steps=20)
    assert data.reward.min() == -1  # An illegal pickup costs 10.
    plan = json.loads(data.plan)
    plan["environment_fingerprint"], _ = plan["environment_fingerprint"].split("+")
    with pytest.warns(MarlStatsWarning, match="2 different ways"):
        assert marl_stats.summarize([data, data.assign_attrs(plan=json.dumps(plan))]).rules.nunique() == 2
    assert "+" not in manifest_of(collected("CartPole-v1", steps=2)).fingerprint


@pytest.mark.parametrize("env", [single, Several])
def test_a_box_of_whole_numbers(env):
    data = collected(env, constant(2.9), env_args={"actions": WHOLE})
    assert (np.unique(data.action).tolist(), np.unique(data.reward).tolist()) == ([3], [3])
    data = collected(env, env_args={"actions": WHOLE}, episodes=60)
    np.testing.assert_array_equal(data.action[..., 0], data.reward)
    values, counts = np.unique(data.reward, return_counts=True)
    assert values.tolist() == [0, 1, 2, 3]
    assert np.abs(counts - 75).max() < 3 * np.sqrt(300 * 0.25 * 0.75)


@pytest.mark.parametrize(("env", "actions"), [(Several, spaces.Box(0, 1, (1,))), (Several, WHOLE), (single, WHOLE)])
def test_a_clipped_action_gets_a_warning(env, actions):
    with pytest.warns(MarlStatsWarning, match="outside the environment's bounds.*agent_0"):
        data = collected(env, constant(-1.0), env_args={"actions": actions})
    assert (data.action.max(), data.reward.max()) == (-1, 0)


@pytest.mark.parametrize("limit", [3, 10])
@pytest.mark.parametrize("turns", [False, True])
def test_the_outermost_limit_counts(limit, turns):
    def wrapped():
        env = BaseWrapper(parallel_to_aec(Several())) if turns else BaseParallelWrapper(Several())
        env.max_cycles = limit
        return env

    assert collected(wrapped, episodes=1).length.item() == limit


def test_a_time_limit_needs_no_registered_id():
    assert collected(single, episodes=1).sizes["step"] == 5


@pytest.mark.parametrize(
    ("name", "skip", "steps", "most_frames"),
    [("ALE/Freeway-v5", 1, 27_000, 4), ("ALE/Freeway-v5", 2, 13_500, 4), ("Freeway-v4", 1, 54_000, 5)],
)
def test_ataris_limit_is_108_000_frames(name, skip, steps, most_frames):
    assert Maker(name)(frame_skip=skip).step_limit == steps
    assert limit_argument(current_spec(name)[0], {}) == ("max_num_frames_per_episode", most_frames)


@pytest.mark.slow
def test_freeway_is_played_to_its_end():
    data = collected("ALE/Freeway-v5", episodes=1)
    assert (data.length.item(), data.terminated.item()) == (2048, 1)


@pytest.mark.parametrize(
    ("name", "played", "width"),
    [
        ("Reacher-v2", "Reacher-v4", 11),
        ("InvertedDoublePendulum-v1", "InvertedDoublePendulum-v4", 11),
        ("Humanoid-v3", "Humanoid-v4", 376),
        ("Ant-v2", "Ant-v4", 111),
        ("Ant-v4", "Ant-v4", 27),
        ("Pusher-v2", "Pusher-v5", 23),
        ("Reacher", "Reacher-v5", 10),
    ],
)
def test_a_retired_id_plays_a_version_that_observes_the_same(name, played, width):
    data = collected(name, steps=1, episodes=1)
    assert (data.scenario, data.sizes["feature"]) == (played, width)


def test_an_id_after_the_module_that_registers_it(refused):
    assert collected("gymnasium.envs:CartPole-v1", steps=2).rules == "gymnasium:CartPole-v1"
    assert collected("gymnasium.envs:CartPole", steps=2).rules == "gymnasium:CartPole-v1"
    assert "absent, which is to register A-v0" in refused("collect", "--env", "absent:A-v0", "--seat", "team=random")


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_id_from_the_working_folder(workers):
    Path(f"echoes{workers}.py").write_text(
        f"import gymnasium\ngymnasium.register('own/Echo{workers}-v0', '{__name__}:Echo', max_episode_steps=2)\n"
    )
    data = collected(f"echoes{workers}:own/Echo{workers}-v0", episodes=70, workers=workers)
    np.testing.assert_array_equal(data.reward, data.action.argmax("control"))


class Late(Echo):
    """Pays only during steps 31 to 40, which is after the trial that a fingerprint covers."""

    def __init__(self, pay):
        super().__init__()
        self.pay, self.time = np.ravel(pay)[np.size(pay) // 2], 0

    def step(self, action):
        self.time += 1
        return self._seen(), self.pay * (30 < self.time <= 40), False, False, {}


def captured(pay):
    return {"env": lambda: Late(pay)}


def in_a_long_array(pay):
    return {"env": Late, "env_args": {"pay": np.pad([pay], 2000)}}


def registered(pay):
    gymnasium.registry.pop("Late-v0", None)
    gymnasium.register("Late-v0", f"{__name__}:Late", kwargs={"pay": pay})
    return {"env": "Late-v0"}


@pytest.mark.parametrize("paying", [captured, in_a_long_array, registered])
def test_environments_that_differ_late_are_other_plans_and_are_not_pooled(paying):
    options = {"seats": {"agent_0": "random"}, "episodes": 2, "steps": 40, "workers": 1}
    for _ in range(2):
        marl_stats.collect(**paying(1), **options, out="a.zarr")
    with pytest.raises(MarlStatsError, match="another plan"):
        marl_stats.collect(**paying(5), **options, out="a.zarr")
    marl_stats.collect(**paying(5), **options, out="b.zarr")
    with pytest.warns(MarlStatsWarning, match="2 different ways"):
        assert set(marl_stats.summarize(["a.zarr", "b.zarr"], metric="return").estimate) == {10, 50}
