"""What the rollout loop needs from a policy."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

# Given a purpose and a width: uniform numbers (row, width) that depend on the seed, episode, step and seat.
Noise = Callable[[str, int], Tensor]


def normal(noise: Noise, purpose: str, *shape: int) -> Tensor:
    """Standard normal numbers (row, *shape)."""
    return torch.special.ndtri(noise(purpose, math.prod(shape)).clamp(min=2.0**-53)).float().unflatten(1, shape)


class PolicyFailed(Exception):
    """The message completes "The policy of <agent>". The row is among those that the policy was given."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class Decision:
    """What a policy gives at one step: its output, its memory for the next, and values to log."""

    output: Tensor  # row, output
    memory: Any = None
    logged: Mapping[str, Tensor] = field(default_factory=dict)


class Policy(ABC):
    """A policy keeps nothing between calls: its memory is handed back to it, and is None at the start."""

    inputs: int
    outputs: int
    discrete: bool
    # The shape in which it must be given images, where it takes those.
    image_shape: tuple[int, ...] | None = None
    # What its trainer puts before the newest frame of an Atari stack when a life begins: "zeros" or "newest".
    stack_padding: str | None = None
    # How its logits become an action, where that is not the user's to choose.
    fixed_mode: str | None = None
    # The variables in its decisions' `logged`. With "action_std", its output is the mean of a Gaussian.
    logs: tuple[str, ...] = ()
    # The sizes of several choices that it makes at once, such as a move and a symbol.
    parts: tuple[int, ...] = ()

    @property
    def gives_logits(self) -> bool:
        """Whether an action is still to be chosen from the output."""
        return self.discrete

    @property
    def remembers(self) -> bool:
        """Whether its actions depend on earlier steps."""
        return True

    @abstractmethod
    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision: ...

    @property
    def has_a_spread(self) -> bool:
        """Whether its continuous action can be sampled."""
        return "action_std" in self.logs

    def sampled(self, decision: Decision, noise: Noise) -> Tensor:
        """A draw around its continuous action, for a policy that has a spread."""
        return decision.output + decision.logged["action_std"] * normal(noise, "choice", self.outputs)

    def within(self, low: Tensor, high: Tensor) -> "Policy":
        """The policy for a seat whose actions have these bounds."""
        return self

    def in_world(self, action: Tensor) -> Tensor:
        """Its action as the world takes it."""
        return action

    def after_action(self, memory: Any, action: Tensor) -> Any:
        """The memory to go on with, once this action (row, output) has been chosen from its output."""
        return memory

    def after_lost_life(self, memory: Any, rows: Tensor) -> Any:
        """The memory to go on with, where a game's life was lost in these rows."""
        return memory

    def compiled(self) -> "Policy":
        """The same policy, made faster on the CPU at the cost of compiling once. It gives no gradients."""
        return self

    def stacked(self, policies: Sequence["Policy"]) -> "Policy | None":
        """One policy that plays equal, consecutive shares of the rows as these would, if there is one."""
        return None
