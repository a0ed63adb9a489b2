"""Metrics of the scenarios in which an agent has a landmark to reach."""

from collections.abc import Callable

import numpy as np

from marl_stats.measures.metric import (
    NOT_NEGATIVE,
    SHARE,
    Chunk,
    Metric,
    Recipe,
    below,
    movable_agents,
    norm,
)

_NAVIGATION = ("simple", "simple_speaker_listener", "simple_reference", "simple_push")
_ADVERSARY = ("simple_adversary",)


def _from_final_distance(kernel: Callable[[Chunk, np.ndarray], np.ndarray]) -> tuple[Recipe, ...]:
    """Recipes for a function of the final distances (agent, episode)."""
    return (
        Recipe(
            ("final_position", "goal_position"),
            lambda e: kernel(e, norm(e["final_position"] - e["goal_position"])),
        ),
        Recipe(("squared_goal_distance",), lambda e: kernel(e, np.sqrt(e.last(e["squared_goal_distance"])))),
    )


def _good_reached(e: Chunk, distance: np.ndarray) -> np.ndarray:
    return below(distance[e.world.good].min(axis=0), e.world.reach_radius)


def _adversary_reached(e: Chunk, distance: np.ndarray) -> np.ndarray:
    return below(distance[e.world.adversaries].min(axis=0), e.world.reach_radius)


METRICS = (
    Metric(
        "final_distance",
        "distance",
        "lower",
        "The Euclidean distance from an agent to its goal after the last step.",
        _from_final_distance(lambda e, distance: distance),
        scenarios=(*_NAVIGATION, *_ADVERSARY),
        headline_in=_NAVIGATION,
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "mean_distance",
        "distance",
        "lower",
        "The distance from an agent to its goal after each step, averaged over the steps.",
        (
            Recipe(("squared_goal_distance",), lambda e: e.mean(np.sqrt(e["squared_goal_distance"]))),
            Recipe(
                ("position", "final_position", "goal_position"),
                lambda e: e.mean(norm(e.position_after - e["goal_position"])),
            ),
        ),
        scenarios=(*_NAVIGATION, *_ADVERSARY),
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "reached",
        "share",
        "higher",
        "Whether the final distance is under the radius (0.1 unless --radius is given).",
        _from_final_distance(lambda e, distance: below(distance, e.world.reach_radius)),
        scenarios=_NAVIGATION,
        headline_in=_NAVIGATION,
        seats=movable_agents,
        bounds=SHARE,
    ),
    Metric(
        "good_reached",
        "share",
        "higher for the good side",
        "Whether any good agent ends within the radius of the goal.",
        _from_final_distance(_good_reached),
        scenarios=_ADVERSARY,
        headline_in=_ADVERSARY,
        bounds=SHARE,
    ),
    Metric(
        "adversary_reached",
        "share",
        "lower for the good side",
        "Whether any adversary ends within the radius of the goal.",
        _from_final_distance(_adversary_reached),
        scenarios=_ADVERSARY,
        headline_in=_ADVERSARY,
        bounds=SHARE,
    ),
    Metric(
        "deception",
        "share",
        "higher for the good side",
        "good_reached minus adversary_reached.",
        _from_final_distance(lambda e, distance: _good_reached(e, distance) - _adversary_reached(e, distance)),
        scenarios=_ADVERSARY,
        headline_in=_ADVERSARY,
        bounds=(-1, 1),
    ),
    Metric(
        "good_final_distance",
        "distance",
        "lower for the good side",
        "The final distance to the goal of the good agent that is nearest to it.",
        _from_final_distance(lambda e, distance: distance[e.world.good].min(axis=0)),
        scenarios=_ADVERSARY,
        bounds=NOT_NEGATIVE,
    ),
)
