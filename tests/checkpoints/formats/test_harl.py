"""HARL's own runs, and made-up ones with the settings that those lack."""

import shutil

import pytest
import torch
from torch import nn

import marl_stats
from tests.checkpoints.formats import trainers
from tests.checkpoints.formats.trainers import QUICK, copy_of, edit, holding, names_at, one, stirred
from tests.support import reference


def retrained(top, network, changes):
    """The policies of a real run, given other weights and other settings."""
    state = stirred(network).state_dict()
    for file in top.rglob("actor_agent*.pt"):
        torch.save(state, file)
    edit(one(top, "config.json"), changes)
    return marl_stats.load(top)


def test_real_runs_give_what_reached_the_simulator_and_their_returns():
    rows = trainers.rows_of("harl")
    assert len(rows) == 9
    for row in rows.values():
        policies = marl_stats.load(reference("trainers", row["path"]))
        assert trainers.assert_recorded_actions(row, policies, "applied") == row["agents"]
        trainers.assert_recipe_gives_reported_return(row, policies)


def test_a_run_is_found_at_every_level():
    top = reference("trainers/harl/haddpg-spread-continuous")
    trainers.assert_found_at_every_level(top, one(top, "actor_agent1.pt"), "haddpg", "seed1")


def test_a_speakers_choice_of_a_padded_symbol_becomes_the_first():
    top = copy_of("harl", "had3qn-listener-discrete")
    state = torch.load(file := one(top, "actor_agent0.pt"))
    state["dueling_a.mlp.2.bias"] += torch.tensor([0, 0, 50, 0, 100])
    torch.save(state, file)
    store = marl_stats.open(marl_stats.collect(checkpoint=top, **QUICK))
    assert (store.communication.isel(step=slice(1, None)).transpose(..., "symbol") == [1, 0, 0]).all()


def test_stacked_recurrence_on_padded_observations():
    torch.manual_seed(0)
    blocks = nn.Sequential(nn.Linear(11, 9), nn.SELU(), nn.LayerNorm(9), nn.Linear(9, 7), nn.SELU(), nn.LayerNorm(7))
    norm, cells, after, head = nn.LayerNorm(11), nn.GRU(7, 7, 2, batch_first=True), nn.LayerNorm(7), nn.Linear(7, 5)
    network = holding(
        base=holding(feature_norm=norm, mlp=holding(fc=blocks)),
        rnn=holding(rnn=cells, norm=after),
        act=holding(action_out=holding(fc_mean=head)),
    )
    model = {"activation_func": "selu", "hidden_sizes": [9, 7], "use_feature_normalization": True}
    model |= {"use_naive_recurrent_policy": True, "recurrent_n": 2}
    speaker, _ = retrained(
        copy_of("harl", "happo-listener-continuous-tanh-nonorm"), network, {"algo_args.model": model}
    )
    seen = trainers.observations(3)
    means = head(after(cells(blocks(norm(nn.functional.pad(seen, (0, 8)))))[0]))
    torch.testing.assert_close(speaker(seen), means[..., :3].clamp(0, 1), atol=1e-4, rtol=0)


def test_another_final_activation_in_a_world_with_other_settings():
    layers = nn.Sequential(nn.Linear(12, 8), nn.LeakyReLU(), nn.Linear(8, 5), nn.Identity())
    top = copy_of("harl", "haddpg-spread-continuous")
    one(top, "actor_agent2.pt").unlink()
    model = {"activation_func": "leaky_relu", "final_activation_func": "identity", "hidden_sizes": [8]}
    world = {"env_args.N": 2, "env_args.local_ratio": 0.2, "env_args.max_cycles": 40}
    changes = {"algo_args.model": model, "main_args.algo": "hatd3"} | world
    (_, policy), seen = retrained(top, holding(pi=holding(mlp=layers)), changes), trainers.observations(12)
    torch.testing.assert_close(policy(seen), ((layers(seen) + 1) / 2).clamp(0, 1))
    assert policy.env_args == {"N": 2, "num_landmarks": 2, "local_ratio": 0.2}
    assert (policy.source.run.model, policy.source.checkpoint.steps) == ("hatd3", 40)


