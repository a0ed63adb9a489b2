"""The other multi-agent trainers' files, in their own layouts."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from tests.support import LISTENER, ROOT, SIZES, reference, save_runs


def chain(names, inputs, outputs):
    """Linear layers under these names, and the same layers as a plain torch network."""
    sizes = [inputs, *[12] * (len(names) - 1), outputs]
    layers = [nn.Linear(*sizes[depth : depth + 2]) for depth in range(len(names))]
    state = {
        f"{name}.{part}": value
        for name, layer in zip(names, layers, strict=True)
        for part, value in layer.state_dict().items()
    }
    return state, nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])


def saved(contents, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, path)


def assert_acts_as(data, networks, squash):
    for seat, network in enumerate(networks):
        seen = data.observation[0, :, :, seat].values[..., : network[0].in_features]
        expected = squash(network(torch.from_numpy(np.nan_to_num(seen)))).detach()
        np.testing.assert_allclose(data.action[0, :, :, seat, : expected.shape[-1]], expected, atol=1e-5)


def collected(**options):
    return marl_stats.open(marl_stats.collect(episodes=3, steps=4, overwrite=True, **options)).load()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("forked", [False, True])
def test_the_pettingzoo_port(forked):
    (speaker, speaks), (listener, listens) = (chain(("net.0", "net.2", "net.4"), *size) for size in SIZES[LISTENER])
    contents = {"listener_0": listener, "speaker_0": speaker}
    if forked:
        contents = {name: {"actor": state, "critic": {}} for name, state in contents.items()} | {"uses_noise": True}
    for run in (1, 10):
        saved(contents, f"results/{LISTENER}_v3/{run}/model.pt")
    data = collected(models="results", run=10)
    assert (data.rules, data.model, data.lineup.item()) == ("pettingzoo-1.22", "results", "run10")
    assert_acts_as(data, [speaks, listens], lambda logits: nn.functional.one_hot(logits.argmax(-1), logits.shape[-1]))


@pytest.mark.parametrize("padded", [False, True])
def test_numbered_actors(padded):
    states, networks = zip(
        *(chain(("fc1", "fc2", "fc3"), 10 if padded else width, 5) for width in (8, 10, 10)), strict=True
    )
    saved({f"agent_{seat}_actor": state for seat, state in enumerate(states)}, "simple_adversary/maddpg/model.pt")
    data = collected(models=".")
    assert data.rules == "mpe2"
    assert_acts_as(data, networks, lambda outputs: (outputs.tanh() + 1) / 2)


def test_a_file_per_agent():
    states, networks = zip(*(chain(("fc1", "fc2", "pi"), *size) for size in SIZES["simple_adversary"]), strict=True)
    for seat, state in enumerate(states):
        saved(state, f"tmp/maddpg/simple_adversary/agent_{seat}_actor")
    for options in ({"models": "tmp"}, {"checkpoint": "tmp/maddpg/simple_adversary/agent_1_actor"}):
        data = collected(**options)
        assert (data.rules, data.model) == ("openai", "maddpg")
        assert_acts_as(data, networks, lambda outputs: outputs.softmax(-1))
    Path("tmp/maddpg/simple_adversary/agent_1_actor").unlink()
    with pytest.raises(marl_stats.MarlStatsError, match="no actor for agent 1"):
        collected(models="tmp")


def test_a_folder_per_agent_and_its_random_prey():
    states, networks = zip(*(chain(("fc1", "fc2", "fc3", "action_out"), 16, 5) for _ in range(3)), strict=True)
    for seat, state in enumerate(states):
        saved(state, f"model/simple_tag/agent_{seat}/actor_params.pkl")
    data = collected(models="model")
    assert_acts_as(data, networks, torch.tanh)
    prey = data.action.sel(agent="agent_0")
    assert not prey[..., ::2].any()
    assert prey.min() < -0.5 < 0.5 < prey.max()


def test_a_random_prey_is_not_mixed(refused):
    for run, seat in itertools.product((1, 2), range(3)):
        state, _ = chain(("fc1", "fc2", "fc3", "action_out"), 16, 5)
        saved(state, f"models/simple_tag/m/run{run}/agent_{seat}/actor_params.pkl")
    data = collected(mixed=True)
    predators = data.source_run.values[:, :3]
    assert len({tuple(runs) for runs in predators}) == len(predators) == 8
    assert data.mixed.values.tolist() == [len(set(runs)) > 1 for runs in predators]
    assert "only one side" in refused("collect", "--mixed", "--mix-by", "side")


@pytest.mark.parametrize(("name", "scenario"), [("discrete", LISTENER), ("continuous", "simple_spread")])
def test_files_that_the_real_agilerl_wrote(name, scenario):
    path = ROOT / "tests/data/agilerl" / f"{name}.pt"
    team = load_checkpoint(path)
    with np.load(path.with_suffix(".npz")) as expected:
        for agent, policy in zip(team.names, team.policies, strict=True):
            np.testing.assert_allclose(
                policy(torch.from_numpy(expected[f"{agent}.seen"])), expected[f"{agent}.output"], atol=1e-5
            )
    data = collected(checkpoint=path, scenario=scenario)
    assert (data.rules, data.action_mode) == ("mpe2", "greedy" if name == "discrete" else "continuous")


def test_different_formats_share_a_lineup():
    save_runs(LISTENER, record={"rules": "mpe2"})
    data = collected(
        checkpoint=[f"models/{LISTENER}/maddpg/run1", ROOT / "tests/data/agilerl/discrete.pt"],
        scenario=LISTENER,
        mixed=True,
    )
    assert data.lineup.values.tolist()[2:] == ["maddpg/run1+agilerl/discrete", "agilerl/discrete+maddpg/run1"]
    assert set(marl_stats.summarize().group) == {"self-play", "cross-model"}


def test_discrete_and_continuous_real_checkpoints_meet():
    predators = reference("checkpoints/ltindall/models/simple_adversary/maddpg/run1")
    data = collected(
        checkpoint=predators,
        seats={"good": reference("checkpoints/AntonioAlgaida/maddpg/simple_adversary")},
        rules="openai",
    )
    assert set(np.unique(data.action[..., 0, :])) == {0, 1}
    assert len(np.unique(data.action[..., 1, :])) > 2


def test_long_folder_names_and_neighbours_that_are_no_runs():
    save_runs("simple", [1, 2])
    Path("models/simple/maddpg/run2").rename("models/simple/maddpg/best")
    Path("models/simple/maddpg/logs").mkdir()
    Path("models/simple/maddpg/.DS_Store").touch()
    assert collected().lineup.values.tolist() == ["run1"]
    Path("runs").mkdir()
    Path("models/simple/maddpg/best").rename("runs/maddpg-simple_v2-lr0.01")
    assert collected(models="runs").rules == "pettingzoo-1.22"


def test_an_unknown_format_is_refused_with_its_keys(refused):
    saved({"epoch": 3, "q_net": {}}, "model.pt")
    line = refused("collect", "--checkpoint", "model.pt")
    assert "the keys epoch, q_net" in line
    assert "none of the formats" in line
