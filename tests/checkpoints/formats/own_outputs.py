"""Compare loaded policies with the actions that a trainer's own forward pass gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import marl_stats
from marl_stats.planning.request import Request
from marl_stats.planning.runs import host_runs
from tests.support import SHARED, reference


def rows_of(trainer):
    """Without the reference folder there is one row, whose test `reference` skips."""
    index = SHARED / "trainers/index.json"
    rows = json.loads(index.read_text()) if index.exists() else [{"trainer": trainer, "variant": "none"}]
    return [row["variant"] for row in rows if row["trainer"] == trainer]


def row_named(trainer, variant):
    rows = json.loads(reference("trainers/index.json").read_text())
    (row,) = (row for row in rows if (row["trainer"], row["variant"]) == (trainer, variant))
    return row | {key: reference("trainers", row[key]) for key in ("path", "file", "outputs")}


def as_stored(choices, width):
    """One-hot, with a move and a symbol taken apart where a choice packs both."""
    if width in (9, 15) and choices.max() >= width:
        return np.concatenate([np.eye(5)[choices % 5], np.eye(width - 5)[choices // 5]], -1)
    return np.eye(width)[choices]


def assert_recorded_actions(policies, row):
    recorded = np.load(row["outputs"])
    assert [policy.seat for policy in policies] == row["agents"]
    for seat, policy in enumerate(policies):
        ours, theirs = policy(recorded[f"observation_{seat}"]), recorded[f"action_{seat}"]
        np.testing.assert_allclose(ours, theirs if theirs.ndim == 3 else as_stored(theirs, ours.shape[-1]), atol=2e-5)


def copy_of(path, name="copy"):
    """A writable copy in the test's own folder, to damage."""
    return Path(shutil.copytree(path, Path(name, path.name), copy_function=shutil.copyfile)).absolute()


def refusal_of(path, **options):
    with pytest.raises(marl_stats.MarlStatsError) as caught:
        marl_stats.load(path, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def collected(**options):
    usual = {"episodes": 4, "out": "store.zarr", "overwrite": True, "check_rules": False}
    return marl_stats.open(marl_stats.collect(**usual | options)).load()


def runs_found(model=None, **where):
    """Each run as model/name, from `checkpoint` or `models`."""
    return [f"{run.model}/{run.name}" for run in host_runs(Request(model=(model,) if model else (), **where))]


def sampled(policy, observation, rows=4000):
    """Many draws of the action for one observation."""
    generator = torch.Generator().manual_seed(0)

    def noise(purpose, width):
        return torch.rand(rows, width, generator=generator, dtype=torch.float64)

    seen = torch.as_tensor(observation).float().expand(rows, -1)
    return policy.policy.sampled(policy.policy.decide(seen, None, noise), noise)
