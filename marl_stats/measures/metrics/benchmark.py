"""The simulators' own benchmark data, under their names in the store."""

from marl_stats.measures.kernels import every_agent, movable_agents
from marl_stats.measures.metric import HIGHER, LOWER, NOT_NEGATIVE, Elsewhere, Metric, Recipe

ORDER = 7
_STORED = Elsewhere("that variable")

METRICS = (
    Metric(
        "collisions",
        "contacts",
        LOWER,
        "An agent's own contacts, summed over the steps. In simple_spread both agents of a pair count it.",
        (Recipe(("collisions",), lambda e: e.total(e["collisions"])),),
        scenarios=("simple_spread", "simple_tag", "simple_world_comm"),
        elsewhere=Elsewhere("that variable and no adversaries", lambda world: not any(world.adversaries)),
        seats=lambda world: ~world.good,
        bounds=NOT_NEGATIVE,
        direction_in={"simple_tag": HIGHER, "simple_world_comm": HIGHER},
        side="adversary",
    ),
    Metric(
        "occupied_landmarks",
        "landmarks",
        HIGHER,
        "Landmarks with an agent nearer than 0.1, averaged over the steps.",
        (Recipe(("occupied_landmarks",), lambda e: e.mean(e["occupied_landmarks"])),),
        scenarios=("simple_spread",),
        elsewhere=_STORED,
        bounds=NOT_NEGATIVE,
    ),
    Metric(
        "benchmark_reward",
        "reward",
        HIGHER,
        "-min_dists - collisions, summed over the steps. Unlike the return, it means the same under all rules.",
        (Recipe(("benchmark_reward",), lambda e: e.total(e["benchmark_reward"])),),
        scenarios=("simple_spread",),
        elsewhere=_STORED,
        seats=every_agent,
    ),
    Metric(
        "squared_goal_distance",
        "squared distance",
        LOWER,
        "The squared distance from an agent to its goal, averaged over the steps.",
        (Recipe(("squared_goal_distance",), lambda e: e.mean(e["squared_goal_distance"])),),
        scenarios=("simple_speaker_listener", "simple_adversary"),
        elsewhere=_STORED,
        seats=movable_agents,
        bounds=NOT_NEGATIVE,
    ),
)
