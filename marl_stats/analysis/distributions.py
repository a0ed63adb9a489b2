"""Where agents go, what they do, and how a metric unfolds: sums over episodes, for figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.groups import group_of
from marl_stats.analysis.study import Study
from marl_stats.errors import Unavailable
from marl_stats.measures.chunks import Tally, tallies
from marl_stats.measures.metric import Chunk, Recipe, below, norm
from marl_stats.measures.metrics import metric_named
from marl_stats.measures.metrics.contacts import pairs_in_contact
from marl_stats.measures.metrics.coverage import nearest_agent
from marl_stats.measures.table import Column, subjects

ARENA = 1.5
_BINS = 30
_POSITIONS = ("position", "final_position")


def _to_goal(kernel: Callable[[Chunk, np.ndarray], np.ndarray]) -> Recipe:
    return Recipe((*_POSITIONS, "goal_position"), lambda e: kernel(e, norm(e.position_after - e["goal_position"])))


def _to_landmarks(kernel: Callable[[Chunk, np.ndarray], np.ndarray]) -> Recipe:
    needs = (*_POSITIONS, "landmark_position")
    return Recipe(needs, lambda e: kernel(e, nearest_agent(e.position_after, e["landmark_position"])).sum(axis=1))


_DISTANCE = "distance to the goal", _to_goal(lambda e, distance: distance)
_LANDMARK_DISTANCE = "landmarks' distance to agents", _to_landmarks(lambda e, distance: distance)
_CONTACTS = "pairs in contact", Recipe(_POSITIONS, pairs_in_contact)

# What a metric is made of, step by step: its name on an axis, and a kernel that keeps the step.
BY_STEP = {
    "return": ("return so far", Recipe(("reward",), lambda e: np.nancumsum(e["reward"], axis=0))),
    "mean_reward": ("reward", Recipe(("reward",), lambda e: e["reward"])),
    "path_length": (
        "distance so far",
        Recipe(_POSITIONS, lambda e: norm(e.position_after - e["position"]).cumsum(axis=0)),
    ),
    "final_distance": _DISTANCE,
    "mean_distance": _DISTANCE,
    "reached": ("share at the goal", _to_goal(lambda e, distance: below(distance, e.world.reach_radius))),
    "final_landmark_distance": _LANDMARK_DISTANCE,
    "mean_landmark_distance": _LANDMARK_DISTANCE,
    "final_occupied": ("landmarks occupied", _to_landmarks(lambda e, distance: below(distance, e.world.reach_radius))),
    "collision_steps": _CONTACTS,
    "touch_steps": _CONTACTS,
}


def require(study: Study, cohort: Cohort, what: str, *needs: str) -> xr.Dataset:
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
    """(group, agent, y, x): the share of steps spent in each cell, relative to the goal where there is one."""
    dataset = require(study, cohort, "occupancy", "position")
    world = study.facts(cohort)
    seats = np.flatnonzero(world.movable)
    if not len(seats):
        raise Unavailable(f"No agent can move in {cohort.conditions.scenario}, so there is no occupancy to show.")
    from_goal = "goal_position" in dataset
    edges = np.linspace(-ARENA, ARENA, _BINS + 1)

    def tally(e: Chunk) -> dict[Any, np.ndarray]:
        place = (e["position"] - (e["goal_position"] if from_goal else 0))[:, seats]
        cells = [
            np.histogram2d(own[:, 1].ravel(), own[:, 0].ravel(), _BINS, [edges[[0, -1]]] * 2)[0]
            for own in place.swapaxes(0, 1)
        ]
        return {"cells": np.array(cells), "steps": (~np.isnan(place[:, :, 0])).sum(axis=(0, 2))[:, None, None]}

    groups = _by_group(study, cohort, ("position", *["goal_position"] * from_goal), tally)
    centres = (edges[1:] + edges[:-1]) / 2
    return xr.DataArray(
        [np.mean([one["cells"] / one["steps"] for one in lineups], axis=0) for lineups in groups.values()],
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
    return xr.DataArray(
        [np.mean([_ratio(one) for one in lineups], axis=0) for lineups in groups.values()],
        dims=("group", "agent", "control"),
        coords={"group": list(groups), "agent": list(cohort.agents), "control_name": dataset["control_name"].variable},
    )


def over_steps(study: Study, cohort: Cohort, name: str) -> dict[Column, dict[str, np.ndarray]]:
    """For each column and group, (lineup, step): the mean over the episodes that were still running."""
    metric, scenario = metric_named(name), cohort.conditions.scenario
    if metric.name not in BY_STEP or not metric.applies_to(scenario):
        there = [name for name in BY_STEP if metric_named(name).applies_to(scenario)]
        raise Unavailable(f"{metric.name} has no value at each step of {scenario}. Choose from: {', '.join(there)}.")
    _, recipe = BY_STEP[metric.name]
    require(study, cohort, f"{metric.name} over steps", *recipe.needs)
    columns = subjects(metric, study.facts(cohort))

    def tally(e: Chunk) -> dict[Any, np.ndarray]:
        values = recipe.kernel(e)
        table = np.stack([values if seats is None else values[:, seats].mean(axis=1) for seats in columns.values()])
        # An episode that has ended keeps its return, or the curve would show only the survivors'.
        known = (e.played | (metric.name == "return")) & ~np.isnan(table)
        sums = np.where(known, table, 0).sum(axis=-1, dtype=float)
        return {"sum": sums, "steps": known.sum(axis=-1), "running": e.played.sum(axis=-1)}

    groups = _by_group(study, cohort, recipe.needs, tally)
    longest = max(np.count_nonzero(one["running"]) for lineups in groups.values() for one in lineups)
    return {
        column: {
            group: np.array([_ratio(one)[place, :longest] for one in lineups]) for group, lineups in groups.items()
        }
        for place, column in enumerate(columns)
    }


def _ratio(counts: dict[Any, np.ndarray]) -> np.ndarray:
    return counts["sum"] / np.where(counts["steps"] > 0, counts["steps"], np.nan)
