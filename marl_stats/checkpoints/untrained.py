"""Tell from their values whether weights are still as a library made them."""

import math

from torch import Tensor

from marl_stats.checkpoints.format import Actor

_FEWEST_WEIGHTS = 64  # Fewer could lie within the bounds by chance.
_ROUNDING = 1e-3


def looks_untrained(actor: Actor) -> bool:
    """Whether the biases never moved from zero, or each layer still fills the range that it was drawn from.

    A few steps of any optimiser take the largest weights past that range.
    """
    matrices = [tensor for name, tensor in actor.weights.items() if tensor.ndim == 2 and "_hh" not in name]
    large = [matrix for matrix in matrices if matrix.numel() >= _FEWEST_WEIGHTS]
    biases = [tensor for name, tensor in actor.weights.items() if "bias" in name.rpartition(".")[2]]
    if not large:
        return False
    if biases and not any(bias.any() for bias in biases) and all(matrix.all() for matrix in large):
        return True
    # Many trainers start their last layer in a much smaller range.
    *hidden, last = large
    is_last_within = float(last.abs().max()) <= max(_bounds(last)) * (1 + _ROUNDING)
    return all(map(_fills_its_range, hidden or [last])) and is_last_within


def _bounds(matrix: Tensor) -> list[float]:
    """torch's own, the same by the outputs, Glorot's, and those of a GRU and an LSTM."""
    outputs, inputs = matrix.shape
    return [size**-0.5 for size in (inputs, outputs, outputs / 3, outputs / 4)] + [math.sqrt(6 / (inputs + outputs))]


def _fills_its_range(matrix: Tensor) -> bool:
    largest, count = float(matrix.abs().max()), matrix.numel()
    # The largest of n uniform draws falls short of the bound by more than 12 / n once in 160,000 times.
    return any(1 - 12 / count - _ROUNDING <= largest / bound <= 1 + _ROUNDING for bound in _bounds(matrix))
