"""The packaged policies, and the scripts in pipelines/."""

import subprocess
import sys
from pathlib import Path

import pytest

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.checkpoints.runs import EXAMPLES
from tests.analysis.handmade import team_rows
from tests.support import LISTENER, ROOT


def pipeline(name, *arguments):
    command = [sys.executable, ROOT / "pipelines" / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_examples_are_small_and_record_their_rules():
    files = list(EXAMPLES.rglob("*.pt"))
    assert sum(file.stat().st_size for file in files) < 3_000_000
    assert len([file for file in files if file.name == "model.pt"]) == 25
    assert {load_checkpoint(file).rules for file in files} == {"mpe2"}


@pytest.mark.parametrize("scenario", [LISTENER, "simple_spread"])
def test_every_maddpg_run_clearly_beats_random_play(scenario):
    trained = marl_stats.summarize(marl_stats.collect(scenario), by="lineup").query("agent.isna()")
    at_random = team_rows(marl_stats.summarize(marl_stats.collect(scenario, seats={"team": "random"})))["random"]
    returns = trained.query("metric == 'return'")
    assert len(returns) == 5
    assert returns.low.min() > at_random.high * 2 / 3
    if scenario == LISTENER:
        assert trained.query("metric == 'reached'").low.min() > 0.5


def test_the_two_commands_and_a_script_without_the_package(cli):
    result = cli("collect", "--run", 3, "--mixed")
    assert "packaged examples" in result.stderr
    assert "9 lineups x 1,000 episodes of 25 steps: 45.8 MB" in result.stderr
    assert "run3 and its partners" in cli("summarize").stdout
    own = team_rows(marl_stats.summarize())["self-play", "run3"]
    assert f"{own.estimate:.2f}" in pipeline("read_with_xarray.py", result.stdout.strip())
    assert "marl_stats" not in (ROOT / "pipelines/read_with_xarray.py").read_text()


@pytest.mark.slow
def test_the_trainer_learns_and_is_seeded():
    for out in ("first", "second"):
        pipeline("train_examples.py", "--scenario", "simple", "--episodes", 3000, "--out", out)
    first, second = (load_checkpoint(Path(out, "simple/maddpg/run1/model.pt")) for out in ("first", "second"))
    assert first.weights_digest == second.weights_digest
    marl_stats.collect(models="first")
    marl_stats.collect(models="first", seats={"team": "random"})
    rows = team_rows(marl_stats.summarize())
    assert rows["self-play"].low > rows["random"].high / 2
