"""Feed-forward networks, as a list of operations on (unit, row).

Rows are the last axis, as the particle world keeps them, so nothing is transposed in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.operations import Activation, Dense, Operation
from marl_stats.policies.policy import Decision, Noise, Policy


@dataclass(eq=False)
class Network(Policy):
    """An actor without memory, or a part of a larger policy. Calling it maps (row, ...) to (row, output)."""

    operations: Sequence[Operation]
    inputs: int
    outputs: int
    discrete: bool = False
    image_shape: tuple[int, ...] | None = None
    fixed_mode: str | None = None
    # More than one where each equal share of the rows has its own weights.
    shares: int = 1

    def __call__(self, rows: Tensor) -> Tensor:
        units = rows.flatten(1).float().T
        if self.shares > 1:
            units = units.unflatten(1, (self.shares, -1)).transpose(0, 1)
        for operation in self.operations:
            units = operation(units)
        return (units.transpose(0, 1).flatten(1) if self.shares > 1 else units).T

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        return Decision(self(observation))

    def narrowed(self, inputs: int) -> "Network":
        """The same actor for observations that its trainer padded with zeros."""
        first, *rest = self.operations
        if isinstance(first, Dense):
            return replace(
                self, operations=[Dense(first.weight[:, :inputs].contiguous(), first.bias), *rest], inputs=inputs
            )
        padding = partial(torch.nn.functional.pad, pad=(0, 0, 0, self.inputs - inputs))
        return replace(self, operations=[padding, *self.operations], inputs=inputs)

    def stacked(self, policies: Sequence[Policy]) -> Policy | None:
        alike = [policy for policy in policies if isinstance(policy, Network) and policy._outline == self._outline]
        if len(alike) < len(policies) or self._outline is None:
            return None
        operations = list(self.operations)
        for depth, peers in enumerate(zip(*(policy.operations for policy in alike), strict=True)):
            if isinstance(peers[0], Dense):
                weights, biases = [one.weight for one in peers], [one.bias for one in peers]
                operations[depth] = Dense(torch.stack(weights), torch.stack(biases))
        return replace(self, operations=operations, shares=len(alike))

    @cached_property
    def _outline(self) -> tuple | None:
        """What networks must share to be stacked, or None if this one cannot be."""
        if not all(isinstance(one, Dense | Activation) for one in self.operations):
            return None
        shapes = [one.weight.shape if isinstance(one, Dense) else one for one in self.operations]
        return self.discrete, self.fixed_mode, shapes
