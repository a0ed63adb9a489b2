"""The folders that real trainers wrote, and what they recorded of their own play."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import torch
from torch import nn

import marl_stats
from marl_stats.planning.request import Request
from marl_stats.planning.runs import host_runs
from tests.support import reference

QUICK = {"episodes": 4, "workers": 1, "check_rules": False}


def rows_of(trainer):
    index = json.loads(reference("trainers/index.json").read_text())
    return {row["variant"]: row for row in index if row["trainer"] == trainer}


def copy_of(trainer, variant, to="copy"):
    """In the test's own folder, where it can be changed."""
    return Path(shutil.copytree(reference("trainers", trainer, variant), to, copy_function=shutil.copyfile)).absolute()


def one(folder, pattern):
    (path,) = Path(folder).rglob(pattern)
    return path


def edit(file, changes):
    """Set dotted keys of a JSON file."""
    whole = json.loads(file.read_text())
    for key, value in changes.items():
        *tables, last = key.split(".")
        table = whole
        for name in tables:
            table = table[name]
        table[last] = value
    file.write_text(json.dumps(whole))


def runs_at(path, option="checkpoint"):
    request = Request(checkpoint=(Path(path),)) if option == "checkpoint" else Request(models=Path(path))
    return host_runs(request)


def names_at(path):
    return sorted((run.model, run.name) for run in runs_at(path))


def assert_found_at_every_level(top, file, model, name):
    for path in (file, *(folder for folder in file.parents if folder.is_relative_to(top))):
        for option in ("checkpoint", "models") if path.is_dir() else ("checkpoint",):
            (run,) = runs_at(path, option)
            assert (run.model, run.name) == (model, name), (option, path)
            assert file in run.files[run.stage].files


def assert_recorded_actions(row, policies, key="action"):
    """Every seat that has a policy, on the trainer's own observations. Returns how many those are."""
    recorded = np.load(reference("trainers", row["outputs"]))
    seated = [(seat, policy) for seat, policy in enumerate(policies) if policy]
    for seat, policy in seated:
        ours, theirs = policy(recorded[f"observation_{seat}"]), recorded[f"{key}_{seat}"]
        if row["actions"] == "discrete":
            if row["scenario"] == "simple_reference":
                move, symbol = np.moveaxis(theirs, -1, 0) if theirs.ndim == 3 else (theirs % 5, theirs // 5)
                theirs = np.concatenate([np.eye(5)[move], np.eye(10)[symbol]], -1)
            else:
                theirs = np.eye(ours.shape[-1])[theirs]
        np.testing.assert_allclose(ours, theirs, atol=2e-5, err_msg=f"{row['variant']}, seat {seat}")
        assert (policy.scenario, policy.rules) == (row["scenario"], row["rules"])
    return len(seated)


def assert_recipe_gives_reported_return(row, policies):
    """Follow the line on the trainer's own logs, with the rewards of the recorded episodes."""
    line = next(filter(None, policies)).source.checkpoint.own_logs
    steps = int(found[1]) if (found := re.search(r"steps=([0-9]+)", line)) else None
    returns = np.load(reference("trainers", row["outputs"]))["reward"][:, :steps].sum(1).mean(0)
    own = returns[[bool(policy) for policy in policies]]
    by_metric = {"return": own.mean(), "team_return": own.sum(), "total_return": returns.sum()}
    metric = re.search(r"[`'](\w*return)['`]", line)[1]
    np.testing.assert_allclose(by_metric[metric], row["reported_return"], atol=1e-3, err_msg=row["variant"])


def assert_true_scores(cli, owner):
    rows = [row for row in json.loads(reference("public/expected.json").read_text()) if owner in row["checkpoint"]]
    assert rows
    for row in rows:
        store = cli("collect", "--checkpoint", reference("public", row["checkpoint"]), *row["args"]).stdout.strip()
        assert_agrees(store, row["mean_return"], row["standard_error"])


def assert_agrees(store, means, errors):
    returns = marl_stats.open(store).reward.sum("step").squeeze("lineup").compute()
    own_errors = returns.std("episode").values / np.sqrt(returns.sizes["episode"])
    assert (abs(returns.mean("episode").values - means) < 4 * np.hypot(own_errors, errors)).all()


def holding(**modules):
    """A module that only gives these their names in a state dict."""
    return nn.ModuleDict(modules)


def stirred(module, seed=0):
    """With weights, gains and offsets that all matter."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for tensor in module.parameters():
            tensor.add_(0.4 * torch.randn(tensor.shape, generator=generator))
    return module.requires_grad_(False)


def observations(width):
    return torch.randn(6, 8, width, generator=torch.Generator().manual_seed(width))


def assert_same_choices(policy, seen, logits):
    assert len(logits.argmax(-1).unique()) > 1
    assert torch.equal(policy(seen).argmax(-1), logits.argmax(-1))
