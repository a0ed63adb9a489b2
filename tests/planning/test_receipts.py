"""The shortcut for a command that has nothing to do never hides a change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import marl_stats
from marl_stats.errors import MarlStatsError
from marl_stats.planning import plan, receipts
from tests.support import LISTENER, save_runs

RUN = Path("models", LISTENER, "maddpg/run1")
STORE = Path("outputs", LISTENER, "maddpg/all.zarr")


@pytest.fixture
def plans_anew(monkeypatch):
    """Collect as a process without torch would, and say whether that made a plan."""
    monkeypatch.setattr(receipts, "sys", SimpleNamespace(modules={}, path=sys.path, executable=sys.executable))
    made, make_plans = [], plan.make_plans
    monkeypatch.setattr(plan, "make_plans", lambda request: made.append(request) or make_plans(request))
    save_runs(LISTENER, [1])

    def collect(**options):
        made.clear()
        marl_stats.collect(**{"episodes": 2, "steps": 2, "check_rules": False} | options)
        return bool(made)

    return collect


@pytest.mark.slow
def test_a_second_command_imports_no_torch_and_warns_as_the_first():
    save_runs(LISTENER, [1])
    shutil.copytree(RUN, RUN.with_name("run2"))
    code = (
        "import sys; from marl_stats.cli import main;"
        "main(['collect', '--episodes', '2'], standalone_mode=False); print('torch' in sys.modules)"
    )
    first, second = (subprocess.run([sys.executable, "-c", code], capture_output=True, text=True) for _ in range(2))
    assert (first.stdout.split(), second.stdout.split()) == ([str(STORE), "True"], [str(STORE), "False"])
    warnings = [line for line in first.stderr.splitlines() if line.startswith("Warning:")]
    assert warnings
    assert set(warnings) <= set(second.stderr.splitlines())
    assert second.stderr.endswith(f"{STORE} is up to date.\n")


@pytest.mark.parametrize(
    "change",
    [
        lambda: save_runs(LISTENER, [2]),
        lambda: Path("settings.toml").touch(),
        lambda: shutil.rmtree(STORE),
        lambda: next(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.json")).write_text("{"),
    ],
    ids=["a new run", "a file of settings above", "no store", "a damaged receipt"],
)
def test_a_change_makes_a_plan(plans_anew, change):
    assert [plans_anew(), plans_anew()] == [True, False]
    change()
    assert [plans_anew(), plans_anew()] == [True, False]


def test_another_command_makes_a_plan(plans_anew):
    assert [plans_anew(), plans_anew(overwrite=True), plans_anew(out="other.zarr")] == [True] * 3
    assert plans_anew(episodes=3)
    with pytest.raises(MarlStatsError, match="episodes 3, not 2"):
        plans_anew()


def test_a_retrained_run_with_its_old_size_and_date_is_named(plans_anew):
    plans_anew()
    before = (RUN / "model.pt").stat()
    save_runs(LISTENER, [1], seed=5)
    os.utime(RUN / "model.pt", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(MarlStatsError, match="run1 has changed"):
        plans_anew()


def test_damage_is_named(plans_anew):
    plans_anew()
    (STORE / "reward/c.0.0.0.0").write_bytes(b"rubbish")
    with pytest.raises(MarlStatsError, match="fails its checksum"):
        plans_anew()


def test_edited_code_makes_a_plan(plans_anew):
    Path("plugin.py").write_text("")
    receipts.sys.modules["plugin"] = SimpleNamespace(__file__=str(Path("plugin.py").absolute()))
    assert [plans_anew(), plans_anew()] == [True, False]
    Path("plugin.py").write_text("edited = True")
    assert plans_anew()


def test_a_users_own_code_always_makes_a_plan(plans_anew):
    Path("my_noise.py").write_text(
        "import marl_stats\nclass Idle(marl_stats.Intervention):\n    name = 'idle'\n"
        "    def action(self, action, moment):\n        return action\n"
    )
    assert [plans_anew(intervene="my_noise:Idle=1"), plans_anew(intervene="my_noise:Idle=1")] == [True, True]


def test_a_path_inside_a_run_gets_no_shortcut(plans_anew):
    (stages := RUN / "incremental").mkdir()
    shutil.copy(RUN / "model.pt", stages / "model_ep10.pt")
    assert [plans_anew(checkpoint=stages, incremental="all") for _ in range(2)] == [True, True]
