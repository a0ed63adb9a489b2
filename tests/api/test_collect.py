import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import marl_stats
from marl_stats.errors import MarlStatsError, MarlStatsWarning
from marl_stats.store import blueprint
from tests.support import LISTENER, SIZES, actors, constant_actor, reference, save_checkpoint, save_runs


def collected(**options):
    return marl_stats.open(marl_stats.collect(**{"episodes": 6, "overwrite": True} | options)).load()


def test_run_3_mixed():
    save_runs(LISTENER, [1, 3, 10])
    assert marl_stats.collect(run=3, mixed=True, episodes=2) == Path(f"outputs/{LISTENER}/maddpg/run3_mixed.zarr")
    data = collected(run=3, mixed=True)
    assert data.lineup.values.tolist() == ["run3", "run1+run3", "run3+run1", "run3+run10", "run10+run3"]
    assert data.mixed.values.tolist() == [False, True, True, True, True]
    assert data.source_run.sel(lineup="run3+run10").values.tolist() == ["run3", "run10"]


@pytest.mark.parametrize("scenario", SIZES)
def test_each_seat_acts_on_what_it_saw(scenario):
    teams = save_runs(scenario, [1, 2])
    data = collected(mixed=len(SIZES[scenario]) > 1, max_lineups=8)
    for lineup in data.lineup.values:
        for seat, (inputs, outputs) in enumerate(SIZES[scenario]):
            seen = data.sel(lineup=lineup).isel(agent=seat)
            actor = teams[int(seen.source_run.item()[3:])][seat]
            logits = actor(torch.from_numpy(seen.observation.values[..., :inputs]).flatten(0, 1))
            np.testing.assert_array_equal(
                seen.action.values[..., :outputs].reshape(-1, outputs), np.eye(outputs)[logits.argmax(1)]
            )
            assert np.isnan(seen.observation.values[..., inputs:]).all()
            assert np.isnan(seen.action.values[..., outputs:]).all()


def test_actors_of_different_widths_share_a_seat():
    teams = {f"run{run}": actors(SIZES[LISTENER], run, hidden) for run, hidden in ((1, 16), (2, 24))}
    for run, team in teams.items():
        save_checkpoint(Path("models", LISTENER, "m", run, "model.pt"), team)
    with pytest.warns(MarlStatsWarning, match="their networks differ"):
        together = collected(mixed=True)
    for run in teams:
        xr.testing.assert_equal(together.action.sel(lineup=[run]), collected(run=run).action)


def rebuilt_feature(name, data, agent):
    """A feature's value from its label and the logged state alone."""
    stem, _, last = name.rpartition("_")
    own, landmarks = data.sel(agent=agent), data.landmark.values.tolist()
    if stem in ("velocity", "position"):
        return own[stem].sel(xy=last)
    if stem == "in_forest":
        return inside(data, f"forest_{last}").sel(agent=agent) * 2 - 1
    if stem in ("goal", "key"):
        index = own.assigned_goal if stem == "goal" else data.key
        if last.isdigit():
            return index == int(last)
        low, high, shift = {LISTENER: (0.15, 0.65, 0), "simple_push": (0.25, 0.75, 1)}.get(
            data.scenario, (0.25, 0.75, 0)
        )
        return xr.where(index + shift == ["red", "green", "blue"].index(last), high, low)
    if stem in landmarks:
        return xr.DataArray(0.9 if landmarks.index(stem) + 1 == ["red", "green", "blue"].index(last) else 0.1)
    who, _, what = stem.rpartition("_")
    if what == "symbol":
        return data.communication.sel(speaker=who, symbol=int(last)) if "speaker" in data.dims else xr.DataArray(0)
    if who == "goal":
        return (own.goal_position - own.position).sel(xy=last)
    if who in landmarks:
        return (data.landmark_position.sel(landmark=who) - own.position).sel(xy=last)
    other = data.sel(agent=who)
    value = (other.velocity if what == "velocity" else other.position - own.position).sel(xy=last)
    if data.scenario != "simple_world_comm" or agent == "leadadversary_0":
        return value
    cover = inside(data, ["forest_0", "forest_1"])
    mine, theirs = cover.sel(agent=agent), cover.sel(agent=who)
    return value.where((mine & theirs).any("landmark") | ~(mine | theirs).any("landmark"), 0)


