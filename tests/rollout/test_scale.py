"""--record, and how much an analysis reads."""

from collections import Counter

import pytest
import xarray as xr
from dask.callbacks import Callback

import marl_stats
from marl_stats.measures.metric import METRICS
from marl_stats.measures.table import episode_table
from marl_stats.store import blueprint, opening
from tests.support import save_runs


@pytest.mark.slow
def test_record_keeps_the_chosen_variables_and_the_headline_metrics(cli, refused):
    save_runs("simple_spread")
    whole = marl_stats.open(marl_stats.collect(episodes=5, out="whole.zarr"))
    lean = marl_stats.open(cli("collect", "--episodes", 5, "--record", "reward,benchmark").stdout.strip())
    assert set(whole) - set(lean) == {"position", "velocity", "observation", "action"}
    xr.testing.assert_equal(lean, whole.drop_vars(set(whole) - set(lean)))
    assert marl_stats.summarize(lean, metric="headline").equals(marl_stats.summarize(whole, metric="headline"))
    assert "did you mean 'position'" in refused("collect", "--record", "positions")


def test_summarize_reads_only_what_it_needs_and_each_chunk_once(monkeypatch):
    monkeypatch.setattr(blueprint, "BLOCK_BYTES", 50_000)
    save_runs("simple_spread")
    data, reads, checked = marl_stats.open(marl_stats.collect(episodes=20)), Counter(), opening._CheckedStore._checked

    def counting(store, key, value):
        reads[key] += 1
        return checked(store, key, value)

    monkeypatch.setattr(opening._CheckedStore, "_checked", counting)
    marl_stats.summarize(metric="headline")
    chunks = {key: count for key, count in reads.items() if key.partition("/")[0] in data.data_vars}
    assert {key.partition("/")[0] for key in chunks} == {
        "reward",
        "length",
        "collisions",
        "final_position",
        "landmark_position",
    }
    assert set(chunks.values()) == {1}
    tasks = []
    with Callback(start=lambda graph: tasks.append(len(graph))):
        episode_table(data, [METRICS["return"], METRICS["collision_steps"]], 0.1)
    assert sum(tasks) < 10 * data.reward.data.npartitions
