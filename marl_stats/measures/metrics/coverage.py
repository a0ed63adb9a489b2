"""How well agents cover the landmarks in simple_spread."""

from functools import partial

import numpy as np

from marl_stats.measures.kernels import Chunk, WorldFacts, below, norm
from marl_stats.measures.metric import HIGHER, LOWER, NOT_NEGATIVE, SHARE, Curve, Elsewhere, Metric, Recipe

ORDER = 3
_SPREAD = ("simple_spread",)
_FINAL = ("final_position", "landmark_position")
_PATH = ("position", *_FINAL)


def _nearest_agent(position: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(..., landmark, episode), from positions (..., agent, xy, episode)."""
    return norm(position[..., None, :, :] - landmarks).min(axis=-3)


def _finally_nearest(e: Chunk) -> np.ndarray:
    return _nearest_agent(e["final_position"], e["landmark_position"])


def _nearest(e: Chunk) -> np.ndarray:
    return _nearest_agent(e.position_after, e["landmark_position"])


def _can_be_covered(world: WorldFacts) -> bool:
    return world.plain_landmarks and all(world.movable) and not (world.has_goals or any(world.adversaries))


_DISTANCE = Curve("landmarks' distance to agents", Recipe(_PATH, lambda e: _nearest(e).sum(axis=1)))
_COVERING = Elsewhere("fixed landmarks of one kind, agents that all move, and no goals or adversaries", _can_be_covered)
_of_spread = partial(Metric, scenarios=_SPREAD, elsewhere=_COVERING, bounds=NOT_NEGATIVE)
METRICS = (
    _of_spread(
        "final_landmark_distance",
        "distance",
        LOWER,
        "The distance from each landmark to its nearest agent after the last step, summed over landmarks.",
        (
            Recipe(_FINAL, lambda e: _finally_nearest(e).sum(axis=0)),
            Recipe(("min_dists",), lambda e: e.last(e["min_dists"])),
        ),
        headline_in=_SPREAD,
        curve=_DISTANCE,
    ),
    _of_spread(
        "mean_landmark_distance",
        "distance",
        LOWER,
        "The same sum after each step (the benchmark's min_dists), averaged over the steps.",
        (
            Recipe(("min_dists",), lambda e: e.mean(e["min_dists"])),
            Recipe(_PATH, lambda e: e.mean(_nearest(e).sum(axis=1))),
        ),
        curve=_DISTANCE,
    ),
    _of_spread(
        "final_occupied",
        "landmarks",
        HIGHER,
        "Landmarks with an agent within the radius after the last step.",
        (Recipe(_FINAL, lambda e: below(_finally_nearest(e), e.world.reach_radius).sum(axis=0)),),
        headline_in=_SPREAD,
        curve=Curve(
            "landmarks occupied", Recipe(_PATH, lambda e: below(_nearest(e), e.world.reach_radius).sum(axis=1))
        ),
    ),
    _of_spread(
        "all_occupied",
        "share",
        HIGHER,
        "Whether every landmark has an agent within the radius after the last step.",
        (Recipe(_FINAL, lambda e: below(_finally_nearest(e).max(axis=0), e.world.reach_radius)),),
        bounds=SHARE,
    ),
)
