"""What the trainers that number their actors have in common."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.format import Actor, CheckpointPath
from marl_stats.checkpoints.networks import Layers
from marl_stats.checkpoints.weights import UnknownNetwork, has_tensors

_ACTOR = re.compile(r"agent_([0-9]{1,9})_actor")
# The same trainers' files at an earlier stage: agent_0/150_actor_params.pkl, or ep100/agent_0_actor.
_STAGE_FILE = re.compile(r".*/(agent_[0-9]{1,9})(/[0-9]+_actor_params\.pkl|/actor_params\.pkl|_actor)")


def _actors(saved: CheckpointPath) -> dict[int, Any]:
    contents = saved.contents
    named = {key: _STAGE_FILE.fullmatch(file.absolute().as_posix()) for key, file in saved.parts.items()}
    if contents and saved.path.is_dir() and all(named.values()):
        contents = {f"{match[1]}_actor": contents[key] for key, match in named.items() if match}
    keys = contents if isinstance(contents, Mapping) else ()
    return {int(match[1]): contents[key] for key in keys if isinstance(key, str) and (match := _ACTOR.fullmatch(key))}


def has_actors_with(saved: CheckpointPath, layer: str) -> bool:
    """Whether there are entries agent_<i>_actor, whose first has this layer."""
    return has_tensors(next(iter(_actors(saved).values()), None), f"{layer}.weight")


def numbered_actors(saved: CheckpointPath, layers: Layers) -> list[Actor]:
    """The entries agent_<i>_actor in seat order, all with these layers."""
    states = _actors(saved)
    if absent := set(range(len(states))) - set(states):
        raise UnknownNetwork(f"has no actor for agent {min(absent)}")
    return [Actor(states[seat], layers) for seat in range(len(states))]


def numbered_files(files: Mapping[str, Path]) -> dict[str, Path]:
    """The files whose keys are agent_<i>_actor."""
    return {key: files[key] for key in sorted(files) if _ACTOR.fullmatch(key) and files[key].is_file()}
