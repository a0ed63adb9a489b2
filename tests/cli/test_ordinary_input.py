"""Paths, names and folders as people have them, and requests past the limits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import marl_stats
from tests.support import LISTENER, SIZES, files_under, save_runs


def test_paths_with_spaces_accents_a_tilde_and_a_trailing_slash(cli, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path.cwd()))
    save_runs("simple_spread", [3], root="mes modèles")
    cli(
        "collect",
        "--models",
        "~/mes modèles/",
        "--run",
        "run3",
        "--scenario",
        "simple_spread_v3",
        "--episodes",
        2,
        "--out",
        "~/été 1.zarr/",
    )
    assert marl_stats.open("été 1.zarr").rules == "mpe2"
    assert "self-play" in cli("summarize", "~/été 1.zarr/").stdout


def test_half_saved_runs_are_left_out_with_a_warning(cli):
    save_runs(LISTENER, [1, 2])
    model = Path("models", LISTENER, "maddpg")
    (model / "run2/incremental").mkdir()
    (model / "run2/model.pt").rename(model / "run2/incremental/model_ep5.pt")
    (model / "run3/logs").mkdir(parents=True)
    result = cli("collect", "--episodes", 2)
    assert "run2 has no model.pt" in result.stderr
    assert "run3 holds no checkpoint yet" in result.stderr
    assert marl_stats.open(result.stdout.strip()).lineup.values.tolist() == ["run1"]


def test_a_read_only_models_folder_is_left_as_it_is(cli):
    save_runs(LISTENER)
    before = files_under("models")
    for path in before:
        path.chmod(0o555)
    cli("collect", "--episodes", 2, "--save_stats")
    assert files_under("models") == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on a process's memory")
@pytest.mark.slow
def test_requests_past_the_limits_are_refused_under_a_cap_on_memory():
    save_runs("simple_spread", range(1, 5), sizes=SIZES["simple_spread"])
    save_runs("simple", sizes=[(4, 5)] * 257, root="crowd")
    Path("huge.pt").touch()
    os.truncate("huge.pt", 3 * 2**30)
    at_random = "--scenario simple_tag --seat adversary=random --seat good=random"
    refusals = {
        "--checkpoint huge.pt": "limit of 2 GiB",
        "--models crowd": "257 agents",
        f"{at_random} --env-arg num_good=200 --env-arg num_adversaries=200": "400 agents",
        f"{at_random} --env-arg num_good=30 --steps 1000000": "limit is 1 GiB",
        "--steps 10000000000": "at most 1,000,000",
        "--mixed --max-lineups 1000000000": "at most 50,000",
        "--episodes 9000000000": "fewer --episodes",
    }
    code = f"""if True:
        import resource
        from click.testing import CliRunner
        from marl_stats import collect
        from marl_stats.cli import main
        used = int(next(line for line in open("/proc/self/status") if line.startswith("VmData")).split()[1]) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29,) * 2)
        for arguments in {list(refusals)}:
            result = CliRunner().invoke(main, ["collect", *arguments.split()], catch_exceptions=False)
            print(result.stderr.splitlines()[-1])"""
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.splitlines()
    for line, expected in zip(lines, refusals.values(), strict=True):
        assert expected in line
    assert not Path("outputs").exists()


def test_a_folder_too_high_gives_the_same_names_unless_they_clash(cli, refused):
    save_runs("simple", root="work/first/models")
    assert "simple/maddpg/all.zarr" in cli("collect", "--models", "work/first", "--episodes", 2).stdout
    assert "self-play" in cli("summarize", "--scenario", "simple_v3").stdout
    save_runs("simple", root="work/first/older", seed=5)
    assert "simple models/simple/maddpg, simple older/simple/maddpg" in refused("collect", "--models", "work/first")


def test_names_in_another_case_or_with_a_version_and_a_folder_with_a_dot(cli):
    cli("collect", "--model", "MADDPG", "--run", 1, "--episodes", 2)
    assert "return" in cli("summarize", "--scenario", "Simple_Speaker_Listener_v4").stdout
    assert "all_occupied" in cli("metrics", "--scenario", "simple_spread_v3").stdout
    assert Path(cli("plot", "returns", "--out", "figures_v1.2/").stdout.strip()).parent.name == "figures_v1.2"
