"""Fully connected actors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy

# These take (..., unit, row), and may overwrite it.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda units: units,
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "unit_tanh": lambda units: units.tanh_().add_(1).div_(2),
    "softmax": lambda units: units.softmax(-2),
    "sigmoid": torch.sigmoid_,
    "elu": torch.nn.functional.elu_,
    "selu": torch.selu_,
    "sine": torch.sin,
    "leakyrelu": torch.nn.functional.leaky_relu_,
    "softplus": torch.nn.functional.softplus,
    "softsign": torch.nn.functional.softsign,
}
_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class LayerNorm:
    gain: Tensor
    offset: Tensor
    # One trainer's own norm divides by the sample's standard deviation plus epsilon, unlike torch's.
    by_sample_deviation: bool = False

    def __call__(self, units: Tensor) -> Tensor:
        variance, mean = torch.var_mean(units, -2, correction=int(self.by_sample_deviation), keepdim=True)
        spread = variance.sqrt() + _NORM_EPSILON if self.by_sample_deviation else (variance + _NORM_EPSILON).sqrt()
        return (units - mean) / spread * self.gain.float()[:, None] + self.offset.float()[:, None]


@dataclass(frozen=True)
class Layer:
    weight: Tensor  # output, input
    bias: Tensor  # output
    activation: str = "relu"
    # Between the linear map and the activation.
    norm: Callable[[Tensor], Tensor] | None = None

    def after_scaling(self, scale: Tensor, shift: Tensor) -> "Layer":
        """The layer that does `inputs * scale + shift` first, such as a frozen batch norm."""
        weight = self.weight.double()
        return replace(self, weight=weight * scale, bias=self.bias + weight @ shift.double())


@dataclass(frozen=True)
class LSTMGates:
    """Finishes an LSTM step from its four gates, where the cell that it starts from is fixed."""

    cell: Tensor

    def __call__(self, units: Tensor) -> Tensor:
        enter, keep, candidate, leave = units.chunk(4, -2)
        return leave.sigmoid() * (keep.sigmoid() * self.cell[:, None] + enter.sigmoid() * candidate.tanh()).tanh()


class Network(Policy):
    """Rows are kept as the last axis, as the particle world keeps them, so nothing is transposed in memory."""

    def __init__(self, layers: Sequence[Layer], *, discrete: bool = False) -> None:
        self.layers = [replace(layer, weight=layer.weight.float(), bias=layer.bias.float()) for layer in layers]
        self.inputs, self.outputs = layers[0].weight.shape[-1], layers[-1].weight.shape[-2]
        self.discrete = discrete

    def __call__(self, rows: Tensor) -> Tensor:
        units = rows.flatten(1).float().T
        for layer in self.layers:
            units = torch.addmm(layer.bias[:, None], layer.weight, units)
            units = ACTIVATIONS[layer.activation](layer.norm(units) if layer.norm else units)
        return units.T

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        return Decision(self(observation))

    def narrowed(self, inputs: int) -> "Network":
        """The same actor for observations that its trainer padded with zeros."""
        first, *rest = self.layers
        return Network([replace(first, weight=first.weight[:, :inputs].contiguous()), *rest], discrete=self.discrete)

    def stacked(self, policies: Sequence[Policy]) -> Policy | None:
        alike = [policy for policy in policies if type(policy) is Network and policy._outline == self._outline]
        if len(alike) < len(policies) or any(layer.norm for policy in alike for layer in policy.layers):
            return None
        layers = [
            Layer(
                torch.stack([policy.layers[depth].weight for policy in alike]),
                torch.stack([policy.layers[depth].bias for policy in alike]),
                layer.activation,
            )
            for depth, layer in enumerate(self.layers)
        ]
        return _StackedNetwork(layers, discrete=self.discrete)

    @property
    def _outline(self) -> tuple:
        return self.discrete, [(layer.weight.shape, layer.activation) for layer in self.layers]


class _StackedNetwork(Network):
    def __call__(self, rows: Tensor) -> Tensor:
        units = rows.flatten(1).float().T.unflatten(1, (len(self.layers[0].weight), -1)).transpose(0, 1)
        for layer in self.layers:
            units = ACTIVATIONS[layer.activation](torch.baddbmm(layer.bias[..., None], layer.weight, units))
        return units.transpose(0, 1).flatten(1).T
