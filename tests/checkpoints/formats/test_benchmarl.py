"""BenchMARL: its own outputs, and generated runs against plain torch."""

import importlib.util
import pickle
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

import marl_stats
from tests.checkpoints.formats.own_outputs import (
    assert_recorded_actions,
    collected,
    refusal_of,
    row_named,
    rows_of,
    runs_found,
    sampled,
)
from tests.support import needs

SPREAD = {"task": "simple_spread_v3", "max_cycles": 7, "N": 3, "local_ratio": 0.2}
RUN = "outputs/2026-01-02/03-04-05/mappo_simple_spread_mlp__0123abcd_26_01_02-03_04_05"
TRAINER = types.ModuleType("a_trainer_that_is_not_installed")


def needs_vmas():
    needs(importlib.util.find_spec("vmas"), "vmas")


def record(kind, **state):
    """An object of a class that cannot be imported once it is pickled."""
    made = vars(TRAINER).setdefault(kind, type(kind, (), {"__module__": TRAINER.__name__}))()
    vars(made).update(state)
    return made


def mlp(prefix="", **changes):
    usual = {"num_cells": [8], "layer_class": nn.Linear, "activation_class": nn.Tanh, "activation_kwargs": None}
    return {prefix + key: value for key, value in (usual | {"norm_class": None} | changes).items()}


def algorithm(name, **changes):
    usual = {"scale_mapping": "biased_softplus_1.0", "use_tanh_normal": True, "use_tanh_mapping": True}
    return record(f"{name.title()}Config", **usual | changes)


def small(inputs, outputs):
    return nn.ModuleDict({"mlp": params(nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, outputs)))})


def params(module):
    return nn.ModuleDict({"params": module})


def forward(network, seen):
    return network.mlp.params(seen).detach()


def save(groups, prefix="actor_network_params.module.0.", folder=RUN, seed=0, task=None, **changes):
    """A list stands for a network for each agent."""
    losses = {}
    for group, own in groups.items():
        states = [network.state_dict() for network in (own if isinstance(own, list) else [own])]
        stacked = {name: torch.stack([state[name] for state in states]) for name in states[0]}
        losses[f"loss_{group}"] = {
            prefix + name: tensor if isinstance(own, list) else tensor[0] for name, tensor in stacked.items()
        }
    Path(folder, "checkpoints").mkdir(parents=True)
    state = {"total_frames": 10, "n_iters_performed": 1}
    torch.save({"state": state, **losses}, Path(folder, "checkpoints/checkpoint_10.pt"))
    kind, name, settings = task or ("PettingZooClass", "SIMPLE_SPREAD", SPREAD)
    parts = {"algorithm": algorithm("mappo"), "model": record("MlpConfig", **mlp())}
    parts = {key: changes.pop(key, usual) for key, usual in parts.items()}
    usual = {"share_policy_params": not isinstance(own, list), "prefer_continuous_actions": False}
    experiment = record("ExperimentConfig", **usual | changes)
    with mock.patch.dict(sys.modules, {TRAINER.__name__: TRAINER}):
        pickles = [record(kind, name=name, config=settings), settings, *parts.values(), seed, experiment, None, []]
        Path(folder, "config.pkl").write_bytes(b"".join(map(pickle.dumps, pickles)))
    return Path(folder).absolute()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("variant", rows_of("benchmarl"))
def test_it_gives_the_trainers_own_actions(variant):
    row = row_named("benchmarl", variant)
    if row["rules"] is None:
        needs_vmas()
    assert_recorded_actions(marl_stats.load(row["path"]), row)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Untrained")
@pytest.mark.parametrize("variant", rows_of("benchmarl"))
def test_collect_plays_those_actions_in_the_configured_world(variant):
    row = row_named("benchmarl", variant)
    if row["rules"] is None:
        needs_vmas()
    data = collected(checkpoint=row["path"]).isel(lineup=0)
    assert (data.rules, data.sizes["step"]) == (row["rules"] or "vmas:simple_spread", row["steps"])
    for seat, policy in enumerate(marl_stats.load(row["path"])):
        actions = policy(data.observation.isel(agent=seat).values)
        np.testing.assert_allclose(data.action.isel(agent=seat)[..., : actions.shape[-1]], actions, atol=1e-4)


def test_samples_have_the_trainers_own_deviation():
    row = row_named("benchmarl", "mappo-mlp-separate")
    recorded = np.load(row["outputs"])
    draws = (2 * sampled(marl_stats.load(row["path"])[3], recorded["observation_3"][0, 0]).double() - 1).atanh()
    np.testing.assert_allclose(draws.std(0), recorded["scale_3"][0, 0], rtol=0.05)
    np.testing.assert_allclose(draws.mean(0), recorded["output_3"][0, 0], atol=0.1)


