"""Runs, stages and seats in the folders that people really have."""

import os
from pathlib import Path

import pytest
import torch

import marl_stats
from marl_stats import MarlStatsWarning
from marl_stats.checkpoints.discovery import runs_at
from marl_stats.checkpoints.folders import Clues
from marl_stats.checkpoints.labels import read_label
from marl_stats.planning.runs import clues_for
from marl_stats.planning.stages import Loader
from tests.checkpoints.plain.actors import RELU_LOGITS, RELU_NONE, Mlp, assert_plays_as, save_mlps, saved
from tests.support import SIZES, actors, save_checkpoint, save_runs

QUICK = {"episodes": 2, "steps": 2, "check_rules": False, "overwrite": True}
SPREAD = {"scenario": "simple_spread", "rules": "mpe2", "policy_args": RELU_LOGITS, **QUICK}


def played(**options):
    data = marl_stats.open(marl_stats.collect(**SPREAD | options))
    return (data.source_model + " " + data.source_run + "@" + data.source_checkpoint).values[:, 0].tolist()


@pytest.mark.parametrize(
    ("name", "seat", "stage", "words"),
    [
        ("agent_0actor_MADDPG", "agent_0", None, ("maddpg",)),
        ("x_agent_0_model.pth", "agent_0", None, ("x",)),
        ("Agent1Actor_step_3000k.pth", "agent_1", 3_000_000, ()),
        ("simple_adversary_v3_prey_1.5M.pt", "prey", 1_500_000, ("simple", "adversary", "v3")),
        ("td3_500_episodes_-3.20.weights.h5", "", 500, ("td3",)),
        ("actor_step_1_000_000_reward_-12.pt", "", 1_000_000, ()),
        ("actor_step2.5e6.pt", "", 2_500_000, ()),
        ("agent_number_1_actor.pt", "agent_1", None, ()),
        ("actor_hidden_128.pt", "", None, ("hidden128",)),
    ],
)
def test_names(name, seat, stage, words):
    label = read_label(name)
    assert (label.seat_name, label.stage, label.own_words, label.bare) == (seat, stage, words, [])


@pytest.mark.parametrize(
    "layout",
    [
        "agent_{seat}/{stage}_actor_params.pkl",
        "agent_{seat}_actor_ep{stage}.pt",
        "actor_{seat}_step_{stage}.pth",
        "checkpoint_{stage}/agent_{seat}_qnet.pt",
        "models/{stage}/x_agent_{seat}_model.pth",
        "agent{seat}/ep{stage}/model.pt",
    ],
)
def test_a_file_for_each_seat_and_stage(layout):
    teams = {
        stage: save_mlps({f"m/run1/{layout}".format(seat=seat, stage=stage): 18 for seat in range(3)}, seed=stage)
        for stage in (9000, 10000)
    }
    saved("m/run1/agent_0_critic.pt", Mlp(69, 1).state_dict())
    saved("m/run1/agent_0_target_actor.pt", Mlp(18).state_dict())
    saved("m/run1/rewards.pt", [1.0, 2.0])
    policies = marl_stats.load("m", scenario="simple_spread", policy_args=RELU_NONE)
    for policy, actor in zip(policies, teams[10000], strict=True):
        assert_plays_as(policy, actor)
    assert played(checkpoint="m", incremental="all") == ["m run1@9000", "m run1@10000"]


def test_stages_in_every_spelling_and_what_is_passed_over(cli):
    names = ["actor_step_2k", "actor_step_3000k", "actor_final", "actor_best", "critic_final"]
    save_mlps({f"m/seed1/{name}.pth": 18 for name in names})
    assert played(checkpoint="m") == ["m seed1@final"]
    assert played(checkpoint="m", incremental=["ep2000", "step_3000k"]) == ["m seed1@2000", "m seed1@3000000"]
    assert played(checkpoint="m", incremental="all,final")[1:] == ["m seed1@3000000", "m seed1@final"]
    assert played(checkpoint="m/seed1/*_2k.pth") == ["m seed1@2000"]
    said = cli("inspect", "m/seed1", "--policy-arg", "activation=relu", "--policy-arg", "head=logits").stderr
    assert "actor_best.pth" in said
    assert "critic_final.pth" in said


