"""What a trainer's module makes of a file, and the checks that all of them share."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from marl_stats import defaults
from marl_stats.policies.policy import Policy

_MOST_WEIGHTS = 200_000_000


class Malformed(Exception):
    """The file has a known format's outline, but not its contents. The message completes "<file> ..."."""


@dataclass(frozen=True)
class Team:
    """The policies of one checkpoint, in seat order."""

    format: str
    policies: tuple[Policy, ...]
    # Each actor's tensors as they were saved, by which copies and near copies are known.
    weights: tuple[Mapping[str, Tensor], ...]
    # None for a single agent, which has an environment and no rule set.
    usual_rules: str | None
    untrained: bool = False
    # The agents' names, where the file has them and their order may differ from the world's.
    names: tuple[str, ...] | None = None
    # Whether the trainer may have padded observations with zeros to the widest.
    may_pad: bool = False
    # Who plays the prey where the trainer has no policy for it.
    stand_in: Policy | None = None
    usual_actions: str = "greedy"
    # Whether outputs in [-1, 1] are to be stretched to the environment's bounds.
    scales_actions: bool = False
    environment: str | None = None
    # The `policy_args` settings that differ from their defaults.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # What the file itself records of its world.
    scenario: str | None = None
    rules: str | None = None
    env_args: Mapping[str, Any] = field(default_factory=dict)

    def weights_digest(self) -> str:
        digest = hashlib.sha256(repr(sorted(self.settings.items())).encode() * bool(self.settings))
        for actor in self.weights:
            for name in sorted(actor):
                digest.update(f"{name}{tuple(actor[name].shape)}".encode())
                digest.update(actor[name].float().numpy().tobytes())
        return digest.hexdigest()


def has_tensors(contents: Any, *names: str) -> bool:
    """Whether this is a state dict with these names, also after DataParallel."""
    return isinstance(contents, Mapping) and all(name in contents or f"module.{name}" in contents for name in names)


def limit_agents(count: int) -> None:
    if not 0 < count <= defaults.MOST_AGENTS:
        raise Malformed(f"has {count:,} agents, and the limit is 1 to {defaults.MOST_AGENTS}")


def actor_weights(state: Any, owner: str) -> dict[str, Tensor]:
    """A state dict's floating-point tensors, without DataParallel's prefix, all of them finite."""
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise Malformed(f"has no state dict for {owner}")
    weights = {
        str(name).removeprefix("module."): tensor.detach()
        for name, tensor in state.items()
        if tensor.is_floating_point()
    }
    # Many names can point at one tensor, so the file's size does not bound this.
    if sum(tensor.numel() for tensor in weights.values()) > _MOST_WEIGHTS:
        raise Malformed(f"has more than {_MOST_WEIGHTS:,} weights for {owner}")
    for name, tensor in weights.items():
        if not torch.isfinite(tensor).all():
            raise Malformed(f"has NaN or infinite weights ({owner}, {name}): its training diverged")
    return weights


def require_names(weights: Mapping[str, Tensor], names: Sequence[str], owner: str) -> None:
    """Refuse extra tensors too: a network that we ran without them would give wrong actions."""
    missing, extra = sorted(set(names) - set(weights)), sorted(set(weights) - set(names))
    if missing or extra:
        causes = [
            f"{verb} {', '.join(found[:4])}" for verb, found in (("lacks", missing), ("also has", extra)) if found
        ]
        raise Malformed(f"holds a network that we do not know: {owner} {' and '.join(causes)}")