@pytest.mark.parametrize("option", ["checkpoint", "models"])
def test_every_level_of_a_run_leads_to_it(option):
    file = row_named("benchmarl", "mappo-mlp-shared")["file"]
    for path in [file, *file.parents[:6]]:
        (found,) = runs_found(**{option: (path,) if option == "checkpoint" else path})
        assert found.startswith("mappo/seed"), path


def test_hydras_dates_do_not_part_seeds_and_settings_do():
    for seed, (day, rate) in enumerate([("2026-01-01", 0.1), ("2026-01-02", 0.1), ("2026-01-02", 0.2)]):
        save({"agent": small(18, 5)}, folder=f"multirun/{day}/10-00-00/{seed}/run", seed=seed, lr=rate, render=seed)
    wanted = ["mappo/lr=0.1/seed0", "mappo/lr=0.1/seed1", "mappo/lr=0.2/seed2"]
    assert runs_found(checkpoint=(Path("multirun"),)) == wanted
    data = collected(checkpoint="multirun/2026-01-01")
    assert (data.sizes["step"], '"local_ratio": 0.2' in data.attrs["env_args"]) == (7, True)


def test_two_runs_with_one_seed_stay_two():
    for time in ("10-00-00", "11-00-00"):
        save({"agent": small(18, 5)}, folder=f"outputs/2026-01-01/{time}/run")
    assert runs_found(models=Path("outputs")) == ["mappo/seed0", "mappo/seed0#2"]


@pytest.mark.parametrize(
    ("name", "changes", "prefix", "outputs", "ending"),
    [
        ("ippo", {}, "module.0.module.0.", 10, lambda y: (y[..., :5].tanh() + 1) / 2),
        ("masac", {"use_tanh_normal": False}, "module.0.module.0.", 10, lambda y: y[..., :5].clamp(0, 1)),
        ("iddpg", {}, "module.0.", 5, lambda y: ((y + 0.5).tanh() + 1) / 2),
        ("maddpg", {"use_tanh_mapping": False}, "module.0.", 5, lambda y: y.clamp(0, 1)),
    ],
)
def test_each_algorithm_ends_as_in_the_trainer(name, changes, prefix, outputs, ending):
    networks, seen = [small(18, outputs) for _ in range(3)], torch.randn(9, 18)
    options = {"algorithm": algorithm(name, **changes), "prefer_continuous_actions": True}
    policies = marl_stats.load(save({"agent": networks}, f"actor_network_params.{prefix}", **options))
    for policy, network in zip(policies, networks, strict=True):
        torch.testing.assert_close(policy(seen), ending(forward(network, seen)))


def test_a_sequence_of_a_normalised_mlp_and_an_lstm():
    first = nn.Sequential(nn.Linear(18, 8), nn.LayerNorm(8, eps=0.1), nn.LeakyReLU(0.3), nn.Linear(8, 6))
    lstm, second = nn.LSTM(6, 7, num_layers=2, bias=False, batch_first=True), small(7, 5)
    cells = nn.ModuleList(nn.LSTMCell(inputs, 7, bias=False) for inputs in (6, 7))
    for cell, (from_input, from_state) in zip(cells, lstm.all_weights, strict=True):
        cell.weight_ih, cell.weight_hh = from_input, from_state
    second["lstm"] = params(nn.ModuleDict({"lstms": cells}))
    network = nn.ModuleList([nn.ModuleDict({"mlp": params(first)}), second])
    options = {"activation_class": nn.LeakyReLU, "activation_kwargs": {"negative_slope": 0.3}}
    models = [
        record("MlpConfig", **mlp(norm_class=nn.LayerNorm, norm_kwargs={"normalized_shape": 8, "eps": 0.1}, **options)),
        record("LstmConfig", hidden_size=7, n_layers=2, bias=False, **mlp("mlp_")),
    ]
    model = record("SequenceModelConfig", model_configs=models, intermediate_sizes=[6])
    path = save(
        {"agent": network}, "actor_network_params.module.0.models.module.", model=model, algorithm=algorithm("iddpg")
    )
    seen = torch.randn(4, 6, 18)
    wanted = ((forward(second, lstm(first(seen))[0]) + 0.5).tanh() + 1) / 2
    torch.testing.assert_close(marl_stats.load(path)[2](seen), wanted)


def test_q_values_are_never_sampled():
    path = save({"agent": small(18, 5)}, "local_value_network_params.module.0.", algorithm=algorithm("vdn"))
    greedy = collected(checkpoint=path).action
    with pytest.warns(marl_stats.MarlStatsWarning, match="does not apply to vdn"):
        np.testing.assert_array_equal(collected(checkpoint=path, actions="sample").action, greedy)


def test_in_vmas_only_a_message_has_a_midpoint_to_add():
    needs_vmas()
    network, seen = small(21, 12), torch.randn(9, 21)
    task = ("VmasClass", "SIMPLE_REFERENCE", {"max_steps": 5})
    force, message = forward(network, seen).split([2, 10], 1)
    policy = marl_stats.load(save({"agents": network}, task=task, algorithm=algorithm("maddpg")))[1]
    torch.testing.assert_close(policy(seen), torch.cat([force.tanh(), ((message + 0.5).tanh() + 1) / 2], 1))


