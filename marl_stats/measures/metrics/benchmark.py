"""The simulators' own benchmark data, under their names in the store."""

from marl_stats.measures.metric import NOT_NEGATIVE, Metric, Recipe, every_agent, movable_agents

METRICS = (
    Metric(
        "collisions",
        "contacts",
        "lower in a team, higher for predators",
        "An agent's own contacts, summed over the steps. In simple_spread both agents of a pair count it.",
        (Recipe(("collisions",), lambda e: e.total(e["collisions"])),),
        scenarios=("simple_spread", "simple_tag", "simple_world_comm"),
        seats=lambda world: ~world.good,
        bounds=NOT_NEGATIVE,
        higher_in=("simple_tag", "simple_world_comm"),
    ),
    Metric(
        "occupied_landmarks",
        "landmarks",
        "higher",
        "Landmarks with an agent nearer than 0.1, averaged over the steps.",
        (Recipe(("occupied_landmarks",), lambda e: e.mean(e["occupied_landmarks"])),),
        scenarios=("simple_spread",),
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "benchmark_reward",
        "reward",
        "higher",
        "-min_dists - collisions, summed over the steps. Unlike the return, it means the same under all rules.",
        (Recipe(("benchmark_reward",), lambda e: e.total(e["benchmark_reward"])),),
        scenarios=("simple_spread",),
        seats=every_agent,
    ),
    Metric(
        "squared_goal_distance",
        "squared distance",
        "lower",
        "The squared distance from an agent to its goal, averaged over the steps.",
        (Recipe(("squared_goal_distance",), lambda e: e.mean(e["squared_goal_distance"])),),
        scenarios=("simple_speaker_listener", "simple_adversary"),
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
    ),
)
