"""What was released keeps working. The files that these tests read may be added to, and never changed."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import marl_stats
from marl_stats.cli import main
from marl_stats.interchange.text import records
from marl_stats.measures.metric import METRICS
from pipelines.refresh_docs import plain_signature
from tests.support import ROOT, files_under

DATA = ROOT / "tests/data"


def public_api():
    def parameters(member):
        if isinstance(member, type) and issubclass(member, Exception):
            return []
        return [f"{one.kind.description} {one}" for one in plain_signature(member).parameters.values()]

    flags = {
        name: sorted(flag for one in command.params for flag in (*one.opts, *one.secondary_opts))
        for name, command in main.commands.items()
    }
    return {f"marl_stats.{name}": parameters(getattr(marl_stats, name)) for name in marl_stats.__all__} | {
        f"marl-stats {name}": own for name, own in flags.items()
    }


def test_the_public_signatures_and_flags_are_the_pinned_ones():
    assert public_api() == json.loads((DATA / "public_api.json").read_text())


@pytest.mark.parametrize("name", ["multi_agent", "single_agent"])
def test_a_store_of_format_1_opens_whole_and_summarizes_alike(name):
    shutil.unpack_archive(DATA / "format_1" / f"{name}.zip", "old.zarr")
    expected = json.loads((DATA / "format_1" / f"{name}.json").read_text())
    data = marl_stats.open("old.zarr").load()
    xr.testing.assert_identical(data, xr.open_zarr("old.zarr"))
    assert {key: float(np.nansum(np.abs(values.values), dtype=float)) for key, values in data.items()} == pytest.approx(
        expected["sums"]
    )
    rows = {(row["metric"], row["agent"], row["group"]): row for row in records(marl_stats.summarize("old.zarr"))}
    for metric, agent, group, estimate, low, high in expected["summary"]:
        row = rows[metric, agent, group]
        assert row["estimate"] == pytest.approx(estimate, abs=1e-6)
        ends = [row["low"], row["high"]]
        if row["start_share"] is not None:
            # The pinned intervals gave all of their variance the runs' degrees of freedom.
            resampled = row["runs"] - (row["interval_over"] == "partners")
            reach = row["standard_error"] * stats.t.ppf(0.975, resampled - 1)
            bounds = METRICS[metric].bounds
            bounds = (bounds[0] - bounds[1], bounds[1] - bounds[0]) if group == "gap" else bounds
            ends = np.clip([estimate - reach, estimate + reach], *bounds).tolist()
        assert ends == pytest.approx([low, high], abs=1e-6)


def test_a_finished_store_of_format_1_is_still_up_to_date(cli):
    shutil.unpack_archive(DATA / "format_1/examples.zip", "old.zarr")
    before = files_under("old.zarr")
    assert (
        "is up to date"
        in cli("collect", "--run", 3, "--mixed", "--episodes", 2, "--steps", 3, "--out", "old.zarr").stderr
    )
    assert files_under("old.zarr") == before


def test_stores_of_format_2_open_whole_and_give_the_same_changes():
    shutil.unpack_archive(DATA / "format_2/pinned_and_disturbed.zip", "old")
    expected = json.loads((DATA / "format_2/pinned_and_disturbed.json").read_text())
    levels = marl_stats.open("old/pinned.zarr", "drop-messages")
    sums = {key: float(np.nansum(np.abs(values.values), dtype=float)) for key, values in levels.items()}
    assert sums == pytest.approx(expected["sums"])
    rows = records(marl_stats.robustness("old/pinned.zarr"))
    assert [[row[key] for key in ("intervention", "level", "start")] for row in rows] == expected["conditions"]
    assert [row["estimate"] for row in rows] == pytest.approx(expected["changes"])