def inside(data, forests):
    forest = data.sel(landmark=forests)
    return (
        np.sqrt(((forest.landmark_position - data.position) ** 2).sum("xy"))
        < forest.landmark_radius + data.agent_radius
    )


@pytest.mark.parametrize("scenario", SIZES)
def test_every_labelled_feature_can_be_rebuilt_from_the_state(scenario):
    save_runs(scenario)
    data = collected(steps=8).isel(lineup=0)
    for agent, (width, _) in zip(data.agent.values, SIZES[scenario], strict=True):
        names = [name for name in data.feature_name.sel(agent=agent).values if name]
        assert len(set(names)) == width
        for feature, name in enumerate(names):
            logged = data.observation.sel(agent=agent, feature=feature)
            assert abs(logged - rebuilt_feature(name, data, agent)).max(skipna=False) < 1e-5, name


def test_timing_of_messages_rewards_and_the_final_state():
    save_runs(LISTENER)
    short, longer = (collected(steps=steps).isel(lineup=0) for steps in (5, 6))
    for name in ("position", "velocity", "communication", "observation"):
        np.testing.assert_array_equal(short[f"final_{name}"], longer[name].isel(step=5))
    assert not longer.communication.isel(step=0).any()
    np.testing.assert_array_equal(longer.communication[:, 1:], np.eye(3)[longer.message[:, :-1]])
    np.testing.assert_array_equal(longer.message[..., 0], longer.action[:, :, 0, :3].argmax("control"))
    squared = ((longer.position - longer.goal_position) ** 2).sum("xy").sel(agent="listener_0")
    np.testing.assert_allclose(short.reward.sel(agent="speaker_0"), -squared[:, 1:], atol=1e-5)
    np.testing.assert_array_equal(short.goal, short.assigned_goal[:, ::-1])
    assert (short.goal.sel(agent="speaker_0") == -1).all()
    assert short.goal_position.sel(agent="speaker_0").isnull().all()


def test_move_3_with_symbol_7_is_action_38():
    team = [constant_actor(21, np.eye(50)[38])] * 2
    data = collected(checkpoint=save_checkpoint(Path("simple_reference_v3/m/run1/model.pt"), team))
    first = data.isel(lineup=0, episode=0, step=0, agent=0, speaker=0)
    assert first.control_name[first.action == 1].values.tolist() == ["move_-y", "say_7"]
    assert first.message == 7
    assert data.velocity[0, 0, 1, 0].values.tolist() == [0, -0.5]


def test_one_argmax_over_move_and_symbol_does_only_one_of_them():
    team = [constant_actor(21, np.eye(15)[1]), constant_actor(21, np.eye(15)[12])]
    data = collected(checkpoint=save_checkpoint(Path("simple_reference/m/run1/model.pt"), team)).isel(
        lineup=0, episode=0
    )
    assert data.message[0].values.tolist() == [-1, 7]
    assert data.velocity[1].values.tolist() == [[0.5, 0], [0, 0]]


def test_tied_logits_give_one_action_and_the_store_names_the_mode():
    path = save_checkpoint(Path("simple/m/run1/model.pt"), [constant_actor(4, [0, 1, 1, 1, 0])])
    greedy, soft = (collected(checkpoint=path, actions=mode) for mode in ("greedy", "soft"))
    assert (greedy.action_mode, soft.action_mode) == ("greedy", "soft")
    assert (greedy.action == np.array([0, 1, 0, 0, 0])).all()
    np.testing.assert_allclose(soft.action[0, 0, 0, 0], np.exp([0, 1, 1, 1, 0]) / (2 + 3 * np.e), rtol=1e-6)


@pytest.mark.slow
def test_starts_depend_on_the_seed_and_the_index_alone(monkeypatch):
    save_runs(LISTENER, [1, 2])
    few = collected(run=1, episodes=7)
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 30_000)
    many = collected(mixed=True, episodes=23)
    for name in ("landmark_position", "assigned_goal"):
        assert (many[name] == many[name][0]).all()
        np.testing.assert_array_equal(many[name][0, :7], few[name][0])
    assert (many.position[:, :7, 0] == few.position[0, :, 0]).all()
    assert len(np.unique(many.landmark_position[0])) == many.landmark_position[0].size
    assert not np.isin(collected(run=1, seed=2).landmark_position, many.landmark_position).any()


