import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pytest

import marl_stats
from tests.support import ROOT, needs, save_runs
from tests.test_examples import pipeline


def test_no_folder_of_the_author_is_named(monkeypatch, tmp_path):
    for seed, model in enumerate(("a", "b")):
        save_runs("simple_adversary", [1, 2], model=model, seed=5 * seed, root="alice/models")
        marl_stats.collect(model=model, models=tmp_path / "alice/models", episodes=3, out=f"alice/stores/{model}.zarr")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.warns(marl_stats.MarlStatsWarning, match="no opponents in common"):
        text = unescape(marl_stats.write_report(tmp_path / "alice/stores", title="").read_text(encoding="utf-8"))
    shown = re.sub(r"<script.*?</script>", "", text, flags=re.DOTALL)
    assert "alice" not in shown
    assert tmp_path.name not in shown
    assert all(words in shown for words in ("<td>a/run1/model.pt</td>", "<td>b.zarr</td>", "--models models "))
    assert marl_stats.open(tmp_path / "alice/stores/a.zarr").source_hash[0, 0].item() in shown


def test_a_damaged_chunk_stops_the_report_and_names_the_store(refused):
    save_runs("simple")
    (marl_stats.collect(episodes=3) / "action/c.0.0.0.0.0").write_bytes(b"damaged")
    assert "all.zarr is damaged" in refused("report")


def test_the_metrics_command(cli, refused):
    printed = cli("metrics", "--scenario", "simple_tag").stdout
    assert "touch_onsets" in printed
    assert "collision_onsets" not in printed
    assert "did you mean" in refused("metrics", "--scenario", "simple_tab")


@pytest.mark.slow
def test_the_whole_study():
    report = Path(pipeline("run_study.py", ROOT / "configs/maddpg_vs_ddpg.toml").strip())
    assert "maddpg is ahead of ddpg in self-play" in report.read_text(encoding="utf-8")
    assert len(list(report.parent.glob("figures/*.pdf"))) >= 5
    needs(shutil.which("pdflatex"), "pdflatex")
    tables = "".join(rf"\input{{{report.parent / name}}}" for name in ("summary", "comparison"))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], capture_output=True, check=True)
