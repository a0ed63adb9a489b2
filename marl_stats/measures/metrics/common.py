"""Metrics of every scenario."""

import numpy as np

from marl_stats.measures.kernels import POSITIONS, Chunk, every_agent, movable_agents, norm
from marl_stats.measures.metric import HIGHER, NEITHER, NOT_NEGATIVE, SHARE, Curve, Metric, Recipe

ORDER = 1


def _strides(e: Chunk) -> np.ndarray:
    return norm(e.position_after - e["position"])


def _team_returns(e: Chunk) -> np.ndarray:
    """(agent, episode): the sum over each agent's side. One that never took part adds nothing."""
    returns, sides = e.total(e["reward"]), e.world.sides
    return np.stack([e.total(returns[sides == side]) for side in sides])


METRICS = (
    Metric(
        "return",
        "reward",
        HIGHER,
        "The undiscounted sum of an agent's rewards over the episode.",
        (Recipe(("reward",), lambda e: e.total(e["reward"])),),
        headline_in=None,
        seats=every_agent,
        curve=Curve("return so far", Recipe(("reward",), lambda e: np.nancumsum(e["reward"], axis=0)), persists=True),
    ),
    Metric(
        "mean_reward",
        "reward/step",
        HIGHER,
        "The return divided by the steps played. Training logs often show this in place of the return.",
        (Recipe(("reward",), lambda e: e.mean(e["reward"])),),
        seats=every_agent,
        curve=Curve("reward", Recipe(("reward",), lambda e: e["reward"])),
    ),
    Metric(
        "team_return",
        "reward",
        HIGHER,
        "The sum of the returns of a side's agents. Each of them shows that sum. Give it by name: `all` leaves it out.",
        (Recipe(("reward",), _team_returns),),
        seats=every_agent,
        only_by_name=True,
    ),
    Metric(
        "total_return",
        "reward",
        NEITHER,
        "The sum of all agents' returns, opponents included. Give it by name: `all` leaves it out.",
        (Recipe(("reward",), lambda e: e.total(e.total(e["reward"]))),),
        only_by_name=True,
    ),
    Metric("length", "steps", NEITHER, "Steps played.", (Recipe((), lambda e: e["length"]),), bounds=NOT_NEGATIVE),
    Metric(
        "terminated",
        "share",
        NEITHER,
        "In an outside environment, whether it ended the agent's episode before a limit on time did.",
        (Recipe(("terminated",), lambda e: e["terminated"]),),
        seats=every_agent,
        bounds=SHARE,
    ),
    Metric(
        "path_length",
        "distance",
        NEITHER,
        "How far an agent travelled, summed over its steps.",
        (Recipe(POSITIONS, lambda e: e.total(_strides(e))),),
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
        curve=Curve("distance so far", Recipe(POSITIONS, lambda e: _strides(e).cumsum(axis=0))),
    ),
)
