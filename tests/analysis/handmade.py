"""Datasets whose every number is chosen by the test."""

import json

import numpy as np
import xarray as xr

from marl_stats.store.schema import VARIABLES


def dataset(teams, *, scenario="custom", agents=None, sides=None, model="m", folder="", coords=None, **given):
    """`teams` holds each lineup's runs, as "run1" or "model/run1". Other arguments are variables or attributes."""
    variables = {
        name: (VARIABLES[name].dims, np.asarray(given.pop(name), VARIABLES[name].dtype))
        for name in list(given)
        if name in VARIABLES
    }
    data = xr.Dataset(variables)
    episodes, steps = data.sizes["episode"], data.sizes.get("step", 1)
    agents = agents or [f"agent_{seat}" for seat in range(len(teams[0]))]
    names = np.array(
        [
            [run if "/" in run else "random/random" if run == "random" else f"{model}/{run}" for run in team]
            for team in teams
        ]
    )
    models, _, runs = np.moveaxis(np.char.partition(names, "/"), -1, 0)
    weights = np.where(runs == "random", "random", np.char.add(names, folder))
    seated = ("lineup", "agent")
    data = data.assign_coords(
        lineup=["+".join(team) for team in teams],
        episode=np.arange(episodes),
        agent=agents,
        side=("agent", sides or ["team"] * len(agents)),
        mixed=("lineup", [len(set(team)) > 1 for team in teams]),
        source_run=(seated, runs),
        source_model=(seated, models),
        source_checkpoint=(seated, np.full(names.shape, given.pop("stage", "final"))),
        source_weights=(seated, weights),
        **(coords or {}),
    )
    if "length" not in data:
        data["length"] = (("lineup", "episode"), np.full((len(teams), episodes), steps, "float32"))
    checkpoints = [
        {"model": one, "weights": digest, "model_folder": folder, "untrained": False}
        for one, digest in zip(models.flat, weights.flat, strict=True)
    ]
    data.attrs = {
        "marl_stats_format": 1,
        "scenario": scenario,
        "model": model,
        "rules": "mpe2",
        "steps": steps,
        "seed": 1,
        "action_mode": "greedy",
        "env_args": "{}",
        "mix_by": "seat",
        "plan": json.dumps({"sizes": dict(data.sizes)}),
        "checkpoints": json.dumps(checkpoints),
        "similar_runs": "[]",
    } | given
    return data


def with_returns(teams, returns, **options):
    """One-step episodes in which every agent gets `returns` (lineup, episode)."""
    reward = np.repeat(np.asarray(returns)[..., None, None], len(teams[0]), axis=-1)
    return dataset(teams, reward=reward, **options)


def matrix(returns, keep=lambda row, column: True, **options):
    """Two seats, from `returns` (first seat's run, second seat's run, episode)."""
    cells = [(row, column) for row in range(len(returns)) for column in range(len(returns)) if keep(row, column)]
    teams = [(f"run{row + 1}", f"run{column + 1}") for row, column in cells]
    return with_returns(teams, [returns[row][column] for row, column in cells], **options)


def team_rows(summary, metric="return"):
    """The whole team's rows, by group and focal run."""
    rows = summary[(summary.metric == metric) & summary.agent.isna()]
    found = {(row.group, row.focal_run) if row.focal_run else row.group: row for row in rows.itertuples()}
    assert len(found) == len(rows)
    return found


def tournament(payoff, rows, columns=None, keep=lambda row, column: True, noise=0.0, episodes=8, **options):
    """A zero-sum game that pays the side "one" `payoff` (row, column), between runs named as "model/run1"."""
    cells = [cell for cell in np.ndindex(np.shape(payoff)) if keep(*cell)]
    teams = [(rows[row], (columns or rows)[column]) for row, column in cells]
    returns = np.array([[payoff[row][column]] for row, column in cells], float)
    returns = returns + noise * np.random.default_rng(0).normal(size=(len(cells), episodes))
    reward = np.stack([returns, -returns], axis=-1)[:, :, None]
    return dataset(teams, reward=reward, sides=["one", "other"], **options)


def runs_of(**counts):
    return [f"{model}/run{number + 1}" for model, count in counts.items() for number in range(count)]
