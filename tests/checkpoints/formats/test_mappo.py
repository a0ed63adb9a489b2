"""MAPPO's own runs, and made-up ones with the settings that those lack."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml
from torch import nn

import marl_stats
from marl_stats.errors import MarlStatsError, MarlStatsWarning
from tests.checkpoints.formats import trainers
from tests.checkpoints.formats.trainers import QUICK, copy_of, holding, names_at, one, stirred
from tests.support import reference

EXPERIMENT = Path("results/MPE/simple_spread/rmappo/check")
CONFIG = {
    **{"env_name": "MPE", "scenario_name": "simple_spread", "algorithm_name": "rmappo", "seed": 7, "lr": 0.001},
    **{"num_agents": 4, "num_landmarks": 2, "episode_length": 30, "share_policy": True, "use_ReLU": False},
    **{"hidden_size": 12, "layer_N": 2, "use_feature_normalization": True, "recurrent_N": 2},
    **{"use_recurrent_policy": False, "use_naive_recurrent_policy": True},
}


def network(inputs=20):
    """The actor of `CONFIG`, and its logits for (episode, step, feature)."""
    torch.manual_seed(0)
    first, *others = (nn.Sequential(nn.Linear(size, 12), nn.Tanh(), nn.LayerNorm(12)) for size in (inputs, 12, 12))
    norm, cells, after, head = (
        nn.LayerNorm(inputs),
        nn.GRU(12, 12, 2, batch_first=True),
        nn.LayerNorm(12),
        nn.Linear(12, 5),
    )
    whole = holding(
        base=holding(feature_norm=norm, mlp=holding(fc1=first, fc2=nn.ModuleList(others))),
        rnn=holding(rnn=cells, norm=after),
        act=holding(action_out=holding(linear=head)),
    )
    return stirred(whole).state_dict(), lambda seen: head(after(cells(nn.Sequential(norm, first, *others)(seen))[0]))


def save_with_wandb(run="run-20240101_120000-abc1", **changes):
    files = EXPERIMENT / "wandb" / run / "files"
    files.mkdir(parents=True)
    torch.save(network()[0], files / "actor.pt")
    config = {key: {"desc": None, "value": value} for key, value in (CONFIG | changes).items()}
    (files / "config.yaml").write_text(yaml.safe_dump({"wandb_version": 1, "_wandb": {"value": {"t": run}}} | config))
    return files.absolute()


def test_real_runs_give_their_recorded_actions_and_returns():
    rows = trainers.rows_of("mappo")
    assert len(rows) == 7
    for row in rows.values():
        words = {"activation": "tanh"} if row["not_in_files"]["activation"] == "tanh" else {}
        policies = marl_stats.load(reference("trainers", row["path"]), policy_args=words)
        assert trainers.assert_recorded_actions(row, policies) == row["agents"]
        trainers.assert_recipe_gives_reported_return(row, policies)


def test_a_run_is_found_at_every_level():
    for variant, file in (("spread-shared-mlp-relu", "actor.pt"), ("listener-separate-mlp-relu", "actor_agent1.pt")):
        top = reference("trainers/mappo", variant)
        trainers.assert_found_at_every_level(top, one(top, file), "mappo", "run1")
    trainers.assert_found_at_every_level(Path.cwd(), save_with_wandb() / "actor.pt", "rmappo", "seed7")


def test_the_default_activation_is_stated_until_something_settles_it(cli):
    top = copy_of("mappo", "spread-shared-mlp-relu")
    words = ("collect", "--checkpoint", top, "--episodes", 2, "--workers", 1, "--no-check-rules")
    assert "--use_ReLU" in cli(*words).stderr
    (one(top, "run1") / "marl-stats-policy.toml").write_text('activation = "tanh"')
    assert "--use_ReLU" not in cli(*words, "--out", "tanh.zarr").stderr


def test_wandbs_configuration_gives_the_network_and_the_world():
    files = save_with_wandb()
    (files.parents[1] / "latest-run").symlink_to(files.parent)
    assert len(marl_stats.open(marl_stats.collect(models="results", **QUICK)).lineup) == 1
    policies, seen = marl_stats.load("results"), trainers.observations(20)
    trainers.assert_same_choices(policies[3], seen, network()[1](seen))
    checkpoint = policies[0].source.checkpoint
    assert (len(policies), policies[0].env_args, checkpoint.steps) == (4, {"N": 4, "num_landmarks": 2}, 30)
    assert str(files / "config.yaml") in checkpoint.file_digests
    assert not checkpoint.assumptions


def test_overriding_a_configured_activation_is_warned_of():
    with pytest.warns(MarlStatsWarning, match="overrides the activation that MAPPO was trained with"):
        marl_stats.load(save_with_wandb(), policy_args={"activation": "relu"})


def test_runs_with_other_settings_are_other_models():
    save_with_wandb("run-20240101_120000-a", seed=1)
    save_with_wandb("run-20240101_120001-b", seed=2)
    assert names_at("results") == [("rmappo", "seed1"), ("rmappo", "seed2")]
    save_with_wandb("run-20240101_120002-c", seed=1, lr=0.5)
    assert [model for model, _ in names_at("results")] == ["rmappo/lr=0.001", "rmappo/lr=0.001", "rmappo/lr=0.5"]


def test_numbered_experiments_without_settings_are_not_pooled():
    for experiment in ("1", "2"):
        (models := EXPERIMENT.with_name(experiment) / "run1/models").mkdir(parents=True)
        torch.save(network(18)[0], models / "actor.pt")
    assert names_at("results") == [("1/rmappo", "run1"), ("2/rmappo", "run1")]


def test_a_central_critic_shows_the_count_of_agents():
    """18 inputs are also those of the usual three agents with three landmarks."""
    (models := EXPERIMENT / "run1/models").mkdir(parents=True)
    torch.save(network(18)[0], models / "actor.pt")
    torch.save(network(4 * 18)[0], models / "critic.pt")
    with pytest.warns(MarlStatsWarning, match="num_landmarks=1"):
        assert marl_stats.load("results")[0].env_args == {"N": 4, "num_landmarks": 1}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hidden_size": 64}, "says that it is 64"),
        ({"layer_N": 1}, "layer_N is 2"),
        ({"recurrent_N": 1}, "recurrent layers is 2"),
        ({"use_feature_normalization": False}, "use_feature_normalization is True"),
        ({"share_policy": False}, "share_policy is True"),
        ({"num_agents": 3}, "N=3, num_landmarks=2"),
        ({"use_ReLU": "no"}, "use_ReLU='no'"),
        ({"env_name": "StarCraft2"}, "env_name='StarCraft2', which is not supported"),
        ({"scenario_name": "simple_attack"}, "scenario_name='simple_attack', which is not supported"),
        ({"scenario_name": "simple_crypto", "num_agents": 3, "num_landmarks": 3}, "num_landmarks=3, which is not"),
    ],
)
def test_a_configuration_that_does_not_fit_is_refused_with_both_files(refused, changes, words):
    files = save_with_wandb(**changes)
    line = refused("collect", "--checkpoint", "results")
    assert all(str(part) in line for part in (words, files / "config.yaml", files / "actor.pt")), line


def test_a_team_that_lost_an_actor_is_no_smaller_team(refused):
    top = copy_of("mappo", "spread-separate-mlp-tanh-nonorm")
    one(top, "actor_agent2.pt").unlink()
    assert "lacks actor_agent2.pt" in refused("collect", "--checkpoint", top)


def test_weights_that_were_moved_are_still_known_but_their_scenario_is_not():
    shutil.copytree(one(reference("trainers/mappo/listener-separate-gru-relu"), "models"), "mine")
    with pytest.raises(MarlStatsError, match="Nothing says which scenario"):
        marl_stats.collect(checkpoint="mine", **QUICK)
    policies = marl_stats.load("mine", scenario="simple_speaker_listener")
    assert trainers.assert_recorded_actions(trainers.rows_of("mappo")["listener-separate-gru-relu"], policies) == 2
