"""The checks on saved tensors that all formats share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from marl_stats import defaults

SOLE = "the agent"  # What messages call a single agent.
_MOST_WEIGHTS = 200_000_000
# What DataParallel and DistributedDataParallel, torch.compile, and activation checkpointing call the module they wrap.
WRAPPED = ("module", "_orig_mod", "_checkpoint_wrapped_module")


class Malformed(Exception):
    """A file is not what its format needs. The message completes a sentence that begins with the file's path."""

    def __init__(self, message: str, file: Path | None = None) -> None:
        super().__init__(message)
        self.file = file  # Where it is not the checkpoint's own path.
        self.way_out = ""


class UnknownNetwork(Malformed):
    """The weights are whole, but make no network that this reader can run."""

    def __init__(self, message: str, way_out: str = "") -> None:
        super().__init__(message)
        self.way_out = way_out


class Unsaid(UnknownNetwork):
    """The user's words are missing or wrong. `keys` names those of `policy_args` that are missing."""

    def __init__(self, message: str, way_out: str, keys: Sequence[str] = ()) -> None:
        super().__init__(message, way_out)
        self.keys = keys


def has_keys(contents: Any, *keys: str) -> bool:
    """Whether this is a dict with these keys."""
    return isinstance(contents, Mapping) and all(key in contents for key in keys)


def unwrapped_name(name: object) -> str:
    """A tensor's name as it would be without torch's wrappers, around the network or around a part of it.

    >>> unwrapped_name("_orig_mod.module.net._orig_mod.0.weight")
    'net.0.weight'
    """
    *modules, last = str(name).split(".")
    return ".".join([*(module for module in modules if module not in WRAPPED), last])


def has_tensors(contents: Any, *names: str) -> bool:
    """Whether this is a state dict with these names, also inside torch's wrappers."""
    return isinstance(contents, Mapping) and set(names) <= set(map(unwrapped_name, contents))


def limit_agents(count: int) -> None:
    """Refuse a checkpoint with no agents or too many, before any work is done for each."""
    if not 0 < count <= defaults.MOST_AGENTS:
        raise Malformed(f"has {count:,} agents, and the limit is 1 to {defaults.MOST_AGENTS}")


def actor_weights(state: Any, owner: str) -> dict[str, Tensor]:
    """A state dict's floating-point tensors, under their unwrapped names, all of them finite."""
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise Malformed(f"has no state dict for {owner}")
    weights: dict[str, Tensor] = {}
    for saved_name, tensor in state.items():
        if not tensor.is_floating_point():
            continue
        name = unwrapped_name(saved_name)
        if name in weights:
            raise Malformed(f"holds {name} twice for {owner}, under different wrappers")
        weights[name] = tensor.detach()
    # Many names can point at one tensor, so the file's size does not bound this.
    if sum(tensor.numel() for tensor in weights.values()) > _MOST_WEIGHTS:
        raise Malformed(f"has more than {_MOST_WEIGHTS:,} weights for {owner}")
    for name, tensor in weights.items():
        if not torch.isfinite(tensor.float()).all():
            raise Malformed(f"has NaN or infinite weights ({owner}, {name}): its training diverged")
    return weights


def require_names(weights: Mapping[str, Tensor], names: Sequence[str], owner: str) -> None:
    """Refuse extra tensors too: a network that we ran without them would give wrong actions."""
    missing, extra = sorted(set(names) - set(weights)), sorted(set(weights) - set(names))
    if missing or extra:
        causes = [
            f"{verb} {', '.join(found[:4])}" for verb, found in (("lacks", missing), ("also has", extra)) if found
        ]
        raise UnknownNetwork(f"holds a network that we do not know: {owner} {' and '.join(causes)}")


def linear_names(layers: Sequence[str]) -> list[str]:
    """The names of these layers' weights and biases."""
    return [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]


def cell_names(prefix: str, suffix: str = "") -> list[str]:
    """The names of the four tensors of a GRU or an LSTM."""
    return [f"{prefix}.{kind}_{part}{suffix}" for kind in ("weight", "bias") for part in ("ih", "hh")]