@pytest.mark.parametrize("option", ["checkpoint", "models"])
@pytest.mark.parametrize("scenario", ["balance", "vmas_balance"])
def test_a_vmas_scenario_may_be_named_without_env(option, scenario):
    needs_vmas()
    network, task = small(16, 2), ("VmasClass", "BALANCE", {"n_agents": 2, "max_steps": 3})
    save({"agents": network}, task=task, algorithm=algorithm("maddpg"))
    data = collected(scenario=scenario, **{option: "outputs"})
    assert (data.scenario, data.sizes["agent"], data.sizes["step"]) == ("vmas_balance", 2, 3)
    np.testing.assert_allclose(data.action, forward(network, torch.tensor(data.observation.values)).tanh(), atol=1e-6)


@pytest.mark.parametrize(
    ("scenario", "words"), [("simple_tag", "on vmas:balance, and not on simple_tag"), ("balanse", "Unknown scenario")]
)
def test_another_scenario_than_the_recorded_vmas_one_is_refused(scenario, words):
    save({"agents": small(16, 2)}, task=("VmasClass", "BALANCE", {}), algorithm=algorithm("maddpg"))
    with pytest.raises(marl_stats.MarlStatsError, match=words):
        collected(scenario=scenario, checkpoint="outputs")


def test_inspect_takes_the_name_of_a_vmas_scenario(cli):
    run = save({"agents": small(16, 2)}, task=("VmasClass", "BALANCE", {}), algorithm=algorithm("maddpg"))
    assert "vmas:balance" in cli("inspect", run, "--scenario", "balance").stdout


def test_equal_settings_in_two_folders_are_named_by_those():
    for study in ("first", "second"):
        save({"agent": small(18, 5)}, folder=f"{study}/2026-01-01/run")
    assert runs_found(checkpoint=(Path(),)) == ["first/mappo/seed0", "second/mappo/seed0"]
    assert runs_found(models=Path(), model="second/mappo") == ["second/mappo/seed0"]


def test_in_vmas_groups_of_one_size_are_seated_by_their_names():
    needs_vmas()
    settings = {"n_blue_agents": 2, "n_red_agents": 2, "ai_red_agents": False, "max_steps": 3}
    groups, seen = {"agent_red": small(40, 2), "agent_blue": small(40, 2)}, torch.randn(9, 40)
    policies = marl_stats.load(save(groups, task=("VmasClass", "FOOTBALL", settings), algorithm=algorithm("maddpg")))
    assert len(policies) == 4
    for policy in policies:
        torch.testing.assert_close(policy(seen), forward(groups[policy.seat[:-2]], seen).tanh())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": record("GnnConfig")}, "the model GnnConfig"),
        ({"algorithm": algorithm("mine")}, "the algorithm MineConfig"),
        ({"task": ("Smacv2Class", "PROTOSS", {})}, "Smacv2Class"),
        ({"task": ("PettingZooClass", "WATERWORLD", {})}, "waterworld"),
        ({"task": ("PettingZooClass", "SIMPLE_SPREAD", SPREAD | {"curriculum": True})}, "curriculum"),
        ({"model": record("MlpConfig", **mlp(activation_class=nn.PReLU))}, "PReLU"),
        ({"model": record("MlpConfig", **mlp(activation_class=type(record("Tanh"))))}, "installed.Tanh"),
        ({"model": record("MlpConfig", **mlp(activation_kwargs={"beta": 2}))}, "beta"),
        ({"model": record("MlpConfig", **mlp(norm_class=nn.BatchNorm1d))}, "BatchNorm1d"),
        ({"model": record("MlpConfig", **mlp(num_cells=[64]))}, "says 64"),
        ({"model": record("GruConfig", hidden_size=8, n_layers=1, bias=True, **mlp("mlp_"))}, "gru"),
        ({"task": ("PettingZooClass", "SIMPLE_SPREAD", SPREAD | {"N": 4})}, "N 4"),
        ({"task": ("VmasClass", "SIMPLE_SPREAD", {"n_agents": 3})}, "does not fit"),
        ({"algorithm": algorithm("iql")}, "says iql"),
        ({"share_policy_params": False}, "share_policy_params"),
        ({"prefer_continuous_actions": True}, "continuous"),
        (b"\x80\x04no pickle", "is damaged"),
        (None, "there is no"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused_with_both_files(changes, words):
    if words == "does not fit":
        needs_vmas()
    folder = save({"agent": small(18, 5)}, **changes if isinstance(changes, dict) else {})
    if changes is None:
        (folder / "config.pkl").unlink()
    elif isinstance(changes, bytes):
        (folder / "config.pkl").write_bytes(changes)
    line = refusal_of("outputs")
    assert all(part in line for part in (words, str(folder / "config.pkl"), "checkpoint_10.pt")), line
