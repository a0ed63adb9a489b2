"""The five .npy arrays, out and in."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import marl_stats
from marl_stats.interchange.npy.writing import _arrays
from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.world import ParticleBatch, ParticleWorld
from tests.analysis.handmade import team_rows, with_returns
from tests.support import SIZES, save_runs
from tests.worlds.conformance import recorded_state, rows_last
from tests.worlds.particle.test_traces import kept_traces

NAMES = ("infos", "positions", "communications", "actions", "observations")


@pytest.mark.parametrize("rules", ["iqbal", "pettingzoo-1.22", "mpe2"])
@pytest.mark.parametrize("scenario", SIZES)
def test_the_arrays_equal_what_a_script_saves_from_the_real_simulator(scenario, rules):
    trace, steps = kept_traces(rules)[f"{scenario}.discrete"], 5
    world = ParticleWorld(SCENARIOS[scenario](), RULES[rules])
    batch = ParticleBatch(world.simulator, recorded_state(world.simulator, trace, 0), steps)
    for step in range(steps):
        batch.step([action.T for action in rows_last(np.nan_to_num(trace["action"][:, step]))])
    layout, recorded = world.layout(steps), batch.recorded()
    part = xr.Dataset(
        {one.name: (one.dims[1:], recorded[one.name]) for one in layout.variables},
        attrs=with_returns([["run1"]], [[0]], scenario=scenario, rules=rules).attrs,
    )
    dims = {"feature_name": ("agent", "feature"), "movable": "agent", "side": "agent", "speaker": "speaker"}
    arrays = _arrays(
        part.assign_coords(
            {name: (dim, layout.coordinates[name]) for name, dim in dims.items() if name in layout.coordinates}
        )
    )

    agents, seen = world.simulator.scenario.agents, trace["observation"][:, 1 : steps + 1]
    expected = {
        "positions": trace["position"][:, :steps, [agent.movable for agent in agents]],
        "communications": trace["communication"][:, :steps, [agent.speaks for agent in agents]],
        "actions": trace["action"][:, :steps],
        "observations": seen[~np.isnan(seen)].reshape(1, steps, -1),
    }
    if "benchmark" in trace:
        data = trace["benchmark"][:, :steps]
        expected["infos"] = np.pad(data, [(0, 0)] * 3 + [(0, 10 - data.shape[-1])], constant_values=np.nan)
    for name, values in expected.items():
        np.testing.assert_allclose(arrays[f"all_{name}.npy"], values, atol=1e-5, err_msg=name)


def as_a_script_leaves_them(scenario, folder="maddpg/run4/stats"):
    """The arrays of a collected store, with rubbish in the columns that a script never fills."""
    save_runs(scenario)
    store = marl_stats.collect(episodes=5, save_stats=True, out="collected/all.zarr")
    Path(folder).parent.mkdir(parents=True)
    Path("collected/all_stats/run1").rename(folder)
    infos = np.load(f"{folder}/all_infos.npy")
    np.save(
        f"{folder}/all_infos.npy",
        np.where(np.isnan(infos), np.random.default_rng(0).normal(size=infos.shape) * 1e6, infos),
    )
    return marl_stats.open(store), folder


@pytest.mark.parametrize("scenario", SIZES)
@pytest.mark.slow
def test_importing_undoes_exporting(cli, scenario):
    original, folder = as_a_script_leaves_them(scenario)
    assert all(np.load(f"{folder}/all_{name}.npy").dtype == np.float64 for name in NAMES)
    data = marl_stats.open(cli("import", folder, "--scenario", scenario).stdout.strip())
    assert set(data) == {
        name
        for name in original
        if name not in ("reward", "velocity", "key", "assigned_goal")
        and not name.startswith(("goal", "landmark", "final"))
    } | {"final_observation"}
    assert data.observation.isel(step=0).isnull().all()
    known = {"observation": original.step > 0, "position": original.movable}
    for name in data:
        np.testing.assert_allclose(
            data[name], original[name].where(known[name]) if name in known else original[name], atol=1e-5, err_msg=name
        )
    assert (data.model, data.lineup.item()) == ("maddpg (imported)", "run4")
    assert "self-play" in cli("summarize").stdout
    assert Path(cli("plot", "trajectories").stdout.strip()).exists()


@pytest.mark.slow
def test_a_folder_with_only_two_arrays_from_mixed_teams(cli, refused):
    original, folder = as_a_script_leaves_them("simple_spread", "maddpg/run4/stats_mixed")
    for name in NAMES[2:]:
        Path(folder, f"all_{name}.npy").unlink()
    assert "does not fit simple_tag" in refused("import", folder, "--scenario", "simple_tag")
    assert "all_positions.npy cannot be read" in refused("import", "maddpg", "--scenario", "simple_tag")
    marl_stats.import_arrays(folder, "simple_spread")
    for metric in ("collision_steps", "final_landmark_distance"):
        expected = team_rows(marl_stats.summarize(original), metric)["self-play"].estimate
        assert team_rows(marl_stats.summarize(), metric)["cross-play"].estimate == pytest.approx(expected)
    assert "needs reward" in refused("summarize", "--metric", "return")


@pytest.mark.slow
def test_export_writes_a_folder_for_each_lineup(cli):
    save_runs("simple_push", [1, 2])
    data = marl_stats.open(marl_stats.collect(mixed=True, episodes=3))
    folder = Path(cli("export", "--format", "npy").stdout.strip())
    assert sorted(path.name for path in folder.iterdir()) == ["run1", "run1+run2", "run2", "run2+run1"]
    np.testing.assert_array_equal(
        np.load(folder / "run2+run1/all_positions.npy"), data.position.sel(lineup="run2+run1")
    )


def test_arrays_of_a_replaced_plan_are_named():
    save_runs("simple", [1, 2])
    marl_stats.collect(episodes=2, save_stats=True, out="s.zarr")
    with pytest.warns(marl_stats.MarlStatsWarning, match="not from this store, in run2"):
        marl_stats.collect(run=1, episodes=3, save_stats=True, out="s.zarr", overwrite=True)


@pytest.mark.slow
def test_imports_of_two_scenarios_each_get_their_figure():
    for scenario in ("simple_spread", "simple_speaker_listener"):
        marl_stats.collect(scenario, "maddpg", 1, episodes=3, save_stats=True, out=f"{scenario}.zarr")
        marl_stats.import_arrays(f"{scenario}_stats/run1", scenario=scenario, rules="mpe2")
    assert len(marl_stats.plots("returns")) == 2


def saved_by_a_script(dtype=float, change=lambda name, values: values):
    """Six simple_spread episodes. In episode e, the landmark distance is 1.1 + e, and each agent touches another."""
    random = np.random.default_rng(0)
    infos = np.zeros((6, 3, 3, 10))
    infos[..., 1], infos[..., 2] = 2, 1.1 + np.arange(6)[:, None, None]
    infos[..., 0] = -infos[..., 1] - infos[..., 2]
    arrays = {
        "infos": infos,
        "positions": random.normal(size=(6, 3, 3, 2)),
        "actions": np.eye(5)[random.integers(5, size=(6, 3, 3))],
        "observations": random.normal(size=(6, 3, 54)),
        "communications": np.empty((6, 3, 0, 2)),
    }
    Path("m/run1/stats").mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        np.save(f"m/run1/stats/all_{name}.npy", change(name, values.astype(dtype)))
    return arrays


def imported():
    return marl_stats.open(marl_stats.import_arrays("m/run1/stats", "simple_spread"))


@pytest.mark.parametrize(
    ("names", "place", "filler", "kept"),
    [
        (NAMES, np.s_[4:], 0, [0, 1, 2, 3]),
        (NAMES, np.s_[5, 2:], 0, [0, 1, 2, 3, 4]),
        (NAMES, np.s_[0], np.nan, [1, 2, 3, 4, 5]),
        (["infos"], np.s_[2], 0, [0, 1, 3, 4, 5]),
        (["infos"], np.s_[2, 1], np.nan, [0, 1, 3, 4, 5]),
        (["positions"], np.s_[3, 0, 1], np.inf, [0, 1, 2, 4, 5]),
        (["positions"], np.s_[4, 0], 0, [0, 1, 2, 3, 5]),
        (["actions"], np.s_[1], np.nan, [0, 2, 3, 4, 5]),
    ],
)
def test_unfilled_episodes_are_left_out(names, place, filler, kept):
    def change(name, values):
        if name in names:
            values[place] = filler
        return values

    arrays = saved_by_a_script(change=change)
    with pytest.warns(marl_stats.MarlStatsWarning, match=f"Left out {6 - len(kept)} of 6 episodes"):
        data = imported()
    np.testing.assert_allclose(data.position[0], arrays["positions"][kept], rtol=1e-6)
    assert (data.collisions == 1).all()
    row = team_rows(marl_stats.summarize(data, metric="final_landmark_distance"), "final_landmark_distance")
    assert row["self-play"].estimate == pytest.approx(1.1 + np.mean(kept))


def test_arrays_that_were_never_filled_are_refused():
    saved_by_a_script(change=lambda name, values: 0 * values)
    with pytest.raises(marl_stats.MarlStatsError, match="has a step of zeros or NaN"):
        imported()


@pytest.mark.parametrize(("dtype", "one_hot"), [("float16", "int64"), ("float32", "bool")])
def test_other_kinds_of_number_and_an_empty_array(dtype, one_hot):
    others = {"actions": lambda values: values.astype(one_hot), "communications": lambda values: np.array([])}
    arrays = saved_by_a_script(dtype, lambda name, values: others.get(name, np.asarray)(values))
    data = imported()
    np.testing.assert_array_equal(data.action[0], arrays["actions"])
    np.testing.assert_array_equal(data.min_dists[0, :, 0], (1.1 + np.arange(6)).astype(dtype))


@pytest.mark.slow
def test_unfilled_episodes_are_found_where_nobody_moves():
    original, folder = as_a_script_leaves_them("simple_crypto")
    for file in Path(folder).iterdir():
        values = np.load(file)
        values[3:] = 0
        np.save(file, values)
    with pytest.warns(marl_stats.MarlStatsWarning, match="Left out 2 of 5 episodes.*: 3, 4"):
        data = marl_stats.open(marl_stats.import_arrays(folder, "simple_crypto"))
    np.testing.assert_array_equal(data.utterance, original.utterance[:, :3])
