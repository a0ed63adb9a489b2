"""Metrics of every scenario."""

from marl_stats.analysis.metrics.metric import NOT_NEGATIVE, Metric, Recipe, every_agent, movable_agents, norm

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
        "path_length",
        "distance",
        "neither",
        "How far an agent travelled, summed over its steps.",
        (Recipe(("position", "final_position"), lambda e: e.total(norm(e.position_after - e["position"]))),),
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
    ),
)
