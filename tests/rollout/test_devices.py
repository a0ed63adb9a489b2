"""--device. Most of these tests need a GPU."""

from pathlib import Path

import numpy as np
import pytest
import torch

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.policies.choosing import greedy
from marl_stats.rollout.devices import moved
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.rules import IQBAL
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.world import ParticleWorld
from tests.support import LISTENER, ROOT, SIZES, actors, save_checkpoint, save_runs
from tests.worlds.ports import PORT, forgetting_the_example, write_example  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::marl_stats.MarlStatsWarning")
needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SPREAD = "simple_spread"
CONTINUOUS = ROOT / "tests/data/agilerl/continuous.pt"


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


def assert_the_same_on_both(**options):
    played = []
    for device in ("cpu", "cuda"):
        stores = marl_stats.collect(**options, episodes=100, steps=5, device=device, out=f"{device}/store.zarr")
        # With an intervention, the last store is the disturbed one.
        played.append(marl_stats.open(stores[-1] if isinstance(stores, list) else stores).load())
    here, there = played
    # Rounding can tip a near tie between two actions, and that episode then goes its own way.
    for name in here.data_vars:
        alike = np.isclose(here[name], there[name], atol=1e-4, equal_nan=True)
        assert alike.reshape(here.length.size, -1).all(axis=1).mean() > 0.98, name


@needs_a_gpu
@pytest.mark.parametrize(
    "options",
    [
        *({"scenario": scenario, "mixed": scenario != "simple", "max_lineups": 20} for scenario in SIZES),
        {"scenario": SPREAD, "actions": "sample"},
        {"scenario": SPREAD, "actions": "gumbel"},
        {"scenario": SPREAD, "rules": "mpe2"},
        {"scenario": SPREAD, "rules": "mappo"},
        {"scenario": "simple_tag", "seats": {"good": "random"}},
        {"scenario": SPREAD, "seats": {"agent_0": lambda seen: seen[:, :5]}},
        {"scenario": SPREAD, "seats": {"agent_0": torch.nn.Linear(18, 5)}},
        {"scenario": SPREAD, "seats": {"agent_0": lambda seen: seen.numpy()[:, :5]}},
        {"scenario": SPREAD, "checkpoint": CONTINUOUS},
    ],
)
def test_a_gpu_plays_the_cpus_episodes(options):
    save_runs(options["scenario"], [1, 2])
    assert_the_same_on_both(**options)


@needs_a_gpu
@pytest.mark.parametrize(
    "options",
    [
        {"intervene": "observation-noise=0.1"},
        {"intervene": "observation-attack=0.1"},
        {"intervene": "delay=2"},
        {"intervene": "random-action=0.5"},
        {"intervene": "freeze=2"},
        {"intervene": "drop-messages=0.5"},
        {"intervene": "force-message=1"},
        {"intervene": "setting:damping=0.5"},
        {"start": {"listener_0": "0,0", "landmark_1": "0.5,0.5"}},
        {"scenario": SPREAD, "checkpoint": CONTINUOUS, "intervene": "action-noise=0.1"},
    ],
)
def test_a_gpu_disturbs_episodes_as_the_cpu_does(options):
    save_runs(LISTENER, [1, 2])
    assert_the_same_on_both(**options)


@needs_a_gpu
@pytest.mark.parametrize("cell", [torch.nn.GRUCell, torch.nn.LSTMCell])
def test_a_gpu_plays_a_shared_actor_that_remembers(cell):
    torch.manual_seed(0)
    layers = {"fc1": torch.nn.Linear(18 + 5 + 3, 16), "rnn": cell(16, 16), "fc2": torch.nn.Linear(16, 5)}
    torch.save(torch.nn.ModuleDict(layers).state_dict(), "actor.pt")
    reading = {"activation": "relu", "head": "logits", "append": "last_action,id"}
    assert_the_same_on_both(scenario=SPREAD, checkpoint="actor.pt", rules="mpe2", policy_args=reading)


@needs_a_gpu
def test_a_gpu_plays_a_users_scenario():
    write_example()
    checkpoint = save_checkpoint(Path("run1/model.pt"), actors([(3, 5), (27, 5)]))
    assert_the_same_on_both(scenario=PORT, checkpoint=checkpoint, rules="openai")
