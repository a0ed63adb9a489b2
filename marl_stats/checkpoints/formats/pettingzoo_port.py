"""The PettingZoo port of MADDPG: a state dict for each agent's name, with logits over the integer action."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.description import Team, actor_weights, has_tensors, limit_agents
from marl_stats.checkpoints.networks import plain_actor

NAME = "MADDPG for PettingZoo"

_LAYERS = ("net.0", "net.2", "net.4")


def _states(contents: Any) -> dict[str, Any]:
    """One fork puts the actor beside other entries, and a flag beside the agents."""
    entries = contents.items() if isinstance(contents, Mapping) else ()
    return {
        name: entry.get("actor", entry)
        for name, entry in entries
        if isinstance(name, str) and isinstance(entry, Mapping)
    }


def recognises(contents: Any) -> bool:
    first = next(iter(_states(contents).values()), None)
    return has_tensors(first, "net.0.weight")


def read(contents: Mapping[str, Any]) -> Team:
    states = _states(contents)
    limit_agents(len(states))
    weights = {name: actor_weights(state, name) for name, state in states.items()}
    policies = [plain_actor(actor, _LAYERS, name, "none", discrete=True) for name, actor in weights.items()]
    return Team(NAME, tuple(policies), tuple(weights.values()), usual_rules="mpe2", names=tuple(weights))
