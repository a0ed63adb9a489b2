"""What the rollout loop needs from a policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

# Given a purpose and a width: uniform numbers (row, width) that depend on the seed, episode, step and seat.
Noise = Callable[[str, int], Tensor]


@dataclass(frozen=True)
class Decision:
    output: Tensor  # row, output
    memory: Any = None
    logged: Mapping[str, Tensor] = field(default_factory=dict)


class Policy(ABC):
    """A policy keeps nothing between calls: its memory is handed back to it, and is None at the start."""

    inputs: int
    outputs: int
    discrete: bool

    @property
    def gives_logits(self) -> bool:
        """Whether an action is still to be chosen from the output."""
        return self.discrete

    @abstractmethod
    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision: ...

    def stacked(self, policies: Sequence["Policy"]) -> "Policy | None":
        """One policy that plays equal, consecutive shares of the rows as these would, if there is one."""
        return None
