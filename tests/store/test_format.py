import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import marl_stats
from marl_stats.errors import MarlStatsError
from marl_stats.store import blueprint
from marl_stats.store.schema import LABEL
from tests.support import LISTENER, SIZES, run_python, save_runs

STEP = ("lineup", "episode", "step")
PROMISED = {
    "position": (*STEP, "agent", "xy"),
    "velocity": (*STEP, "agent", "xy"),
    "communication": (*STEP, "speaker", "symbol"),
    "message": (*STEP, "speaker"),
    "observation": (*STEP, "agent", "feature"),
    "action": (*STEP, "agent", "control"),
    "reward": (*STEP, "agent"),
    "squared_goal_distance": (*STEP, "agent"),
    "final_position": ("lineup", "episode", "agent", "xy"),
    "final_velocity": ("lineup", "episode", "agent", "xy"),
    "final_communication": ("lineup", "episode", "speaker", "symbol"),
    "final_observation": ("lineup", "episode", "agent", "feature"),
    "landmark_position": ("lineup", "episode", "landmark", "xy"),
    "goal": ("lineup", "episode", "agent"),
    "goal_position": ("lineup", "episode", "agent", "xy"),
    "assigned_goal": ("lineup", "episode", "agent"),
    "valid": STEP,
    "length": ("lineup", "episode"),
}


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 25_000)
    save_runs(LISTENER, [1, 10])
    return marl_stats.collect(mixed=True, episodes=11)


def test_what_bare_xarray_sees(store):
    data = xr.open_zarr(store)
    assert {name: variable.dims for name, variable in data.data_vars.items()} == PROMISED
    indices = {"message", "goal", "assigned_goal"}
    assert all(data[name].dtype == ("int32" if name in indices else "float32") for name in PROMISED)
    assert all(variable.attrs["description"] for variable in data.variables.values())
    assert {str(labels.dtype) for labels in data.coords.values() if labels.dtype.kind in "UOT"} == {LABEL}
    assert data.reward.sum(["step", "episode", "agent"]).idxmax("lineup").compute().item() in data.lineup
    assert data.reward.chunks[1] == (4, 4, 3)
    assert data.reward.notnull().all()
    assert (data.valid.sum("step") == data.length).all()


def test_provenance(store):
    attributes = xr.open_zarr(store).attrs
    assert (attributes["marl_stats_format"], attributes["scenario"], attributes["model"]) == (1, LISTENER, "maddpg")
    assert json.loads(attributes["plan"])["episodes"] == 11
    assert json.loads(attributes["versions"])["xarray"] == xr.__version__
    checkpoints = json.loads(attributes["checkpoints"])
    assert [entry["run"] for entry in checkpoints] == ["run1", "run10"]
    assert all(hashlib.sha256(Path(entry["path"]).read_bytes()).hexdigest() == entry["sha256"] for entry in checkpoints)


@pytest.mark.parametrize("scenario", SIZES)
def test_every_scenario_opens_without_a_warning_and_summarizes(scenario):
    save_runs(scenario)
    data = xr.open_zarr(marl_stats.collect(episodes=3)).load()
    assert ("message" in data) == (scenario in (LISTENER, "simple_reference", "simple_crypto", "simple_world_comm"))
    summary = marl_stats.summarize().query("metric == 'return'").set_index("agent")
    for agent in data.agent.values:
        assert summary.estimate[agent] == pytest.approx(
            data.reward.sel(agent=agent).sum().item() / 3, rel=1e-5, abs=1e-6
        )


def test_tag_without_obstacles_has_no_landmarks():
    save_runs("simple_tag", sizes=[(12, 5)] * 3 + [(10, 5)])
    assert "landmark" not in xr.open_zarr(marl_stats.collect(episodes=2, env_args={"num_obstacles": 0})).dims


def test_open_allows_groupby_where_and_saving(store):
    data = marl_stats.open(store)
    assert data.reward.groupby("mixed").mean(...).sizes == {"mixed": 2}
    subset = data.where(data.mixed, drop=True).isel(episode=slice(0, 8))
    with pytest.warns(Warning, match="Zarr"):
        subset.to_zarr("subset.zarr")
    xr.testing.assert_equal(marl_stats.open("subset.zarr"), subset)
    assert set(marl_stats.summarize("subset.zarr").episodes) == {16}


@pytest.mark.parametrize("damage", ["flip", "truncate", "empty", "delete"])
def test_a_damaged_chunk_is_an_error_that_names_the_store(store, damage):
    chunk = sorted((store / "reward").glob("c.*"))[3]
    data = bytearray(chunk.read_bytes())
    data[len(data) // 2] ^= 1
    chunk.write_bytes({"flip": data, "truncate": data[:-9]}.get(damage, b""))
    if damage == "delete":
        chunk.unlink()
    for read in (lambda: marl_stats.open(store).reward.load(), marl_stats.summarize):
        with pytest.raises(MarlStatsError, match=rf"all_mixed\.zarr is damaged: the chunk reward/{chunk.name}"):
            read()
    if damage == "flip":
        with pytest.raises(ValueError, match="checksum"):
            xr.open_zarr(store).reward.load()


def test_a_newer_format_is_refused(store):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["marl_stats_format"] = 3
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(MarlStatsError, match=r"format version 3.*Upgrade"):
        marl_stats.open(store)


def test_a_moved_store_still_opens(store):
    rewards = marl_stats.open(store).reward.values
    shutil.move(store, "moved é")
    np.testing.assert_array_equal(marl_stats.open("moved é/").reward, rewards)


@pytest.mark.slow
def test_reading_imports_no_torch(store):
    code = "import sys, marl_stats; marl_stats.summarize(); print('torch' in sys.modules)"
    assert run_python(code).stdout == "False\n"
