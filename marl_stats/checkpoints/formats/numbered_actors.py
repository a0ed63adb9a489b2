"""One file with agent_<i>_actor entries, whose outputs are squashed to [0, 1]."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.description import Team
from marl_stats.checkpoints.formats._numbered_agents import has_actors_with, numbered_weights
from marl_stats.checkpoints.networks import plain_actor

NAME = "numbered actors"


def recognises(contents: Any) -> bool:
    return has_actors_with(contents, "fc3") and not has_actors_with(contents, "action_out")


def read(contents: Mapping[str, Any]) -> Team:
    weights = numbered_weights(contents)
    policies = [plain_actor(actor, ("fc1", "fc2", "fc3"), owner, "unit_tanh") for owner, actor in weights.items()]
    return Team(NAME, tuple(policies), tuple(weights.values()), usual_rules="mpe2", may_pad=True)
