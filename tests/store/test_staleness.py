import json
import os
from pathlib import Path

import pytest
import xarray as xr

import marl_stats
from marl_stats.errors import MarlStatsWarning
from tests.support import LISTENER, save_runs

SMALL = ("--episodes", 2, "--steps", 2, "--no-check-rules")


def test_a_checkpoint_that_was_replaced_is_named(cli, refused):
    save_runs(LISTENER, [1, 2])
    cli("collect", *SMALL, "--out", "s.zarr")
    assert "has changed" not in cli("summarize", "s.zarr").stderr
    save_runs(LISTENER, [2], seed=7)
    for command in ("summarize", "inspect", "verify"):
        assert "The checkpoint of maddpg/run2 has changed since s.zarr" in cli(command, "s.zarr").stderr
    assert "(other checkpoints: maddpg/run2 has changed)" in refused("collect", *SMALL, "--out", "s.zarr")
    Path("models").rename("elsewhere")
    assert "has changed" not in cli("summarize", "s.zarr").stderr


def test_older_exports_beside_a_replaced_store_are_remarked(cli):
    save_runs("simple")
    first = cli("collect", *SMALL, "--out", "s.zarr", "--save-stats", "--save-gifs")
    assert "older" not in first.stderr
    said = cli("collect", *SMALL, "--out", "s.zarr", "--overwrite", "--seed", 5).stderr
    assert "s_gifs still holds 2 older files" in said
    assert "s_stats still holds 5 older files" in said
    said = cli("collect", *SMALL, "--out", "s.zarr", "--overwrite", "--save-stats", "--save-gifs", "--gif-episodes", 1)
    assert "s_gifs still holds 2 older files" in said.stderr
    assert "s_stats still" not in said.stderr


def test_labels_are_also_an_attribute():
    save_runs(LISTENER, [1, 2])
    data = xr.open_zarr(marl_stats.collect(mixed=True, episodes=2, check_rules=False))
    labels = json.loads(data.attrs["labels"])
    assert labels["lineup"] == ["run1", "run2", "run1+run2", "run2+run1"]
    assert {"agent", "source_run", "feature_name"} < labels.keys()
    assert all(data[name].values.tolist() == texts for name, texts in labels.items())


def test_a_folder_that_may_not_be_read_is_left_out_with_a_warning(monkeypatch):
    save_runs("simple")
    marl_stats.collect(episodes=2, check_rules=False)
    private = Path("outputs/private")
    private.mkdir(mode=0)
    # The superuser may read everything.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != private and access(path, mode))
    with pytest.warns(MarlStatsWarning, match="no permission to read outputs/private"):
        assert len(marl_stats.summarize())


def test_a_link_to_a_store_that_is_gone_is_left_out_with_a_warning():
    save_runs("simple")
    marl_stats.collect(episodes=2, check_rules=False)
    Path("outputs/link.zarr").symlink_to("unmounted/study.zarr")
    with pytest.warns(MarlStatsWarning, match="link.zarr is a link to nothing"):
        assert len(marl_stats.summarize())
