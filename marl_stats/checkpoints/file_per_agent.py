"""A file agent_<i>_actor for each agent. The softmax goes to the simulator as it is."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.layers import plain_actor
from marl_stats.checkpoints.per_agent import has_actors_with, numbered_weights
from marl_stats.checkpoints.team import Team

NAME = "a file per agent"


def recognises(contents: Any) -> bool:
    return has_actors_with(contents, "pi")


def read(contents: Mapping[str, Any]) -> Team:
    weights = numbered_weights(contents)
    policies = [plain_actor(actor, ("fc1", "fc2", "pi"), owner, "softmax") for owner, actor in weights.items()]
    return Team(NAME, tuple(policies), tuple(weights.values()), usual_rules="openai")