def test_experiments_and_settings_are_not_pooled():
    run = one(copy_of("harl", "happo-spread-discrete"), "seed-*")
    second = shutil.copytree(run, run.with_name("seed-00002-2026-01-01-00-00-00"))
    edit(second / "config.json", {"algo_args.seed.seed": 2, "algo_args.device.cuda": True})
    assert names_at("copy") == [("happo", "seed1"), ("happo", "seed2")]
    shutil.copytree(run, run.parents[1] / "longer" / run.name)
    assert names_at("copy") == [("longer/happo", "seed1"), ("test/happo", "seed1"), ("test/happo", "seed2")]
    edit(second / "config.json", {"algo_args.model.lr": 0.1})
    assert names_at(run.parent) == [("happo/lr=0.0005", "seed1"), ("happo/lr=0.1", "seed2")]


def test_one_name_for_runs_with_other_settings_is_warned_of():
    run = one(copy_of("harl", "happo-spread-discrete"), "seed-*")
    second = shutil.copytree(run, run.with_name("seed-00002-2026-01-01-00-00-00"))
    edit(second / "config.json", {"algo_args.seed.seed": 2, "algo_args.model.lr": 0.1})
    with pytest.warns(marl_stats.MarlStatsWarning) as caught:
        marl_stats.collect(checkpoint="copy", model="ours", episodes=2, check_rules=False)
    assert any("pooled as runs of ours, but their trainers' settings differ" in str(one.message) for one in caught)


@pytest.mark.parametrize("option", ["checkpoint", "models"])
def test_one_seed_twice_is_two_runs(option):
    run = one(copy_of("harl", "happo-spread-discrete"), "seed-*")
    shutil.copytree(run, run.with_name("seed-00001-2027-01-01-00-00-00"))
    assert [run.name for run in trainers.runs_at("copy", option)] == ["seed1", "seed1#2"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (None, "there is no"),
        ({"algo_args.model.hidden_sizes": [16]}, "hidden_sizes is [16, 16], but"),
        ({"algo_args.model.use_recurrent_policy": True}, "recurrent layers is 0"),
        ({"algo_args.model.use_feature_normalization": False}, "use_feature_normalization is True"),
        ({"env_args.N": 4}, "count of agents is 3"),
        ({"env_args.continuous_actions": True}, "continuous_actions is False"),
        ({"env_args.scenario": "simple_adversary_v2"}, "it records simple_adversary"),
        ({"main_args.algo": "had3qn"}, "network for had3qn"),
        ({"main_args.algo": "hamine"}, "main_args.algo='hamine', which is not supported"),
        ({"main_args.env": "smac"}, "main_args.env='smac', which is not supported"),
        ({"env_args.wind": 2}, "env_args.wind=2, which is not supported"),
        ({"algo_args.model.activation_func": "gelu"}, "activation_func='gelu', which is not supported"),
        ({"algo_args.model": {}}, "lacks algo_args.model.hidden_sizes"),
    ],
)
def test_a_configuration_that_does_not_fit_is_refused_with_both_files(refused, changes, words):
    config = one(copy_of("harl", "happo-spread-discrete"), "config.json")
    edit(config, changes) if changes else config.unlink()
    line = refused("collect", "--checkpoint", "copy")
    assert all(str(part) in line for part in (words, config, config.with_name("models"))), line


def test_mappos_weights_are_not_played_under_harls_configuration(refused):
    top = copy_of("harl", "happo-spread-discrete")
    for file in reference("trainers/mappo/spread-separate-mlp-tanh-nonorm").rglob("actor_agent*.pt"):
        shutil.copyfile(file, one(top, file.name))
    assert "Check that both are from the same run" in refused("collect", "--checkpoint", top)
