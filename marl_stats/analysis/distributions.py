"""Where agents go, what they do, and how a metric unfolds: sums over episodes, for figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.groups import group_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.tallies import Tally, tallies
from marl_stats.defaults import SOFT_MODES
from marl_stats.errors import Unavailable
from marl_stats.measures.choosing import why_not
from marl_stats.measures.kernels import Chunk
from marl_stats.measures.metric import METRICS, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column, attributes_of, columns_of
from marl_stats.stats.series import Series

ARENA = 1.5
_BINS = 30


def require(study: Study, cohort: Cohort, what: str, *needs: str) -> xr.Dataset:
    """One of the cohort's datasets that has these variables. `what` names their use, for the error."""
    if (dataset := study.dataset(cohort, *needs)) is None:
        conditions = cohort.conditions
        raise Unavailable(
            f"{conditions.scenario} {conditions.model} has no store with {', '.join(needs)}, which {what} needs."
        )
    return dataset


def _by_group(
    study: Study, cohort: Cohort, needs: tuple[str, ...], tally: Tally
) -> dict[str, list[dict[Any, np.ndarray]]]:
    counted = tallies(study.datasets, cohort.included, study.facts(cohort), needs, tally)
    groups: dict[str, list[dict[Any, np.ndarray]]] = {}
    for lineup, counts in zip(cohort.included, counted, strict=True):
        if counts:
            groups.setdefault(group_of(lineup.seating), []).append(counts)
    return groups


def occupancy(study: Study, cohort: Cohort) -> xr.DataArray:
    """(group, agent, y, x): the share of steps spent in each cell, relative to the goal where each has one."""
    dataset = require(study, cohort, "occupancy", "position")
    world = study.facts(cohort)
    seats = np.flatnonzero(world.movable)
    if not len(seats):
        raise Unavailable(f"No agent can move in {cohort.conditions.scenario}, so there is no occupancy to show.")
    from_goal = "goal_position" in dataset and bool(dataset["goal_position"][0, 0, seats].notnull().all())
    edges = np.linspace(-ARENA, ARENA, _BINS + 1)

    def tally(e: Chunk) -> dict[Any, np.ndarray]:
        place = (e["position"] - (e["goal_position"] if from_goal else 0))[:, seats]
        cells = [
            np.histogram2d(own[:, 1].ravel(), own[:, 0].ravel(), _BINS, [edges[[0, -1]]] * 2)[0]
            for own in place.swapaxes(0, 1)
        ]
        return {"cells": np.array(cells), "steps": (~np.isnan(place[:, :, 0])).sum(axis=(0, 2))[:, None, None]}

    groups = _by_group(study, cohort, ("position", "goal_position") if from_goal else ("position",), tally)
    centres = (edges[1:] + edges[:-1]) / 2
    return xr.DataArray(
        [np.mean([one["cells"] / one["steps"].clip(min=1) for one in lineups], axis=0) for lineups in groups.values()],
        coords={"group": list(groups), "agent": [world.agents[seat] for seat in seats], "y": centres, "x": centres},
        attrs={"from_goal": from_goal},
    )


def action_means(study: Study, cohort: Cohort) -> xr.DataArray:
    """(group, agent, control): how often each discrete action is taken, or a continuous control's mean."""
    dataset = require(study, cohort, "the plot of actions", "action")

    def tally(e: Chunk) -> dict[Any, np.ndarray]:
        action = e["action"]
        return {"sum": np.nansum(action, axis=(0, -1), dtype=float), "steps": (~np.isnan(action)).sum(axis=(0, -1))}

    groups = _by_group(study, cohort, ("action",), tally)
    is_gaussian = study.dataset(cohort, "action_std") is not None
    is_continuous = is_gaussian or cohort.conditions.action_mode in ("continuous", *SOFT_MODES)
    return xr.DataArray(
        [np.mean([_ratio(one) for one in lineups], axis=0) for lineups in groups.values()],
        dims=("group", "agent", "control"),
        coords={"group": list(groups), "agent": list(cohort.agents), "control_name": dataset["control_name"].variable},
        attrs={"quantity": "mean control" if is_continuous else "share of steps"},
    )


def over_steps(study: Study, cohort: Cohort, name: MetricLike) -> tuple[str, dict[Column, dict[str, np.ndarray]]]:
    """The curve's label, and for each column and group its mean over episodes (lineup, step)."""
    metric, scenario = metric_named(name), cohort.conditions.scenario
    if not (metric.curve and metric.applies_to(scenario, study.facts(cohort))):
        datasets = study.only([cohort]).used
        there = [one.name for one in METRICS.values() if one.curve and not all(why_not(one, data) for data in datasets)]
        raise Unavailable(f"{metric.name} has no value at each step of {scenario}. Choose from: {', '.join(there)}.")
    stored = (one for one in metric.curve.preferred if study.dataset(cohort, *one.needs) is not None)
    recipe, persists = next(stored, metric.curve.recipe), metric.curve.persists
    require(study, cohort, f"{metric.name} over steps", *recipe.needs)
    columns = columns_of(metric.name, attributes_of(metric, scenario, study.facts(cohort)), cohort.agents, cohort.sides)

    def tally(e: Chunk) -> dict[Any, np.ndarray]:
        values = recipe.kernel(e)
        table = np.stack([values if one.seats is None else _team_mean(values, one.seats) for one in columns])
        known = (e.played | persists) & ~np.isnan(table)
        sums = np.where(known, table, 0).sum(axis=-1, dtype=float)
        return {"sum": sums, "steps": known.sum(axis=-1), "running": e.played.sum(axis=-1)}

    groups = _by_group(study, cohort, recipe.needs, tally)
    longest = max(np.count_nonzero(one["running"]) for lineups in groups.values() for one in lineups)
    means = {group: np.array([_ratio(one)[:, :longest] for one in lineups]) for group, lineups in groups.items()}
    curves = {column: {group: means[group][:, place] for group in means} for place, column in enumerate(columns)}
    return metric.curve.label, curves


def mean_curve(curves: np.ndarray) -> np.ndarray:
    """The mean of lineups' curves (lineup, step), over those that are still playing at each step."""
    return _ratio({"sum": np.nansum(curves, axis=0), "steps": (~np.isnan(curves)).sum(axis=0)})


def quantiles(cohort: Cohort, series: Sequence[Series | None], shares: np.ndarray) -> dict[str, np.ndarray]:
    """For each group, the values at or below which these shares of its episodes lie. All lineups weigh alike."""
    groups: dict[str, list[np.ndarray]] = {}
    for lineup, own in zip(cohort.lineups, series, strict=True):
        if own:
            groups.setdefault(group_of(lineup.seating), []).append(own.values)
    found = {}
    for group, lineups in groups.items():
        weights = np.concatenate([np.full(len(values), 1 / len(values)) for values in lineups])
        found[group] = np.quantile(np.concatenate(lineups), shares, weights=weights, method="inverted_cdf")
    return found


def _team_mean(values: np.ndarray, seats: Sequence[int]) -> np.ndarray:
    """As in the episode table, an agent without a value does not count."""
    own = values[:, list(seats)]
    return _ratio({"sum": np.nansum(own, axis=1), "steps": (~np.isnan(own)).sum(axis=1)})


def _ratio(counts: dict[Any, np.ndarray]) -> np.ndarray:
    return counts["sum"] / np.where(counts["steps"] > 0, counts["steps"], np.nan)
