import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import marl_stats
from tests.support import LISTENER, ROOT, needs, save_runs
from tests.test_examples import pipeline

MARKUP = "<img src=x onerror=alert(1)>&"


def in_chromium(page):
    """The page as the browser built it, with each image's decoded width in its title."""
    needs(shutil.which("chromium"), "Chromium")
    probe = "<script>onload = () => document.title = [...document.images].map(i => i.naturalWidth).join()</script>"
    Path("probed.html").write_text(
        re.sub(r"<meta http-equiv[^>]*>", probe, page.read_text(encoding="utf-8")), encoding="utf-8"
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={Path('profile').absolute()}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", Path("probed.html").absolute().as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.slow
def test_the_report_is_one_file_in_which_names_stay_text(cli):
    save_runs(LISTENER, [1, 2, 3], model=MARKUP)
    save_runs(LISTENER, [1, 2], model="other", seed=50)
    marl_stats.collect(model=MARKUP, mixed=True, episodes=10, steps=4)
    marl_stats.collect(model="other", episodes=10, steps=4, rules="mpe2")
    page = Path(cli("report", "--title", MARKUP).stdout.strip())
    text = page.read_text(encoding="utf-8")
    assert re.findall(r"<h2[^>]*>(.*?)<", text) == [
        *("Findings", "Scores", "Cross-play", "Communication", "Figures", "Animations", "Definitions", "Provenance")
    ]
    assert "Models are not compared" in text.partition("Scores</h2>")[0]
    assert marl_stats.open(next(Path("outputs").rglob("all.zarr"))).source_hash[0, 0].item() in text
    assert set(re.findall(r'(?:src|href)="(data:|#|.)', text)) == {"data:", "#"}

    built = in_chromium(page)
    widths = [int(width) for width in re.search(r"<title>(.*?)<", built)[1].split(",")]
    assert len(widths) == text.count("<figure>") > 10
    assert min(widths) > 0
    assert "<h1>&lt;img src=x onerror=alert(1)&gt;&amp;</h1>" in built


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
    assert re.search(r"in self-play, the return of [^<]*(maddpg is ahead)", report.read_text(encoding="utf-8"))
    assert len(list(report.parent.glob("figures/*.pdf"))) >= 5
    needs(shutil.which("pdflatex"), "pdflatex")
    tables = "".join(rf"\input{{{report.parent / name}}}" for name in ("summary", "comparison"))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], capture_output=True, check=True)
