"""Which actor takes which seat, and in which world."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning
from tests.checkpoints.plain.actors import RELU_LOGITS, RELU_NONE, Mlp, assert_plays_as, save_mlps, saved
from tests.support import LISTENER, actors, reference, save_checkpoint, save_runs

QUICK = {"episodes": 3, "steps": 3, "check_rules": False}
WORDS = ["--policy-arg", "activation=relu", "--policy-arg", "head=logits", "--rules", "mpe2"]


def in_tag(path="run", **options):
    return marl_stats.load(path, scenario="simple_tag", policy_args=RELU_NONE, **options)


def assert_team(policies, team):
    assert [policy is None for policy in policies] == [actor is None for actor in team]
    for policy, actor in zip(policies, team, strict=True):
        if actor:
            assert_plays_as(policy, actor)


@pytest.mark.parametrize(
    "names",
    [
        "adversary_0_actor adversary_1_actor adversary_2_actor agent_0_actor",
        "agent_0_actor agent_1_actor agent_2_actor agent_3_actor",
        "predator1.pt predator2.pt predator3.pt prey.pt",
        "actor_1.pt actor_2.pt actor_3.pt actor_4.pt",
    ],
)
def test_files_are_seated_by_name_or_number(names):
    team = save_mlps({f"run/{name}": width for name, width in zip(names.split(), (16, 16, 16, 14), strict=True)})
    for seat, actor in enumerate(team):
        # Under these names, fc1 to fc3 are one trainer's.
        saved(f"run/{names.split()[seat]}", torch.nn.Sequential(*actor.children()).state_dict())
    assert_team(in_tag(), team)


def test_where_only_the_sizes_can_be_right_they_decide():
    prey, predator = save_mlps({"run/predator.pt": 14, "run/prey.pt": 16})
    with pytest.warns(MarlStatsWarning, match="sizes decide: predator as agent_0, prey as adversary_0, adv"):
        assert_team(in_tag(), [predator] * 3 + [prey])


def test_a_lone_actor_takes_every_seat_that_it_fits(refused, cli):
    (predator,) = save_mlps({"model.pth": 16})
    assert_team(in_tag("model.pth"), [predator] * 3 + [None])
    command = ["collect", "--checkpoint", "model.pth", "--scenario", "simple_tag", *WORDS]
    assert "no actor for agent_0" in refused(*command)
    assert "--seat good=random" in refused(*command)
    assert "no actor for agent_0" in refused(*command, "--seat", "good=model.pth")
    save_mlps({f"prey/seed{seed}/actor.pt": 14 for seed in (1, 2, 30)}, seed=5)
    store = cli(*command, "--seat", "good=prey/seed?", "--episodes", 2).stdout.strip()
    assert marl_stats.open(store).source_run.values[:, 3].tolist() == ["seed1", "seed2"]


def test_an_actor_that_fits_no_seat_is_not_dropped_in_silence():
    team = save_mlps({f"run/agent_{seat}.pt": width for seat, width in enumerate([16, 16, 16, 14, 30])})
    with pytest.warns(MarlStatsWarning, match=r"fits agent_4 \(30 inputs\)"):
        assert_team(in_tag(), team[:4])


def test_an_id_among_one_side_and_padding_to_the_widest():
    (actor,) = save_mlps({"side.pt": 19})
    policies = marl_stats.load("side.pt", scenario="simple_tag", policy_args=RELU_NONE | {"append": "id"})
    assert policies[3] is None
    assert_plays_as(policies[2], lambda seen: actor(torch.cat([seen, torch.tensor([[0, 0, 1]] * 7)], 1)))
    (actor,) = save_mlps({"all.pt": 13})
    speaker, _ = marl_stats.load("all.pt", scenario=LISTENER, policy_args=RELU_NONE | {"append": "id", "pad": True})
    assert_plays_as(speaker, lambda seen: actor(torch.cat([seen, torch.tensor([[0] * 8 + [1, 0]] * 7)], 1))[:, :3])


def test_a_width_with_several_readings_is_refused_with_each(refused):
    save_mlps({"actor.pt": 26})
    line = refused("collect", "--checkpoint", "actor.pt", "--scenario", "simple_spread", *WORDS)
    assert "--policy-arg append=last_action,id; or --env-arg N=5; or --env-arg num_landmarks=7" in line


def test_an_unusual_world_still_plays_and_the_warning_lists_the_other_readings():
    save_runs("simple_tag", sizes=[(20, 5)] * 3 + [(18, 5)])
    with pytest.warns(MarlStatsWarning, match="num_obstacles=4.*'append': 'id'.*4 inputs appended"):
        marl_stats.collect(**QUICK)
    data = marl_stats.open(marl_stats.collect(policy_args={"append": "id"}, out="ids.zarr", **QUICK))
    assert data.sizes["landmark"] == 2


def test_a_plain_actor_needs_a_rule_set_unless_its_team_mates_have_one():
    (listener,) = save_mlps({"listener.pt": 11})
    with pytest.raises(MarlStatsError, match="Nothing says which version"):
        marl_stats.collect(LISTENER, checkpoint="listener.pt", policy_args=RELU_LOGITS, seats={"speaker_0": "random"})
    speaker = save_runs(LISTENER)[1][0]
    words = {"activation": "tanh", "head": "logits"}
    data = marl_stats.open(marl_stats.collect(seats={"listener_0": "listener.pt"}, policy_args=words, **QUICK))
    assert data.rules == "iqbal"
    seen, chosen = torch.tensor(data.observation.values[0]).flatten(0, 1), data.action.argmax("control").values
    np.testing.assert_array_equal(chosen[0, ..., 0].ravel(), speaker(seen[:, 0, :3]).argmax(1))
    logits = listener.fc3(listener.fc2(listener.fc1(seen[:, 1]).tanh()).tanh())
    np.testing.assert_array_equal(chosen[0, ..., 1].ravel(), logits.argmax(1))


@pytest.mark.parametrize(("sign", "rules"), [(1, "pettingzoo-1.23"), (-1, "mpe2")])
def test_of_two_rule_sets_that_mirror_each_other_the_sound_one_is_taken(cli, sign, rules):
    towards_the_landmark = torch.zeros(5, 4)
    towards_the_landmark[1:, 2:] = sign * torch.tensor([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
    saved("simple_v3/actor.pt", {"fc.weight": towards_the_landmark})
    result = cli("collect", "--checkpoint", "simple_v3", "--policy-arg", "head=none", "--episodes", 2)
    assert f"so {rules} is used" in result.stderr
    assert "Warning" not in result.stderr
    assert marl_stats.open(result.stdout.strip()).rules == rules


def test_a_plain_actor_in_gymnasium():
    actor = Mlp(3, 1)
    path = saved("Pendulum-v1/actor.pt", actor.state_dict())
    words = {"activation": "relu", "head": "stretched_tanh"}
    data = marl_stats.open(marl_stats.collect(checkpoint=path, policy_args=words, workers=1, **QUICK))
    expected = 2 * actor(torch.tensor(data.observation.values)).tanh().detach()
    np.testing.assert_allclose(data.action, expected, atol=1e-5)


def test_loaded_policies_give_the_stores_actions_and_can_take_seats():
    save_checkpoint(Path("simple_reference_v3/m/run1/model.pt"), actors([(21, 50)] * 2))
    data = marl_stats.open(marl_stats.collect(checkpoint="simple_reference_v3/m", **QUICK))
    first, second = marl_stats.load("simple_reference_v3/m")
    np.testing.assert_array_equal(second(data.observation[0, :, :, 1]), data.action[0, :, :, 1])
    again = marl_stats.open(marl_stats.collect(seats={"agent_0": first, "agent_1": second}, out="a.zarr", **QUICK))
    np.testing.assert_array_equal(again.reward, data.reward)
    assert (again.source_weights == data.source_weights).all()
    swapped = marl_stats.open(marl_stats.collect(seats={"agent_0": second, "agent_1": first}, out="b.zarr", **QUICK))
    np.testing.assert_array_equal(second(swapped.observation[0, :, :, 0]), swapped.action[0, :, :, 0])
    assert not (swapped.source_weights == data.source_weights).any()
    with pytest.raises(MarlStatsError, match=r"shape \(row, 21\)"):
        first(np.zeros((2, 5)))


def test_a_policy_with_a_memory_keeps_it_in_a_seat_and_loses_it_in_a_wrapper():
    layers = {"fc": torch.nn.Linear(4, 8), "rnn": torch.nn.GRUCell(8, 8), "out": torch.nn.Linear(8, 5)}
    path = saved("actor.pt", torch.nn.ModuleDict(layers).state_dict())
    (policy,) = marl_stats.load(path, scenario="simple", rules="iqbal", policy_args=RELU_NONE)
    data = marl_stats.open(marl_stats.collect(seats={"agent_0": policy}, **QUICK))
    np.testing.assert_allclose(policy(data.observation[0, :, :, 0]), data.action[0, :, :, 0], atol=1e-6)
    wrapped = marl_stats.Player(lambda seen: policy(2 * seen), discrete=False)
    with pytest.warns(MarlStatsWarning, match="starts afresh at every step"):
        marl_stats.collect("simple", seats={"agent_0": wrapped}, **QUICK)


@pytest.mark.parametrize("owner", ["f-matanza", "nathanael-fijalkow", "Arrabonae"])
def test_public_checkpoints_get_their_true_scores(cli, owner):
    (row,) = (one for one in json.loads(reference("public/expected.json").read_text()) if owner in one["checkpoint"])
    store = cli("collect", "--checkpoint", reference("public", row["checkpoint"]), *row["args"]).stdout.strip()
    returns = marl_stats.open(store).reward.sum("step").mean(["lineup", "episode"])
    assert (abs(returns.values - row["mean_return"]) < 4 * np.sqrt(2) * np.array(row["standard_error"])).all()


@pytest.mark.slow
def test_inspect_ranks_the_true_reading_of_a_public_actor_first(cli):
    path = reference("public/nathanael-fijalkow/reference_agents_source/prey_model.pth")
    best = marl_stats.inspect(path)["readings"][0]
    assert (best["scenario"], best["policy_args"]) == ("simple_tag", {"activation": "tanh", "head": "logits"})
    assert "evidence and not proof" in cli("inspect", path).stdout
