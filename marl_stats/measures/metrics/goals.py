"""Metrics of the scenarios in which an agent has a landmark to reach."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from marl_stats.measures.kernels import POSITIONS, Chunk, WorldFacts, below, movable_agents, norm
from marl_stats.measures.metric import HIGHER, LOWER, NOT_NEGATIVE, SHARE, Curve, Elsewhere, Metric, Recipe

ORDER = 2
_NAVIGATION = ("simple", "simple_speaker_listener", "simple_reference", "simple_push")
_ADVERSARY = ("simple_adversary",)
_END, _PATH = ("final_position", "goal_position"), (*POSITIONS, "goal_position")


def _distances(e: Chunk) -> np.ndarray:
    """(step, agent, episode): to the goal, after each step."""
    return norm(e.position_after - e["goal_position"])


def _from_final_distance(kernel: Callable[[Chunk, np.ndarray], np.ndarray]) -> tuple[Recipe, ...]:
    """Recipes for a function of the final distances (agent, episode)."""
    return (
        Recipe(("final_goal_distance",), lambda e: kernel(e, e["final_goal_distance"])),
        Recipe(_END, lambda e: kernel(e, norm(e["final_position"] - e["goal_position"]))),
        Recipe(("squared_goal_distance",), lambda e: kernel(e, np.sqrt(e.last(e["squared_goal_distance"])))),
    )


def _good_reached(e: Chunk, distance: np.ndarray) -> np.ndarray:
    return below(distance[e.world.good].min(axis=0), e.world.reach_radius)


def _adversary_reached(e: Chunk, distance: np.ndarray) -> np.ndarray:
    return below(distance[e.world.adversaries].min(axis=0), e.world.reach_radius)


def _curve(label: str, shown: Callable[[Chunk, np.ndarray], np.ndarray]) -> Curve:
    recorded = Recipe(("goal_distance",), lambda e: shown(e, e["goal_distance"]))
    return Curve(label, Recipe(_PATH, lambda e: shown(e, _distances(e))), preferred=(recorded,))


def _is_a_contest(world: WorldFacts) -> bool:
    return world.has_goals and all(world.movable) and any(world.good) and any(world.adversaries)


_DISTANCE = _curve("distance to the goal", lambda e, distance: distance)
_GOALS = Elsewhere("goals", lambda world: world.has_goals)
_MAINLY_GOALS = replace(_GOALS, is_headline=True)
_of_movers = partial(
    Metric, scenarios=(*_NAVIGATION, *_ADVERSARY), elsewhere=_GOALS, seats=movable_agents, bounds=NOT_NEGATIVE
)
_of_adversary = partial(
    Metric,
    scenarios=_ADVERSARY,
    elsewhere=Elsewhere("goals and adversaries", _is_a_contest),
    headline_in=_ADVERSARY,
    side="good",
    bounds=SHARE,
)
METRICS = (
    _of_movers(
        "final_distance",
        "distance",
        LOWER,
        "The Euclidean distance from an agent to its goal after the last step.",
        _from_final_distance(lambda e, distance: distance),
        headline_in=_NAVIGATION,
        elsewhere=_MAINLY_GOALS,
        curve=_DISTANCE,
    ),
    _of_movers(
        "mean_distance",
        "distance",
        LOWER,
        "The distance from an agent to its goal after each step, averaged over the steps.",
        (
            Recipe(("goal_distance",), lambda e: e.mean(e["goal_distance"])),
            Recipe(("squared_goal_distance",), lambda e: e.mean(np.sqrt(e["squared_goal_distance"]))),
            Recipe(_PATH, lambda e: e.mean(_distances(e))),
        ),
        curve=_DISTANCE,
    ),
    _of_movers(
        "reached",
        "share",
        HIGHER,
        "Whether the final distance is under the radius (0.1 unless --radius is given).",
        _from_final_distance(lambda e, distance: below(distance, e.world.reach_radius)),
        scenarios=_NAVIGATION,
        headline_in=_NAVIGATION,
        bounds=SHARE,
        elsewhere=_MAINLY_GOALS,
        curve=_curve("share at the goal", lambda e, distance: below(distance, e.world.reach_radius)),
    ),
    _of_adversary(
        "good_reached",
        "share",
        HIGHER,
        "Whether any good agent ends within the radius of the goal.",
        _from_final_distance(_good_reached),
    ),
    _of_adversary(
        "adversary_reached",
        "share",
        LOWER,
        "Whether any adversary ends within the radius of the goal.",
        _from_final_distance(_adversary_reached),
    ),
    _of_adversary(
        "deception",
        "share",
        HIGHER,
        "good_reached minus adversary_reached.",
        _from_final_distance(lambda e, distance: _good_reached(e, distance) - _adversary_reached(e, distance)),
        bounds=(-1, 1),
    ),
    _of_adversary(
        "good_final_distance",
        "distance",
        LOWER,
        "The final distance to the goal of the good agent that is nearest to it.",
        _from_final_distance(lambda e, distance: distance[e.world.good].min(axis=0)),
        headline_in=(),
        bounds=NOT_NEGATIVE,
    ),
)
