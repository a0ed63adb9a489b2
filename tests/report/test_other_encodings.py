"""Folders whose names are not UTF-8."""

import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import marl_stats
from marl_stats.interchange.text import to_csv, to_json
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import latex
from tests.support import LISTENER, SIZES, actors, save_checkpoint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
RUNS = [r"\xe8", r"\xe9"]


@pytest.fixture
def store():
    # The model's name is long enough to be shortened in the store's path.
    model = Path("models", LISTENER, os.fsdecode(b"caf\xe9" + b"s" * 60))
    for seed, run in enumerate((b"\xe8", b"\xe9")):
        save_checkpoint(model / os.fsdecode(run) / "model.pt", actors(SIZES[LISTENER], seed))
    return marl_stats.collect(mixed=True, episodes=3, steps=2, workers=1, check_rules=False)


def test_tables_and_exports_spell_the_bytes_out(store):
    summary = marl_stats.summarize(store, metric="return")
    assert list(json.loads(to_json(summary))[0]["run_values"]) == RUNS
    assert rb"caf\xe9" in to_csv(summary).encode()
    assert rb"caf\textbackslash{}xe9" in latex(summary_tables(summary)).encode()
    for name, read in (("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)):
        assert read(marl_stats.export(store, out=name, metric="return"))["run.speaker_0"].unique().tolist() == RUNS
    assert rb"caf\\xe9" in marl_stats.export(store, out="a.json", metric="return").read_bytes()
    folder = marl_stats.export(store, format="npy") / os.fsdecode(b"\xe9")
    assert marl_stats.import_arrays(folder, LISTENER).exists()
    assert marl_stats.plot("trajectories", store, out="a.svg").axes[0].get_title() == RUNS[0]


@pytest.mark.slow
def test_so_does_the_report(store):
    text = marl_stats.write_report(store).read_text(encoding="utf-8")
    assert r"caf\xe9" in text
    assert "data-replay" in text


@pytest.mark.slow
def test_a_printed_path_can_be_opened(store, cli):
    assert Path(os.fsdecode(cli("export", "--format", "npy").stdout_bytes.strip())).is_dir()
