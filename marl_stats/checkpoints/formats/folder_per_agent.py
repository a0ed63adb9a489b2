"""A folder agent_<i> with actor_params.pkl for each agent. In tag, only the predators have one."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.description import Team
from marl_stats.checkpoints.formats._numbered_agents import has_actors_with, numbered_weights
from marl_stats.checkpoints.networks import plain_actor
from marl_stats.policies.random_play import RandomPolicy

NAME = "a folder per agent"

_LAYERS = ("fc1", "fc2", "fc3", "action_out")


def recognises(contents: Any) -> bool:
    return has_actors_with(contents, "action_out")


def read(contents: Mapping[str, Any]) -> Team:
    weights = numbered_weights(contents)
    policies = [plain_actor(actor, _LAYERS, owner, "tanh") for owner, actor in weights.items()]
    # The trainer's prey pushes with a force that is uniform along each axis.
    prey = RandomPolicy(0, 5, discrete=False, low=(0, -1, 0, -1, 0), high=(0, 1, 0, 1, 0))
    return Team(NAME, tuple(policies), tuple(weights.values()), usual_rules="openai", stand_in=prey)
