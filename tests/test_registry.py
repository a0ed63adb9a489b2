"""The examples of docs/extending.md, brought in by MODULE:NAME and by a package's entry points."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import marl_stats
from tests.support import ROOT, command, save_runs

PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
MODULES = dict(re.findall(r"^```python\n# (\w+)\.py\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
(PYPROJECT,) = re.findall(r"^```toml\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
OWN = {
    "models": "runs",
    "policy_args": {"format": "lab_format:FORMAT"},
    "scenario": "lab_scenario:Meet",
    "episodes": 20,
}


@pytest.fixture(autouse=True)
def _forgetting_the_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in MODULES:
        sys.modules.pop(name, None)


def write_modules(folder=".", **edits):
    Path(folder).mkdir(exist_ok=True)
    for name, code in MODULES.items():
        Path(folder, f"{name}.py").write_text(code.replace(*edits.get(name, ("", ""))))
        sys.modules.pop(name, None)


def save_lab_run():
    folder, random = Path("runs/lab_meet/ours/run1"), np.random.default_rng(0)
    shapes = {"hidden.weight": (8, 4), "hidden.bias": (8,), "out.weight": (5, 8), "out.bias": (5,)}
    arrays = {f"{agent}/{name}": random.normal(size=shape) for agent in "ab" for name, shape in shapes.items()}
    folder.mkdir(parents=True)
    np.savez(folder / "team.npz", **arrays)
    (folder / "team.json").write_text(json.dumps({"agents": ["a", "b"], "activation": "tanh"}))
    return arrays


def assert_played_and_measured(arrays, summary):
    data = marl_stats.open("outputs/lab_meet/ours/all.zarr").load()
    hidden = np.tanh(data.observation.values[..., 1, :] @ arrays["b/hidden.weight"].T + arrays["b/hidden.bias"])
    chosen = (hidden @ arrays["b/out.weight"].T + arrays["b/out.bias"]).argmax(-1)
    assert (data.action.values[..., 1, :].argmax(-1) == chosen).all()
    apart = np.linalg.norm(data.final_position.diff("agent").values, axis=-1)
    np.testing.assert_allclose(data.reward[:, :, -1], -apart.repeat(2, -1), atol=1e-5)
    team = next(row for row in json.loads(summary) if row["metric"] == "top_speed")
    assert team["estimate"] == pytest.approx(np.sqrt((data.velocity**2).sum("xy")).max("step").mean().item())
    assert team["unit"] == "distance/s"


def test_a_format_a_scenario_and_a_metric_by_module_and_name(cli):
    write_modules()
    arrays = save_lab_run()
    collect, summarize = (shlex.split(line)[1:] for line in re.findall(r"^marl-stats .*", PAGE, re.MULTILINE))
    cli(*collect)
    assert_played_and_measured(arrays, cli(*summarize, "--format", "json").stdout)
    assert "mpe2 has no lab_meet" in cli("verify", "outputs/lab_meet/ours/all.zarr").stdout
    # Naming one does not make it part of "all" for later calls.
    assert "top_speed" not in set(marl_stats.summarize().metric)


@pytest.mark.parametrize("how", ["unpacked", "pip"])
@pytest.mark.slow
def test_a_package_adds_them_through_entry_points(how):
    if how == "pip":
        write_modules("source")
        Path("source/pyproject.toml").write_text(PYPROJECT)
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", "site", "./source"], check=True)
    else:
        write_modules("site")
        groups = tomllib.loads(PYPROJECT)["project"]["entry-points"]
        describe_package("lab", "".join(f"[{group}]\nlab = {own['lab']}\n" for group, own in groups.items()))
    describe_package("broken", "[marl_stats.metrics]\nbroken = absent_module\n")
    arrays, environment = save_lab_run(), os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    for arguments in (["collect", "--models", "runs", "--episodes", 20], ["summarize", "--format", "json"]):
        result = subprocess.run(command(*arguments), env=environment, capture_output=True, text=True, check=True)
    assert_played_and_measured(arrays, result.stdout)
    assert "The entry point absent_module is left out. ModuleNotFoundError" in result.stderr


def describe_package(name, entry_points):
    folder = Path("site", f"{name}-1.0.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(entry_points)


@pytest.mark.parametrize(
    ("edit", "warning"),
    [
        ({"lab_scenario": ("-distances", "-2 * distances")}, "in 2 different ways"),
        ({"lab_format": ('config["activation"]', '"relu"')}, "2 different sets of runs"),
    ],
)
def test_an_edit_makes_another_plan_and_is_not_pooled(edit, warning):
    write_modules()
    save_lab_run()
    first = marl_stats.collect(**OWN)
    write_modules(**edit)
    with pytest.raises(marl_stats.MarlStatsError, match="holds another plan"):
        marl_stats.collect(**OWN)
    second = marl_stats.collect(**OWN, out="second.zarr")
    with pytest.warns(marl_stats.MarlStatsWarning, match=warning):
        assert marl_stats.summarize(first, second, metric="return").estimate.nunique() == 2


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"lab_scenario": ("lab_meet", "simple_spread")}, "takes the name of another scenario, simple_spread"),
        ({"lab_scenario": ("class Meet", "class Other")}, "lab_scenario:Meet cannot be imported"),
        ({"lab_format": (', Linear("out")]', "]")}, "also has out.bias, out.weight"),
        ({"lab_format": ('config["activation"]', '"swoosh"')}, "described with 'swoosh'"),
        ({"lab_format": ('(saved.path / "team.npz").exists()', "1 / 0")}, "lab format raised ZeroDivisionError"),
        ({"lab_metric": ('"lower"', '"lower", name="seed"')}, "The name seed is already"),
        ({"lab_format": ("usual_rules", "usual_rule")}, "unexpected keyword argument 'usual_rule'"),
        ({"lab_metric": ("TOP_SPEED = ", "TOP_SPEED = 3\n")}, "is no metric: its type is int"),
        ({"lab_metric": ('"lower"', '"low"')}, "Unknown direction 'low'"),
    ],
)
def test_mistakes_are_named(edit, expected):
    write_modules(**edit)
    save_lab_run()
    with pytest.raises(marl_stats.MarlStatsError, match=expected):
        marl_stats.summarize(marl_stats.collect(**OWN), metric="lab_metric:TOP_SPEED")


def test_a_checkpoints_own_text_is_never_imported(refused):
    Path("trap.py").write_text("open('sprung', 'w')")
    save_runs("simple", record={"scenario": "trap:Scenario"})
    assert "Unknown scenario 'trap:Scenario'" in refused("collect")


def test_an_edit_that_was_not_imported_is_not_recorded():
    write_modules()
    save_lab_run()
    marl_stats.collect(**OWN)
    Path("lab_scenario.py").write_text(MODULES["lab_scenario"].replace("-distances", "-2 * distances"))
    marl_stats.collect(**OWN, overwrite=True)
    del sys.modules["lab_scenario"]
    with pytest.raises(marl_stats.MarlStatsError, match="holds another plan"):
        marl_stats.collect(**OWN)


def test_the_same_weights_under_other_layers_are_other_evidence():
    write_modules()
    save_lab_run()
    first = marl_stats.open(marl_stats.collect(**OWN))
    Path("runs/lab_meet/ours/run1/team.json").write_text(json.dumps({"agents": ["a", "b"], "activation": "relu"}))
    assert (marl_stats.open(marl_stats.collect(**OWN, out="relu.zarr")).source_weights != first.source_weights).all()
