"""What the trainers that number their actors have in common."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.description import Malformed, actor_weights, has_tensors, limit_agents

_ACTOR = re.compile(r"agent_([0-9]{1,9})_actor")


def _actors(contents: Any) -> dict[int, Any]:
    keys = contents if isinstance(contents, Mapping) else ()
    return {int(match[1]): contents[key] for key in keys if isinstance(key, str) and (match := _ACTOR.fullmatch(key))}


def has_actors_with(contents: Any, layer: str) -> bool:
    """Whether there are entries agent_<i>_actor, whose first has this layer."""
    first = next(iter(_actors(contents).values()), None)
    return has_tensors(first, f"{layer}.weight")


def numbered_weights(contents: Mapping[str, Any]) -> dict[str, dict[str, Tensor]]:
    """Each actor's weights in seat order, by a name for messages."""
    actors = _actors(contents)
    limit_agents(len(actors))
    if absent := set(range(len(actors))) - set(actors):
        raise Malformed(f"has no actor for agent {min(absent)}")
    return {f"agent {seat}": actor_weights(actors[seat], f"agent {seat}") for seat in range(len(actors))}
