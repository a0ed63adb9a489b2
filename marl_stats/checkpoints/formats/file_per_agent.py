"""A file agent_<i>_actor for each agent. The softmax goes to the simulator as it is."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.description import Team
from marl_stats.checkpoints.formats._numbered_agents import has_actors_with, numbered_weights
from marl_stats.checkpoints.networks import plain_actor

NAME = "a file per agent"


def recognises(contents: Any) -> bool:
    return has_actors_with(contents, "pi")


def read(contents: Mapping[str, Any]) -> Team:
    weights = numbered_weights(contents)
    policies = [plain_actor(actor, ("fc1", "fc2", "pi"), owner, "softmax") for owner, actor in weights.items()]
    return Team(NAME, tuple(policies), tuple(weights.values()), usual_rules="openai")