def test_a_trainers_checkpoints_in_folders_of_stages_are_one_run():
    for stage in (10000, 20000):
        save_checkpoint(Path(f"m/run1/checkpoint_{stage}/model.pt"), actors(SIZES["simple_spread"], stage))
    assert played(checkpoint="m/run1", policy_args=None) == ["m run1@final"]
    assert played(checkpoint="m/run1/checkpoint_*", policy_args=None) == ["m run1@10000", "m run1@final"]


def test_the_final_stage_can_be_added_to_a_trainers_incremental_ones():
    save_runs("simple_spread")
    save_checkpoint(Path("models/simple_spread/maddpg/run1/incremental/model_ep5.pt"), actors(SIZES["simple_spread"]))
    assert played(incremental=["all", "final"], policy_args=None) == ["maddpg run1@5", "maddpg run1@final"]


def test_stages_that_are_half_saved_or_left_over_do_not_play():
    files = "m/run1/agent_{}_ep{}.pt"
    last = save_mlps({files.format(seat, stage): 18 for stage in (1, 2) for seat in range(3)})[3]
    save_mlps({files.format(seat, 3): 30 for seat in range(3)} | {files.format(0, 4): 30})
    with pytest.warns(MarlStatsWarning, match="left over from another scenario. 2 plays"):
        assert_plays_as(marl_stats.load("m", scenario="simple_spread", policy_args=RELU_NONE)[0], last)
    with pytest.warns(MarlStatsWarning, match="stages 3 of run1 are for another world"):
        assert played(checkpoint="m", incremental="all") == ["m run1@1", "m run1@2"]


def test_runs_that_end_at_different_stages_are_warned_of():
    save_mlps({"m/seed1/actor_ep10.pt": 18, "m/seed2/actor_ep20.pt": 18})
    with pytest.warns(MarlStatsWarning, match="seed1 at 10, seed2 at 20"):
        played(checkpoint="m")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("ours_seed1/a.pt ours_seed2/a.pt base_seed1/a.pt", "base seed1,ours seed1,ours seed2"),
        ("ours/actor.pt base/actor.pt", "base run1,ours run1"),
        ("ours/1/models/actor.pt ours/2/models/actor.pt", "ours run1,ours run2"),
        ("a/test/actor.pt b/test/actor.pt", "a/test run1,b/test run1"),
        ("ppo_actor.pt dqn_actor.pt", "study/dqn run1,study/ppo run1"),
        ("actor_seed1.pt actor_seed2.pt", "study seed1,study seed2"),
        ("model_-1.65.pt model_-3.2.pt", "study run1"),
        ("c_0_seed1/a.pt c_0_seed2/a.pt c_5_seed1/a.pt", "c_0 seed1,c_5 seed1,c_0 seed2"),
        ("c_seed1_0101/a.pt c_seed2_0102/a.pt", "c seed1_101,c seed2_102"),
        ("a/seed1/models/model.pt a/seed2/models/model.pt b/seed1/models/model.pt", "a seed1,a seed2,b seed1"),
        ("a_number_1_seed_0.pt a_number_2_seed_0.pt", "study number1_seed0,study number2_seed0"),
        ("ours/model.pt base/model.pt", "base run1,ours run1"),
        ("buffer_1000/actor.pt buffer_5000/actor.pt", "buffer_1000 run1,buffer_5000 run1"),
        ("ent_0.1_ep10.pt ent_0.2_ep20.pt", "study/ent_0.1 run1,study/ent_0.2 run1"),
    ],
)
def test_different_models_are_never_pooled(files, expected):
    save_mlps({f"study/{name}": 18 for name in files.split()})
    assert played(checkpoint="study") == [f"{name}@final" for name in expected.split(",")]


def test_a_trainers_runs_are_apart_where_their_names_are_algorithms():
    for seed, name in enumerate(["maddpg", "ddpg"]):
        save_checkpoint(Path("study", name, "model.pt"), actors(SIZES["simple_spread"], seed))
    assert played(checkpoint="study", policy_args=None) == ["ddpg run1@final", "maddpg run1@final"]
    assert played(checkpoint="study", model="both", policy_args=None) == ["both ddpg@final", "both maddpg@final"]


