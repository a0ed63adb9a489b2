"""How well agents cover the landmarks in simple_spread."""

import numpy as np

from marl_stats.measures.metric import NOT_NEGATIVE, SHARE, Chunk, Metric, Recipe, below, norm

_SPREAD = ("simple_spread",)
_FINAL = ("final_position", "landmark_position")


def nearest_agent(position: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(..., landmark, episode), from positions (..., agent, xy, episode)."""
    return norm(position[..., None, :, :] - landmarks).min(axis=-3)


def _finally_nearest(e: Chunk) -> np.ndarray:
    return nearest_agent(e["final_position"], e["landmark_position"])


METRICS = (
    Metric(
        "final_landmark_distance",
        "distance",
        "lower",
        "The distance from each landmark to its nearest agent after the last step, summed over landmarks.",
        (
            Recipe(_FINAL, lambda e: _finally_nearest(e).sum(axis=0)),
            Recipe(("min_dists",), lambda e: e.last(e["min_dists"])),
        ),
        scenarios=_SPREAD,
        headline_in=_SPREAD,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "mean_landmark_distance",
        "distance",
        "lower",
        "The same sum after each step (the benchmark's min_dists), averaged over the steps.",
        (
            Recipe(("min_dists",), lambda e: e.mean(e["min_dists"])),
            Recipe(
                ("position", *_FINAL),
                lambda e: e.mean(nearest_agent(e.position_after, e["landmark_position"]).sum(axis=1)),
            ),
        ),
        scenarios=_SPREAD,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "final_occupied",
        "landmarks",
        "higher",
        "Landmarks with an agent within the radius after the last step.",
        (Recipe(_FINAL, lambda e: below(_finally_nearest(e), e.world.reach_radius).sum(axis=0)),),
        scenarios=_SPREAD,
        headline_in=_SPREAD,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "all_occupied",
        "share",
        "higher",
        "Whether every landmark has an agent within the radius after the last step.",
        (Recipe(_FINAL, lambda e: below(_finally_nearest(e).max(axis=0), e.world.reach_radius)),),
        scenarios=_SPREAD,
        bounds=SHARE,
    ),
)
