"""Recurrent cells, from saved tensors."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from marl_stats.policies.operations import Recurrent


class Linear(Protocol):
    """A `Dense`, or its compiled form."""

    @property
    def weight(self) -> Tensor: ...

    @property
    def bias(self) -> Tensor: ...

    def __call__(self, units: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Cell(Recurrent):
    """A GRU, which has three gates, or an LSTM, which has four. The gates are in torch's order."""

    from_input: Linear
    from_state: Linear

    @property
    def size(self) -> int:
        return self.from_state.weight.shape[-1]

    def zeros(self, rows: int) -> Tensor:
        return torch.zeros(rows, self.size)

    def step(self, units: Tensor, state: tuple[Tensor, ...] | None) -> tuple[Tensor, tuple[Tensor, ...]]:
        if state is None:
            zeros = units.new_zeros(*units.shape[:-2], self.size, units.shape[-1])
            state = zeros, zeros
        is_gru = self.from_state.weight.shape[-2] == 3 * self.size
        state = (self._gru(units, state[0]),) if is_gru else self._lstm(units, *state)
        return state[0].clone(), state

    def gru(self, inputs: Tensor, state: Tensor) -> Tensor:
        """One step on (row, unit)."""
        return self._gru(inputs.T, state.T).T

    def lstm(self, inputs: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """One step on (row, unit)."""
        hidden, cell = self._lstm(inputs.T, state[0].T, state[1].T)
        return hidden.T, cell.T

    def _gru(self, units: Tensor, hidden: Tensor) -> Tensor:
        gates, candidate = self.from_input(units).split(2 * self.size, -2)
        gates_by_state, candidate_by_state = self.from_state(hidden).split(2 * self.size, -2)
        reset, keep = gates.add_(gates_by_state).sigmoid_().chunk(2, -2)
        return torch.lerp(candidate.addcmul_(reset, candidate_by_state).tanh_(), hidden, keep)

    def _lstm(self, units: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        return through_gates(self.from_input(units).add_(self.from_state(hidden)), cell)


def through_gates(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """An LSTM's next hidden state and cell, from the inputs of its four gates."""
    enter, keep, candidate, leave = gates.chunk(4, -2)
    cell = keep.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * cell.tanh(), cell