@pytest.mark.slow
def test_workers_do_not_change_sampled_actions(monkeypatch):
    save_runs(LISTENER, [1, 2])
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 60_000)
    one, two = (collected(mixed=True, episodes=40, actions="sample", workers=workers) for workers in (1, 2))
    xr.testing.assert_identical(one, two)
    assert (one.action[:, :, :, 1] != collected(mixed=True, episodes=40).action[:, :, :, 1]).any()


def test_incremental_checkpoints():
    models = reference("checkpoints/ltindall/models")
    one = collected(scenario=LISTENER, models=models, incremental=5001)
    assert (one.lineup.item(), one.source_checkpoint[0, 0].item()) == ("run1@5001", "5001")
    with pytest.warns(MarlStatsWarning, match="Untrained.*run1@1\\."):
        every = collected(scenario=LISTENER, models=models, incremental="all")
    assert every.lineup.values.tolist() == ["run1@1", "run1@5001", "run1@15001"]


@pytest.mark.parametrize(
    ("folder", "record", "given", "rules", "reason"),
    [
        ("simple", None, None, "iqbal", "usual for maddpg-pytorch"),
        ("simple_v2", None, None, "pettingzoo-1.22", "version in simple_v2"),
        ("simple_v3", None, None, "mpe2", "version in simple_v3"),
        ("simple_v2", {"rules": "openai"}, None, "openai", "recorded"),
        ("simple_v2", None, "openai", "openai", "--rules"),
    ],
)
def test_where_the_rules_come_from(folder, record, given, rules, reason):
    save_runs(folder, sizes=SIZES["simple"], record=record)
    data = collected(scenario="simple", rules=given)
    assert data.rules == rules
    assert reason in data.rules_reason


def test_v3_with_continuous_actions_is_ambiguous():
    save_runs("simple_v3", sizes=SIZES["simple"], discrete=False)
    with pytest.warns(MarlStatsWarning, match=r"mirror.*pettingzoo-1\.23"):
        assert collected().rules == "mpe2"


@pytest.mark.slow
def test_unusual_counts_are_inferred_and_said():
    save_runs("simple_tag", sizes=[(20, 5)] * 3 + [(18, 5)] * 2)
    with pytest.warns(MarlStatsWarning, match="num_good=2"):
        data = collected()
    assert data.side.values.tolist() == ["adversary"] * 3 + ["good"] * 2
    assert json.loads(data.env_args)["num_good"] == 2


def test_copies_of_a_run_are_not_mixed_lineups():
    save_runs(LISTENER, [1, 3])
    shutil.copytree(f"models/{LISTENER}/maddpg/run1", f"models/{LISTENER}/maddpg/run2")
    with pytest.warns(MarlStatsWarning, match="run1 and maddpg/run2 have the same weights"):
        data = collected(mixed=True)
    assert data.mixed.sel(lineup=["run1+run2", "run1+run3"]).values.tolist() == [False, True]


def test_real_runs_that_deserve_a_warning():
    spread = {"models": reference("checkpoints/soopark0221/models"), "model": "models"}
    with pytest.warns(MarlStatsWarning, match="nearly the same weights") as caught:
        collected(**spread)
    assert any("run4 and models/run5" in str(warning.message) for warning in caught)
    assert collected(**spread, run=[4, 9]).lineup.values.tolist() == ["run4", "run9"]
    with pytest.warns(MarlStatsWarning, match="Untrained"):
        collected(models=reference("checkpoints/ltindall/models"), model="test_simple_tag")


def test_an_overflowing_policy_stops_the_run():
    (actor,) = actors(SIZES["simple"])
    with torch.no_grad():
        actor.fc1.weight.mul_(1e30)
        actor.fc2.weight.mul_(1e30)
    with pytest.raises(MarlStatsError, match=r"agent_0 put out NaN or infinity in lineup run1, episode 0, step 0"):
        collected(checkpoint=save_checkpoint(Path("simple/m/run1/model.pt"), [actor]))
    assert not Path("outputs/simple/m/run1.zarr").exists()
