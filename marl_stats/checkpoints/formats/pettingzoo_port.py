"""The PettingZoo port of MADDPG: a state dict for each agent's name, with logits over the integer action."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.labels import read_label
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
    states = _states(saved.contents)
    # Plain actors also lie under keys such as `actor` and `model`, or in a file each.
    is_by_agent = saved.path.is_file() and not any(_is_no_agent(name) for name in states)
    return is_by_agent and has_tensors(next(iter(states.values()), None), "net.0.weight")


def _is_no_agent(name: str) -> bool:
    label = read_label(name)
    return label.is_no_actor or (label.seat is None and not label.bare and not (label.role or label.own_words))


def _read(saved: CheckpointPath) -> Description:
    states, layers = _states(saved.contents), chain(["net.0", "net.2", "net.4"])
    return Description([Actor(state, layers, discrete=True) for state in states.values()], "mpe2", names=tuple(states))


FORMAT = Format("MADDPG for PettingZoo", _recognises, _read)
