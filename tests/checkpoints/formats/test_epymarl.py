"""EPyMARL's own runs, and made-up ones with the settings that those lack."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import marl_stats
from tests.checkpoints.formats import trainers
from tests.checkpoints.formats.trainers import QUICK, copy_of, edit, holding, names_at, one, stirred
from tests.support import reference


def again(top, time, changes):
    """A second run with the same weights. Returns its configuration."""
    run, config = one(top / "results/models", "*_seed*"), one(top, "config.json")
    name = run.name.rpartition("_")[0].replace("seed111", f"seed{changes.get('seed', 111)}")
    shutil.copytree(run, run.with_name(f"{name}_{time}"))
    (other := config.parent.with_name("2")).mkdir()
    edit(shutil.copyfile(config, other / "config.json"), changes)
    (other / "cout.txt").write_text(f"[INFO] my_main Saving models to results/models/{name}_{time}/25\n")
    return other / "config.json"


def test_real_runs_give_their_recorded_actions_and_returns():
    rows = trainers.rows_of("epymarl")
    assert len(rows) == 9
    for row in rows.values():
        policies = marl_stats.load(reference("trainers", row["path"]))
        assert [seat for seat, policy in enumerate(policies) if policy] == row["seats"]
        trainers.assert_recorded_actions(row, policies)
        trainers.assert_recipe_gives_reported_return(row, policies)
        assert ("sample" in policies[1].source.checkpoint.own_logs) == (row["evaluation"] == "sample")
        assert (policies[1].policy.fixed_mode == "greedy") == (row["evaluation"] == "greedy")
        if pretrained := row.get("pretrained"):
            opponents = marl_stats.load(reference("trainers", pretrained["path"]), rules="mpe2")
            assert opponents[pretrained["agent"]].policy.fixed_mode == "greedy"
            assert trainers.assert_recorded_actions(row, opponents) == 1


def test_a_run_is_found_at_every_level_and_plays_its_largest_step():
    top = reference("trainers/epymarl/qmix-spread")
    trainers.assert_found_at_every_level(top, one(top, "125/agent.th"), "qmix", "seed111")
    assert marl_stats.load(one(top, "25"))[0].source.checkpoint.path == one(top, "25/agent.th")


def test_a_public_run_gets_its_true_scores(cli):
    trainers.assert_true_scores(cli, "valentincuzin")


def test_the_empty_seat_names_the_opponent_which_then_plays_as_in_training(refused):
    run = reference("trainers/epymarl/mappo-tag-pretrained")
    assert "--seat good=EPYMARL/src/envs/pretrained/prey_params.pt" in refused("collect", "--checkpoint", run)
    prey = reference("trainers/epymarl/pretrained/prey_params.pt")
    store = marl_stats.collect(checkpoint=run, seats={"good": prey}, actions="sample", **QUICK)
    played = marl_stats.open(store).sel(agent="agent_0").squeeze("lineup")
    untranslated = marl_stats.load(prey, rules="mpe2")[3]
    np.testing.assert_array_equal(played.action, untranslated(played.observation.values))


@pytest.mark.parametrize(("wrapper", "moves"), [("RandomTag", [0, 1, 2, 3, 4]), ("FrozenTag", [0])])
def test_a_random_or_still_prey_takes_its_seat(wrapper, moves):
    top = copy_of("epymarl", "mappo-tag-pretrained")
    edit(one(top, "config.json"), {"env_args.pretrained_wrapper": wrapper})
    store = marl_stats.open(marl_stats.collect(checkpoint=top, actions="sample", **QUICK))
    assert list(np.unique(store.action.sel(agent="agent_0").values.argmax(-1))) == moves


def test_separate_recurrent_learners_with_padding_last_actions_and_ids():
    torch.manual_seed(0)
    learners = [holding(fc1=nn.Linear(11 + 5 + 2, 16), rnn=nn.GRUCell(16, 16), fc2=nn.Linear(16, 5)) for _ in range(2)]
    top = copy_of("epymarl", "iql_ns-listener")
    torch.save(stirred(holding(agents=nn.ModuleList(learners))).state_dict(), one(top, "agent.th"))
    edit(one(top, "config.json"), {"use_rnn": True, "obs_last_action": True, "obs_agent_id": True})
    for seat, (policy, width, choices) in enumerate(zip(marl_stats.load(top), (3, 11), (3, 5), strict=True)):
        seen, own = 3 * trainers.observations(width), learners[seat]
        state, last, values = None, torch.zeros(len(seen), 5), []
        for step in functional.pad(seen, (0, 11 - width)).unbind(1):
            state = own.rnn(own.fc1(torch.cat([step, last, torch.eye(2)[[seat] * len(seen)]], 1)).relu(), state)
            values.append(own.fc2(state)[:, :choices])
            last = torch.eye(5)[values[-1].argmax(1)]
        trainers.assert_same_choices(policy, seen, torch.stack(values, 1))


@pytest.mark.parametrize(
    ("changes", "steps", "words"),
    [
        ({"env_args.time_limit": 100}, 25, "steps=24"),
        ({"env_args.time_limit": 40, "env_args.max_cycles": 50}, 40, "steps=40"),
        ({"reward_scalarisation": "mean"}, 25, "metric='return'"),
        ({"evaluation_epsilon": 0.05}, 25, "evaluation_epsilon=0.05"),
    ],
)
def test_the_length_and_the_logs_follow_the_configuration(changes, steps, words):
    edit(one(copy_of("epymarl", "qmix-spread"), "config.json"), changes)
    checkpoint = marl_stats.load("copy")[0].source.checkpoint
    assert checkpoint.steps == steps
    assert words in checkpoint.own_logs


def test_an_older_key_gives_the_scenario_but_not_the_rules(refused):
    top = copy_of("epymarl", "qmix-spread")
    edit(one(top, "config.json"), {"env_args.key": "mpe:SimpleSpread-v0"})
    run = one(top, "qmix_seed*")
    run.rename(run.with_name(run.name.replace("pz-mpe-simple-spread-v3", "mpe_SimpleSpread-v0")))
    assert "Add --rules" in refused("collect", "--checkpoint", top)
    assert marl_stats.load(top, rules="openai")[0].scenario == "simple_spread"


def test_seeds_are_pooled_and_settings_are_not():
    config = again(copy_of("epymarl", "qmix-spread"), "2027-01-01 10-00-00.5", {"seed": 5, "use_cuda": True})
    assert names_at("copy") == [("qmix", "seed111"), ("qmix", "seed5")]
    edit(config, {"gamma": 0.5})
    assert names_at("copy") == [("qmix/gamma=0.5", "seed5"), ("qmix/gamma=0.99", "seed111")]


def test_of_two_configurations_with_one_seed_the_log_picks_one(refused):
    top = copy_of("epymarl", "qmix-spread")
    config = again(top, "2027-01-01 10-00-00.5", {"env_args.local_ratio": 0.1})
    first, second = sorted(top.glob("results/models/*"))
    assert [marl_stats.load(run)[0].env_args["local_ratio"] for run in (first, second)] == [0.5, 0.1]
    for log in top.rglob("cout.txt"):
        log.unlink()
    assert str(config) in refused("collect", "--checkpoint", second)
    shutil.copyfile(config, second / "config.json")
    assert marl_stats.load(second)[0].env_args["local_ratio"] == 0.1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"seed": 9}, "with seed 111 is missing"),
        ({"hidden_dim": 64}, "hidden_dim is 16, but"),
        ({"use_rnn": True}, "use_rnn is False"),
        ({"agent": "rnn_ns"}, "sharing of one network"),
        ({"obs_agent_id": False}, "takes 21"),
        ({"obs_last_action": True}, "takes 21"),
        ({"env_args.N": 4}, "N=4"),
        ({"agent": "rnn_feat"}, "agent='rnn_feat', which is not supported"),
        ({"mac": "dcg_mac"}, "mac='dcg_mac', which is not supported"),
        ({"env_args.pretrained_wrapper": "Mine"}, "pretrained_wrapper='Mine', which is not supported"),
        ({"env_args.pretrained_wrapper": "RandomTag"}, "written for simple_tag"),
    ],
)
def test_a_configuration_that_does_not_fit_is_refused_with_both_files(refused, changes, words):
    top = copy_of("epymarl", "qmix-spread")
    edit(config := one(top, "config.json"), changes)
    line = refused("collect", "--checkpoint", top)
    assert all(str(part) in line for part in (words, config.parents[1], "config.json", one(top, "125/agent.th"))), line


def test_weights_of_the_same_width_from_another_scenario_are_refused(refused):
    top = copy_of("epymarl", "qmix-spread")
    shutil.copyfile(one(reference("trainers/epymarl/vdn-reference-noid"), "agent.th"), one(top, "125/agent.th"))
    assert "count of actions is 50, but" in refused("collect", "--checkpoint", top)


def test_one_side_is_not_given_an_id_for_its_opponent(refused):
    state = torch.load(file := one(copy_of("epymarl", "mappo-tag-pretrained"), "agent.th"))
    torch.save(state | {"fc1.weight": functional.pad(state["fc1.weight"], (0, 1))}, file)
    assert "inputs is 20, but" in refused("collect", "--checkpoint", "copy", "--seat", "good=random")


def test_the_same_layers_under_another_name_are_a_plain_actor(refused):
    weights = one(reference("trainers/epymarl/qmix-spread"), "125/agent.th")
    shutil.copyfile(weights, "agent.th")
    assert "is missing" in refused("collect", "--checkpoint", "agent.th")
    words = {"activation": "relu", "head": "logits", "append": "id"}
    for path, more in ((shutil.copyfile(weights, "mine.th"), {}), (weights, {"format": "plain"})):
        policy = marl_stats.load(path, scenario="simple_spread", rules="mpe2", policy_args=words | more)[0]
        assert "plain" in policy.source.checkpoint.format
