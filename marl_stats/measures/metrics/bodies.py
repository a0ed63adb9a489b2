"""Contacts of agents with obstacles, walls and other bodies."""

from collections.abc import Callable

import numpy as np

from marl_stats.measures.kernels import POSITIONS, Chunk, movable_agents, norm
from marl_stats.measures.metric import LOWER, NEITHER, NOT_NEGATIVE, SHARE, Curve, Metric, Recipe

ORDER = 8


def _obstacles_touched(e: Chunk) -> np.ndarray:
    """(step, agent, episode), where obstacles stand still."""
    gaps = norm(e.position_after[:, :, None] - e["obstacle_position"])
    reach = e.world.radii[:, None] + e.world.obstacle_radii
    return np.where(e.played[:, None], (gaps < reach[..., None]).sum(axis=2), np.nan)


def _counts(kind: str) -> tuple[Recipe, ...]:
    """The ways to the number of bodies of this kind that are touched (step, agent, episode)."""
    recorded = Recipe((f"{kind}_contacts",), lambda e: e[f"{kind}_contacts"])
    if kind != "obstacle":
        return (recorded,)
    return recorded, Recipe((*POSITIONS, "obstacle_position"), _obstacles_touched)


def _from_counts(kind: str, reduce: Callable[[Chunk, np.ndarray], np.ndarray]) -> tuple[Recipe, ...]:
    def recipe(counts: Recipe) -> Recipe:
        return Recipe(counts.needs, lambda e: reduce(e, counts.kernel(e)))

    return tuple(map(recipe, _counts(kind)))


def _hits(kind: str, bodies: str) -> Metric:
    *exact, usual = _counts(kind)
    return Metric(
        f"{kind}_hits",
        "pair-steps",
        # A scenario may well pay for touching a landmark or a scripted prey.
        LOWER if kind in ("obstacle", "wall") else NEITHER,
        f"{bodies} that an agent overlaps after a step, summed over the steps.",
        _from_counts(kind, Chunk.total),
        headline_in=None if kind == "obstacle" else (),
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
        curve=Curve("bodies in contact", usual, preferred=tuple(exact)),
    )


METRICS = (
    _hits("obstacle", "In a world with obstacles, those"),
    Metric(
        "any_obstacle_hit",
        "share",
        LOWER,
        "Whether an agent overlaps any obstacle after any step.",
        _from_counts("obstacle", lambda e, counts: e.total(counts) > 0),
        seats=movable_agents,
        bounds=SHARE,
    ),
    _hits("wall", "In an external world, the walls"),
    _hits("landmark", "In an external world, the solid landmarks"),
    _hits("body", "In an external world, the other solid bodies, such as scripted agents,"),
)
