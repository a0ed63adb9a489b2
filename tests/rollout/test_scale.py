"""--record, --device, and how much an analysis reads."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from dask.callbacks import Callback

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.measures.metric import METRICS
from marl_stats.measures.table import episode_table
from marl_stats.policies.choosing import greedy
from marl_stats.rollout.devices import moved
from marl_stats.store import blueprint, opening
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.rules import IQBAL
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.world import ParticleWorld
from tests.support import ROOT, SIZES, save_runs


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


def test_a_gpu_that_is_not_there_is_refused(refused):
    assert "There is no cuda:99 here" in refused("collect", "--device", "cuda:99")
    assert "cpu, cuda or cuda:N" in refused("collect", "--device", "gpu")


@pytest.mark.parametrize("scenario", SIZES)
def test_nothing_of_a_step_stays_behind_on_the_cpu(scenario):
    """Torch's meta device stands in for a GPU: it too refuses to mix with the CPU."""
    save_runs(scenario)
    team = load_checkpoint(Path("models") / scenario / "maddpg/run1/model.pt").policies
    world, policies = moved((ParticleWorld(SCENARIOS[scenario](), IQBAL), team), "meta")
    with torch.device("meta"):
        batch = world.begin(Draws(1, range(4)), 2)
        batch.step([greedy(policy(seen)) for policy, seen in zip(policies, batch.observe(), strict=True)])
    assert all(seen.is_meta for seen in batch.observe())
    assert all(dense.weight.is_meta for policy in policies for dense in policy.operations[::2])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(
    "options",
    [
        *({"scenario": scenario, "mixed": scenario != "simple", "max_lineups": 20} for scenario in SIZES),
        {"scenario": "simple_spread", "actions": "sample"},
        {"scenario": "simple_tag", "seats": {"good": "random"}},
        {"scenario": "simple_spread", "seats": {"agent_0": lambda seen: seen[:, :5]}},
        {"scenario": "simple_spread", "seats": {"agent_0": torch.nn.Linear(18, 5)}},
        {"scenario": "simple_spread", "seats": {"agent_0": lambda seen: seen.numpy()[:, :5]}},
        {"scenario": "simple_spread", "checkpoint": ROOT / "tests/data/agilerl/continuous.pt"},
    ],
)
def test_a_gpu_plays_the_cpus_episodes(options):
    save_runs(options["scenario"], [1, 2])
    here, there = (
        marl_stats.open(marl_stats.collect(**options, episodes=100, steps=5, device=name, out=f"{name}.zarr")).load()
        for name in ("cpu", "cuda")
    )
    # Rounding can tip a near tie between two actions, and that episode then goes its own way.
    for name in here.data_vars:
        alike = np.isclose(here[name], there[name], atol=1e-4, equal_nan=True)
        assert alike.reshape(here.length.size, -1).all(axis=1).mean() > 0.98, name
