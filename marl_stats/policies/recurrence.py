"""Recurrent cells, from saved tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Cell:
    """The weights of a GRU or an LSTM, in torch's layout."""

    from_input: Tensor
    from_state: Tensor
    input_bias: Tensor
    state_bias: Tensor

    @property
    def size(self) -> int:
        return self.from_state.shape[1]

    def zeros(self, rows: int) -> Tensor:
        return torch.zeros(rows, self.size)

    def gru(self, inputs: Tensor, state: Tensor) -> Tensor:
        return torch.gru_cell(inputs, state, self.from_input, self.from_state, self.input_bias, self.state_bias)

    def lstm(self, inputs: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return torch.lstm_cell(inputs, state, self.from_input, self.from_state, self.input_bias, self.state_bias)
