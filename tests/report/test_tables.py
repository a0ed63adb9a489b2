import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import marl_stats
from tests.support import LISTENER, needs, save_runs

HOSTILE = "=[red]a_b & <i>*c*|$#%{~^`"
PROMISED = {
    *("scenario", "model", "group", "metric", "unit", "agent", "estimate", "low", "high", "interval_over"),
    *("interval_method", "runs", "episodes", "rules", "steps", "action_mode", "env_args", "checkpoint", "focal_run"),
    "lineup",
}


@pytest.fixture(autouse=True)
def _store():
    save_runs(LISTENER, [1, 2, 3], model=HOSTILE)
    marl_stats.collect(mixed=True, episodes=20)


def test_json_rows_are_those_of_the_api(cli):
    rows = json.loads(cli("summarize", "--format", "json").stdout)
    assert all(set(row) >= PROMISED for row in rows)
    assert [row["estimate"] for row in rows] == marl_stats.summarize().estimate.tolist()
    team = {row["group"]: row for row in rows if row["metric"] == "return" and row["agent"] is None}
    assert team["gap"]["estimate"] == pytest.approx(team["self-play"]["estimate"] - team["cross-play"]["estimate"])
    assert (team["gap"]["model"], team["gap"]["runs"], team["cross-play"]["episodes"]) == (HOSTILE, 3, 120)
    assert all(row["low"] is row["high"] is row["interval_over"] is None for row in rows if row["metric"] == "length")


def test_the_terminal_table_shows_the_same_numbers(cli):
    text = cli("summarize").stdout
    gap = marl_stats.summarize().query("metric == 'return' and group == 'gap'").iloc[0]
    line = next(line for line in text.splitlines() if " gap " in line)
    assert [float(word.strip("[],")) for word in line.split()[1:4]] == pytest.approx(
        [gap.estimate, gap.low, gap.high], abs=0.05
    )
    assert HOSTILE in text
    assert "(listener_0)" not in text
    assert "return (listener_0)" in cli("summarize", "--each-agent").stdout
    assert "run2+run3" in cli("summarize", "--by", "lineup").stdout


def test_csv_cells_stay_text(cli):
    rows = list(csv.DictReader(io.StringIO(cli("summarize", "--format", "csv").stdout)))
    assert {row["model"] for row in rows} == {f"'{HOSTILE}"}
    assert [float(row["estimate"]) for row in rows] == marl_stats.summarize().estimate.tolist()


def test_markdown_names_stay_text(cli):
    html = MarkdownIt("commonmark").enable("table").render(cli("summarize", "--format", "markdown").stdout)
    assert HOSTILE.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") in html
    assert html.count("<tr>") == 10


def test_latex_compiles(cli):
    needs(shutil.which("pdflatex"), "pdflatex")
    tables = (
        cli("summarize", "--format", "latex").stdout + cli("summarize", "--format", "latex", "--by", "lineup").stdout
    )
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
