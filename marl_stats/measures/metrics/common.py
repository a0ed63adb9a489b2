"""Metrics of every scenario."""

from functools import cache

import numpy as np

from marl_stats.measures.metric import (
    NOT_NEGATIVE,
    SHARE,
    Chunk,
    Metric,
    Recipe,
    every_agent,
    movable_agents,
    norm,
)

METRICS = (
    Metric(
        "return",
        "reward",
        "higher",
        "The undiscounted sum of an agent's rewards over the episode.",
        (Recipe(("reward",), lambda e: e.total(e["reward"])),),
        headline_in=None,
        seats=every_agent,
    ),
    Metric(
        "mean_reward",
        "reward/step",
        "higher",
        "The return divided by the steps played. Training logs often show this in place of the return.",
        (Recipe(("reward",), lambda e: e.mean(e["reward"])),),
        seats=every_agent,
    ),
    Metric(
        "length",
        "steps",
        "neither",
        "Steps played.",
        (Recipe((), lambda e: e["length"]),),
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "terminated",
        "share",
        "neither",
        "In an outside environment, whether it ended the agent's episode before a limit on time did.",
        (Recipe(("terminated",), lambda e: e["terminated"]),),
        seats=every_agent,
        bounds=SHARE,
    ),
    Metric(
        "path_length",
        "distance",
        "neither",
        "How far an agent travelled, summed over its steps.",
        (Recipe(("position", "final_position"), lambda e: e.total(norm(e.position_after - e["position"]))),),
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
    ),
)


@cache
def info_metric(name: str) -> Metric:
    """An external environment's own numbers have no declarations, so each gets the same one."""
    definition = "This entry of the environment's info, summed over the steps, and over its parts if it has several."

    def kernel(e: Chunk) -> np.ndarray:
        values = e[name]
        return e.total(
            np.moveaxis(values, 2, 0).reshape(-1, values.shape[1], values.shape[-1]) if values.ndim > 3 else values
        )

    return Metric(name, "sum", "neither", definition, (Recipe((name,), kernel),), seats=every_agent)
