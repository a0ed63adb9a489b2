"""One clear line, a non-zero status and no change on disk. The `refused` fixture checks the last two."""

import codecs
import json
from pathlib import Path

import pytest
import torch

import marl_stats
from tests.support import LISTENER, SIZES, actors, reference, run_python, save_checkpoint, save_runs


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--run 2", "no run2 of maddpg. Choose from: run1, run4, run10."),
        ("--exclude-run 2", "no run2"),
        ("--scenario simple_sprad", "did you mean 'simple_spread'"),
        ("--scenario simple_tag", f"no runs of the scenario 'simple_tag'. Choose from: {LISTENER}"),
        ("--model ddpg", f"Choose from: {LISTENER} maddpg"),
        ("--models elsewhere", "no models folder at elsewhere"),
        ("--checkpoint elsewhere.pt", "no checkpoint at elsewhere.pt"),
        ("--rules mpe3", "did you mean 'mpe2'"),
        ("--incremental 500", "run1 has no incremental/model_ep500.pt"),
        ("--incremental soon", "episode number or 'all'"),
        ("--episodes 0", "--episodes takes a whole number of at least 1"),
        ("--episodes many", "'many' is not a valid integer"),
        ("--seed -1", "--seed takes"),
        ("--env-arg N=4", "Unknown simple_speaker_listener setting 'N'"),
        ("--env-arg N", "KEY=VALUE"),
        ("--episode 5", "--episodes"),
        ("--config absent.toml", "Cannot read the config file absent.toml"),
    ],
)
def test_options(refused, arguments, expected):
    save_runs(LISTENER, [1, 4, 10])
    assert expected in refused("collect", *arguments.split())


def test_mixed_with_one_run(refused):
    save_runs(LISTENER)
    assert "--mixed needs two runs" in refused("collect", "--mixed")


def test_several_models_are_listed(refused):
    save_runs(LISTENER)
    save_runs("simple", model="ddpg")
    assert f"simple ddpg, {LISTENER} maddpg" in refused("collect")


def test_a_checkpoint_for_another_scenario(refused):
    path = save_checkpoint(Path("spread.pt"), actors(SIZES["simple_spread"]))
    line = refused("collect", "--checkpoint", path, "--scenario", "simple_adversary")
    assert "adversary_0 observes 8 numbers, but its policy takes 18" in line
    assert "--scenario simple_spread" in line
    assert "its sizes fit simple_spread" in refused("collect", "--checkpoint", path)


def test_an_action_that_the_rules_do_not_take(refused):
    save_runs("simple", sizes=[(4, 2)], discrete=False)
    assert "width 5, but its policy gives 2. That fits --rules iqbal" in refused("collect", "--rules", "mpe2")


def test_a_setting_that_the_rules_do_not_have(refused):
    save_runs("simple_spread")
    assert "iqbal rules have no local_ratio" in refused("collect", "--env-arg", "local_ratio=0.3")
    assert "from 0 to 1, not 3" in refused("collect", "--env-arg", "local_ratio=3")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"sizes": [(24, 5)] * 4}, "different settings (N=3"),
        ({"sizes": [(18, 2)] * 3, "discrete": False}, "different kinds of action"),
    ],
)
def test_runs_that_cannot_play_together(refused, second, expected):
    save_runs("simple_spread", [1])
    save_runs("simple_spread", [2], **second)
    line = refused("collect", "--mixed")
    assert "run1 and maddpg/run2 cannot play together" in line
    assert expected in line


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 365348\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "none of the containers that we read"),
        (b"PK\x03\x04 and then nothing", "truncated"),
    ],
)
def test_files_that_are_no_checkpoints(refused, contents, expected):
    save_runs("simple")
    Path("models/simple/maddpg/run1/model.pt").write_bytes(contents)
    line = refused("collect")
    assert "run1/model.pt" in line
    assert expected in line


def test_nan_weights(refused):
    team = actors(SIZES[LISTENER])
    team[1].fc2.weight.data[0, 0] = torch.nan
    save_checkpoint(Path("models", LISTENER, "m/run1/model.pt"), team)
    assert "NaN or infinite weights (agent 1, fc2.weight)" in refused("collect")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Haotian-Fu/models/simple_spread/maac/run1", "MAAC"),
        ("jiw18020/results/simple_spread/1/model.pt", "has NaN or infinite weights"),
    ],
)
def test_real_bad_files(refused, path, expected):
    assert expected in refused("collect", "--checkpoint", reference("checkpoints", path))


def test_a_real_scenario_of_its_authors_own(refused):
    line = refused("collect", "--models", reference("checkpoints/ltindall/models"), "--model", "maddpg_team_push")
    assert "Unknown scenario 'team_push'" in line


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("episods = 5", "Unknown key 'episods' (did you mean 'episodes'?)"),
        ('episodes = "5"', "--episodes takes a whole number"),
        ('mixed = "no"', "--mixed takes true or false"),
        ("episodes = 5\nn_episodes = 6", "sets episodes twice"),
        ("scenario = simple", "not valid TOML"),
    ],
)
def test_bad_config(refused, text, expected):
    save_runs("simple")
    Path("study.toml").write_text(text)
    assert expected in refused("collect", "--config", "study.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_as_people_save_it_and_options_win(cli, encoding):
    save_runs(LISTENER, [1, 2])
    Path("configs").mkdir()
    text = "N-Episodes = 3\r\nepisode_length = 4\r\nmixed = true\r\nseed = 9\r\nrun = 2\r\n"
    Path("configs/default.toml").write_bytes(codecs.encode(text, encoding))
    data = marl_stats.open(cli("collect", "--seed", 1).stdout.strip())
    assert (data.sizes["lineup"], data.sizes["episode"], data.sizes["step"], data.seed) == (3, 3, 4, 1)


def test_the_older_scripts_spellings(cli):
    save_runs(LISTENER, [1, 2])
    result = cli("collect", LISTENER, "maddpg", "run2", "--n_episodes", 3, "--episode_length", 4, "--mixed_policies")
    assert "3 lineups x 3 episodes of 4 steps" in result.stderr
    assert json.loads(marl_stats.open(result.stdout.strip()).plan)["lineups"] == ["run2", "run1+run2", "run2+run1"]


def test_summarize_with_nothing_to_read(refused):
    assert "no finished store in outputs" in refused("summarize")
    assert "no store at absent.zarr" in refused("summarize", "absent.zarr")


def test_help_imports_nothing_heavy():
    code = """if True:
        import sys
        from marl_stats.cli import main
        for name in main.commands:
            main([name, "--help"], standalone_mode=False)
        print(sorted({"torch", "xarray", "numpy", "pandas"} & set(sys.modules)))"""
    assert run_python(code).stdout.endswith("\n[]\n")
