"""The PettingZoo port of MADDPG: a state dict for each agent's name, with logits over the integer action."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import chain
from marl_stats.checkpoints.weights import has_tensors

ORDER = 2


def _states(contents: Any) -> dict[str, Any]:
    """One fork puts the actor beside other entries, and a flag beside the agents."""
    entries = contents.items() if isinstance(contents, Mapping) else ()
    return {
        name: entry.get("actor", entry)
        for name, entry in entries
        if isinstance(name, str) and isinstance(entry, Mapping)
    }


def _recognises(saved: CheckpointPath) -> bool:
    return has_tensors(next(iter(_states(saved.contents).values()), None), "net.0.weight")


def _read(saved: CheckpointPath) -> Description:
    states, layers = _states(saved.contents), chain(["net.0", "net.2", "net.4"])
    return Description([Actor(state, layers, discrete=True) for state in states.values()], "mpe2", names=tuple(states))


FORMAT = Format("MADDPG for PettingZoo", _recognises, _read)