@pytest.mark.parametrize("names", [["maddpg", "maddpg_approx"], ["c_0_seed1", "c_0_seed2", "c_5_seed1"]])
def test_a_trainers_runs_that_may_be_different_models_are_pooled_with_a_warning(names):
    for seed, name in enumerate(names):
        save_checkpoint(Path("study", name, "model.pt"), actors(SIZES["simple_spread"], seed))
    with pytest.warns(MarlStatsWarning, match="their names may be those of different models"):
        assert played(checkpoint="study", policy_args=None) == [f"study {name}@final" for name in names]


def test_the_name_of_a_model_in_the_folder_chooses_it():
    save_mlps({f"study/{model}/seed1/actor.pt": 18 for model in ("ippo", "a/mappo", "b/mappo")})
    assert played(checkpoint="study", model="ippo") == ["ippo seed1@final"]
    assert played(checkpoint="study", model="a/mappo") == ["a/mappo seed1@final"]
    assert played(checkpoint="study", model="mappo") == ["a/mappo seed1@final", "b/mappo seed1@final"]


def test_a_folder_that_is_named_as_a_power_of_ten_may_hold_runs():
    save_runs("simple_spread", [1, 2], model="1e5")
    assert played(checkpoint="models/simple_spread/1e5", policy_args=None) == ["1e5 run1@final", "1e5 run2@final"]


def test_stages_in_powers_of_ten_are_no_team():
    save_mlps({f"m/run1/actor_{stage}e6.pt": 18 for stage in (1, 2, 3)})
    assert played(checkpoint="m", incremental="all") == [f"m run1@{stage}000000" for stage in (1, 2, 3)]


def test_a_run_that_saved_nothing_is_named():
    save_mlps({"study/m/seed1/actor.pt": 18})
    Path("study/m/seed-2-2026-01-01").mkdir()
    with pytest.warns(MarlStatsWarning, match="seed-2-2026-01-01 holds no checkpoint"):
        assert played(checkpoint="study") == ["m seed1@final"]


def test_sides_that_differ_in_what_is_appended_get_a_way_out():
    predator, prey = save_mlps({"m/predator.pt": 16 + 3, "m/prey.pt": 14})
    options = {"scenario": "simple_tag", "checkpoint": "m"}
    with pytest.raises(marl_stats.MarlStatsError, match="each side's files in a folder with its own `append`"):
        played(**options)
    saved("other/prey.pt", prey.state_dict())
    Path("m/prey.pt").unlink()
    Path("m/marl-stats-policy.toml").write_text('append = "id"')
    data = marl_stats.open(marl_stats.collect(**SPREAD | options, seats={"good": "other"})).isel(lineup=0, step=0)
    seen = torch.tensor(data.observation.values)
    with_id = torch.cat([seen[:, 1], torch.eye(3)[[1, 1]]], 1)
    assert data.action.values[:, 1].argmax(1).tolist() == predator(with_id).argmax(1).tolist()
    assert data.action.values[:, 3].argmax(1).tolist() == prey(seen[:, 3, :14]).argmax(1).tolist()


def test_plain_actors_in_a_models_folder():
    save_mlps({f"models/simple_spread/{model}/seed_{seed}/actor.pt": 18 for model in "ab" for seed in (1, 2)})
    assert played(model="b") == ["b seed_1@final", "b seed_2@final"]
    save_mlps({"flat/ours/seed1/actor.pt": 18})
    assert played(models="flat") == ["ours seed1@final"]


def test_runs_for_different_worlds_get_a_store_each(cli, refused):
    save_runs("simple_spread", [1, 2])
    save_runs("simple_spread", [3], sizes=[(24, 5)] * 4)
    stores = cli("collect", "--episodes", 2).stdout.split()
    assert [marl_stats.open(store).lineup.values.tolist() for store in stores] == [["run1", "run2"], ["run3"]]
    assert stores[1].endswith("all_N=4_num_landmarks=4.zarr")
    assert "cannot play together" in refused("collect", "--mixed")


