"""The saves of openai/maddpg, and its forks' networks in their place."""

import shutil
from pathlib import Path

import pytest
import torch
from torch.nn import functional

import marl_stats
from marl_stats.checkpoints.format import CheckpointPath
from marl_stats.errors import MarlStatsWarning
from tests.checkpoints.formats import trainers
from tests.checkpoints.formats.trainers import QUICK, names_at
from tests.support import reference

SPREAD = "trainers/openai-maddpg/spread-default-path/policy"


def save_as(prefix):
    Path(f"{prefix}.index").parent.mkdir(parents=True, exist_ok=True)
    for ending in (".index", ".data-00000-of-00001"):
        shutil.copyfile(reference(SPREAD, ending), f"{prefix}{ending}")


@pytest.fixture
def tensors(monkeypatch):
    """What the save in SPREAD is read as, for a test to change: nothing here writes TensorFlow's files."""
    index = reference(SPREAD, ".index")
    contents = CheckpointPath(index, {}).contents
    monkeypatch.setattr(CheckpointPath, "read", lambda self, file: contents)
    return contents


def test_real_saves_give_their_recorded_actions():
    rows = trainers.rows_of("openai-maddpg")
    assert len(rows) == 3
    for row in rows.values():
        policies = marl_stats.load(reference("trainers", row["path"]), scenario=row["scenario"])
        assert trainers.assert_recorded_actions(row, policies) == len(row["agents"])
        assert policies[0].source.run.model == ("maddpg+ddpg" if "ddpg-prey" in row["variant"] else "maddpg")
        assert not policies[0].source.checkpoint.untrained


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["gumbel", "greedy"])
def test_real_saves_get_their_recorded_returns(mode):
    for row in trainers.rows_of("openai-maddpg").values():
        options = QUICK | {"episodes": 1000, "actions": mode}
        store = marl_stats.collect(row["scenario"], checkpoint=reference("trainers", row["path"]), **options)
        trainers.assert_agrees(store, row["returns"][mode]["mean"], row["returns"][mode]["standard_error"])


@pytest.mark.slow
@pytest.mark.parametrize("owner", ["zimoqingfeng", "laukikm"])
def test_public_saves_get_their_true_scores(cli, owner):
    trainers.assert_true_scores(cli, owner)


def test_diverged_and_untrained_saves_are_called_so(refused):
    assert "NaN" in refused("collect", "simple_spread", "--checkpoint", reference("public/hamidosooli"))
    untrained = reference("public/zimoqingfeng/experiments/tmp/policy_simple_spread")
    with pytest.warns(MarlStatsWarning, match="never took a step"):
        marl_stats.collect("simple_spread", checkpoint=untrained, **QUICK)


def test_a_save_is_found_at_every_level():
    for top in map(reference, (SPREAD, "public/laukikm")):
        trainers.assert_found_at_every_level(top, trainers.one(top, "*.index"), "maddpg", "run1")


def test_numbered_saves_are_runs_or_stages_and_named_ones_are_models():
    for prefix in ("a/seed1/policy/", "a/seed2/policy/", "b/fast", "b/slow", "c/model-1000", "c/model-25000"):
        save_as(prefix)
    assert names_at("a") == [("maddpg", "seed1"), ("maddpg", "seed2")]
    assert names_at("b") == [("fast/maddpg", "run1"), ("slow/maddpg", "run1")]
    (run,) = trainers.runs_at("c")
    assert (run.incremental_stages, run.latest) == ([1000, 25000], 25000)
    save_as("d/ep1000/")
    save_as("d/ep2000/")
    assert [run.incremental_stages for run in trainers.runs_at("d")] == [[1000, 2000]]


def test_a_forks_graph_gives_its_activation(tensors):
    save_as("fork/")
    Path("fork/.meta").write_bytes(b"\n\x27agent_0_1/p_func/fully_connected/Softplus\x12\x08Softplus")
    units = seen = trainers.observations(18)
    for name, after in (("", functional.softplus), ("_1", functional.softplus), ("_2", torch.clone)):
        weights, biases = (tensors[f"agent_1/p_func/fully_connected{name}/{part}"] for part in ("weights", "biases"))
        units = after(units @ weights + biases)
    policy = marl_stats.load("fork", scenario="simple_spread")[1]
    trainers.assert_same_choices(policy, seen, units)
    assert "activation" not in policy.source.checkpoint.assumptions


def test_a_layer_that_we_would_not_run_is_refused(refused, tensors):
    tensors["agent_2/p_func/LayerNorm/gamma"] = torch.ones(16)
    assert "also has LayerNorm/gamma" in refused("collect", "simple_spread", "--checkpoint", reference(SPREAD))


def test_the_parts_of_an_unusual_action_are_asked_for(refused, tensors):
    tensors["agent_0/p_func/fully_connected_2/weights"] = torch.randn(16, 8)
    tensors["agent_0/p_func/fully_connected_2/biases"] = torch.randn(8)
    assert "outputs=one_choice|move_and_symbol" in refused("collect", "--checkpoint", reference(SPREAD))
    policy = marl_stats.load(reference(SPREAD), policy_args={"outputs": "move_and_symbol"})[0]
    action = policy(trainers.observations(18))
    assert all((part.sum(-1) == 1).all() for part in action.split([5, 3], -1))
