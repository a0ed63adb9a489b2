"""Networks, as a list of operations on (unit, row).

Rows are the last axis, as the particle world keeps them, so nothing is transposed in memory.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.operations import (
    Activation,
    Dense,
    Gaussian,
    Midpoint,
    Operation,
    Recurrent,
    Scaling,
    Standardising,
)
from marl_stats.policies.policy import Decision, Noise, Policy, normal
from marl_stats.policies.recurrence import Cell

# These also work with a leading axis on their tensors.
_STACKABLE = Dense | Activation | Scaling | Standardising | Cell | Gaussian


@dataclass(frozen=True)
class _Memory:
    states: Sequence[Any]  # One for each operation.
    last_action: Tensor | None = None
    # What the network's Gaussian was last given.
    gaussian: Tensor | None = None


@dataclass(eq=False)
class Network(Policy):
    """An actor, or a part of a larger policy. Calling it maps (row, ...) to (row, output), with an empty memory."""

    operations: Sequence[Operation | Recurrent]
    inputs: int
    outputs: int
    discrete: bool = False
    image_shape: tuple[int, ...] | None = None
    fixed_mode: str | None = None
    parts: tuple[int, ...] = ()
    # Whether its operations take its last action after the observation. That starts as zeros.
    sees_last_action: bool = False
    # More than one where each equal share of the rows has its own weights.
    shares: int = 1

    @property
    def remembers(self) -> bool:
        return self.sees_last_action or any(isinstance(operation, Recurrent) for operation in self.operations)

    def __call__(self, rows: Tensor) -> Tensor:
        return self._forward(rows, None).output

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        return self._forward(observation, memory)

    @cached_property
    def has_a_spread(self) -> bool:
        return not self.discrete and any(isinstance(operation, Gaussian) for operation in self.operations)

    def sampled(self, decision: Decision, noise: Noise) -> Tensor:
        units = decision.memory.gaussian
        gaussian, *head = itertools.dropwhile(lambda one: not isinstance(one, Gaussian), self.operations)
        assert isinstance(gaussian, Gaussian)
        units = gaussian.drawn(units, self._in_shares(normal(noise, "choice", units.shape[-2] // 2).T))
        for operation in head:
            assert not isinstance(operation, Recurrent)
            units = operation(units)
        return self._as_rows(units)

    def after_action(self, memory: Any, action: Tensor) -> Any:
        return replace(memory, last_action=action) if self.sees_last_action else memory

    def _forward(self, rows: Tensor, memory: _Memory | None) -> Decision:
        memory = memory or _Memory([None] * len(self.operations))
        units, states = rows.flatten(1).float().T, list(memory.states)
        if self.sees_last_action:
            last = units.new_zeros(self.outputs, len(rows)) if memory.last_action is None else memory.last_action.T
            units = torch.cat([units, last])
        units, gaussian = self._in_shares(units), None
        for depth, operation in enumerate(self.operations):
            if isinstance(operation, Recurrent):
                units, states[depth] = operation.step(units, states[depth])
            else:
                gaussian = units if isinstance(operation, Gaussian) else gaussian
                units = operation(units)
        return Decision(self._as_rows(units), _Memory(states, gaussian=gaussian))

    def _in_shares(self, units: Tensor) -> Tensor:
        return units.unflatten(1, (self.shares, -1)).transpose(0, 1) if self.shares > 1 else units

    def _as_rows(self, units: Tensor) -> Tensor:
        return (units.transpose(0, 1).flatten(1) if self.shares > 1 else units).T

    def within(self, low: Tensor, high: Tensor) -> Policy:
        shift = Scaling(torch.ones_like(low), (low + high) / 2)
        return replace(self, operations=[shift if isinstance(one, Midpoint) else one for one in self.operations])

    def fed(self, columns: Sequence[int], constants: Tensor) -> "Network":
        """The same network, given only the inputs at `columns`. The others have these constant values."""
        first, *rest = self.operations
        if not isinstance(first, Dense):
            first, rest = Dense(torch.eye(self.inputs), torch.zeros(self.inputs)), [first, *rest]
        entry = Dense(first.weight[:, list(columns)].contiguous(), first.bias + first.weight @ constants)
        return replace(self, operations=[entry, *rest], inputs=len(columns))

    def seated(self, widths: Mapping[str, int], observed: int, place: int, outputs: int) -> "Network":
        """The network in one seat, given only that seat's observation and giving only its first `outputs`.

        `widths` lays out its input: "observation", then any of "last_action" and "id". Its id is `place`.
        """
        starts = dict(zip(widths, itertools.accumulate(widths.values(), initial=0), strict=False))
        columns, constants = list(range(observed)), torch.zeros(self.inputs)
        if "last_action" in widths:
            columns += range(starts["last_action"], starts["last_action"] + outputs)
        if "id" in widths:
            constants[starts["id"] + place] = 1
        operations = list(self.fed(columns, constants).operations)
        if outputs < self.outputs:
            operations.append(Dense(torch.eye(outputs, self.outputs), torch.zeros(outputs)))
        sees_last_action = "last_action" in widths
        return replace(self, operations=operations, inputs=observed, outputs=outputs, sees_last_action=sees_last_action)

    def compiled(self) -> Policy:
        # Short runs never import the compiler.
        from marl_stats.policies.compiled import chained

        return replace(self, operations=chained(self.operations))

    def stacked(self, policies: Sequence[Policy]) -> Policy | None:
        alike = [policy for policy in policies if isinstance(policy, Network) and policy._outline == self._outline]
        if len(alike) < len(policies) or self._outline is None:
            return None
        operations = [_stacked(peers) for peers in zip(*(policy.operations for policy in alike), strict=True)]
        return replace(self, operations=operations, shares=len(alike))

    @cached_property
    def _outline(self) -> tuple | None:
        """What networks must share to be stacked, or None if this one cannot be."""
        if not all(isinstance(one, _STACKABLE) for one in self.operations):
            return None
        manner = self.discrete, self.fixed_mode, self.parts, self.sees_last_action
        return manner, [_outline(one) for one in self.operations]


def _outline(part: Any) -> Any:
    if isinstance(part, _STACKABLE):
        return type(part), [_outline(value) for value in vars(part).values()]
    return part.shape if isinstance(part, Tensor) else part


def _stacked(peers: Sequence[Any]) -> Any:
    first = peers[0]
    if isinstance(first, _STACKABLE):
        return replace(first, **{name: _stacked([getattr(peer, name) for peer in peers]) for name in vars(first)})
    return torch.stack(list(peers)) if isinstance(first, Tensor) else first