def test_of_six_thousand_files_only_a_few_are_opened():
    first = saved("run/agent_0/0_actor_params.pkl", Mlp(18).state_dict())
    for seat in range(3):
        Path(f"run/agent_{seat}").mkdir(exist_ok=True)
        for stage in range(1, 1001):
            for kind in ("actor", "critic"):
                os.link(first, f"run/agent_{seat}/{stage}_{kind}_params.pkl")
    opened, usual = [], clues_for(Loader())
    clues = Clues(usual.formats, lambda file: bool(opened.append(file)), usual.scenario_in, usual.same_scenario)
    (run,) = runs_at([Path("run")], clues)
    assert (run.latest, len(run.files[None].files), len(opened)) == (1000, 3, 1)


def test_pickled_modules_for_each_agent_are_a_team_and_not_a_single_agents_runs():
    team = [Mlp(18, seed=seat) for seat in range(3)]
    for seat, actor in enumerate(team):
        saved(f"simple_spread/policy_model{seat}.pkl", actor)
        saved(f"simple_spread/value_model{seat}.pkl", Mlp(69, 1))
    for policy, actor in zip(marl_stats.load("simple_spread", policy_args=RELU_NONE), team, strict=True):
        assert_plays_as(policy, actor)


@pytest.mark.parametrize(
    "names",
    [
        "agent_0_best_ep100 agent_1_best_ep200 agent_2_best_ep300 agent_2_best_ep50",
        "agent_0_ep5 agent_1_ep5 agent_2_ep5 agent_0_final",
        "agent0_-10.5 agent1_-11.2 agent2_-9.8 agent2_-20.0",
        "agent_0_dqn agent_1_ppo agent_2_ppo",
    ],
)
def test_a_team_is_never_one_actor_cloned(names):
    team = save_mlps({f"run/{name}.pt": 18 for name in names.split()})
    for policy, actor in zip(
        marl_stats.load("run", scenario="simple_spread", policy_args=RELU_NONE), team, strict=False
    ):
        assert_plays_as(policy, actor)


def test_a_missing_file_is_no_smaller_world_and_a_cut_run_is_not_left_out(refused):
    words = ["--scenario", "simple_spread", "--rules", "mpe2", "--policy-arg", "activation=relu"]
    words += ["--policy-arg", "head=logits"]
    save_mlps({"run/agent_0.pt": 18, "run/agent_2.pt": 18})
    assert "no actor for agent_1" in refused("collect", "--checkpoint", "run", *words)
    save_mlps({f"m/seed{seed}/dqn.pkl": 18 for seed in (1, 2)})
    os.truncate("m/seed2/dqn.pkl", 700)
    assert "seed2/dqn.pkl is truncated" in refused("collect", "--checkpoint", "m", *words)


def test_statistics_in_a_file_of_their_own_and_unlike_runs_are_warned_of():
    saved("m/seed1/actor.pt", Mlp(18).state_dict())
    saved("m/seed2/actor.pt", Mlp(18, hidden=20).state_dict())
    with pytest.warns(MarlStatsWarning, match="pooled as runs of m, but their networks differ"):
        played(checkpoint="m")
    saved("m/seed1/obs_rms.pt", {"mean": [0.0] * 18})
    with pytest.warns(MarlStatsWarning, match="statistics of observations.*obs_rms.pt"):
        played(checkpoint="m/seed1")


def test_models_whose_nearest_folders_are_alike_are_not_pooled():
    homes = ["a/x/y", "b/x/y", "c/z/w"]
    for seed, home in enumerate(homes):
        save_runs("simple_spread", root=home, seed=seed)
    assert played(checkpoint=homes, policy_args={}) == [f"{home}/maddpg run1@final" for home in homes]


def test_a_model_whose_folder_names_no_scenario_is_not_pooled_with_its_namesake():
    save_runs("simple_spread", root="old")
    save_checkpoint(Path("new/maddpg/run2/model.pt"), actors(SIZES["simple_spread"], seed=5))
    found = played(checkpoint=["old", "new"], scenario=None, policy_args={})
    assert found == ["old/simple_spread/maddpg run1@final", "new/maddpg run2@final"]


def test_runs_of_one_name_in_two_scenarios_both_play():
    for scenario in ("simple", "simple_spread"):
        save_runs(scenario)
    stores = marl_stats.collect(checkpoint="models", **QUICK)
    assert sorted(marl_stats.open(store).scenario for store in stores) == ["simple", "simple_spread"]
