"""Fully connected actors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy

# These work in place, on (..., unit, row).
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda units: units,
    "relu": torch.relu_,
    "tanh": torch.tanh_,
}


@dataclass(frozen=True)
class Layer:
    weight: Tensor  # output, input
    bias: Tensor  # output
    activation: str = "relu"

    def after_scaling(self, scale: Tensor, shift: Tensor) -> "Layer":
        """The layer that does `inputs * scale + shift` first, such as a frozen batch norm."""
        weight = self.weight.double()
        return replace(self, weight=weight * scale, bias=self.bias + weight @ shift.double())


class MLP(Policy):
    """Rows are kept as the last axis, as the particle world keeps them, so nothing is transposed in memory."""

    def __init__(self, layers: Sequence[Layer], *, discrete: bool) -> None:
        self.layers = [Layer(layer.weight.float(), layer.bias.float(), layer.activation) for layer in layers]
        self.inputs, self.outputs = layers[0].weight.shape[-1], layers[-1].weight.shape[-2]
        self.discrete = discrete

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        units = observation.T
        for layer in self.layers:
            units = ACTIVATIONS[layer.activation](torch.addmm(layer.bias[:, None], layer.weight, units))
        return Decision(units.T)

    def stacked(self, policies: Sequence[Policy]) -> Policy | None:
        alike = [policy for policy in policies if type(policy) is MLP and policy._outline == self._outline]
        if len(alike) < len(policies):
            return None
        layers = [
            Layer(
                torch.stack([policy.layers[depth].weight for policy in alike]),
                torch.stack([policy.layers[depth].bias for policy in alike]),
                layer.activation,
            )
            for depth, layer in enumerate(self.layers)
        ]
        return _StackedMLP(layers, discrete=self.discrete)

    @property
    def _outline(self) -> tuple:
        return self.discrete, [(layer.weight.shape, layer.activation) for layer in self.layers]


class _StackedMLP(MLP):
    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        units = observation.T.unflatten(1, (len(self.layers[0].weight), -1)).transpose(0, 1)
        for layer in self.layers:
            units = ACTIVATIONS[layer.activation](torch.baddbmm(layer.bias[..., None], layer.weight, units))
        return Decision(units.transpose(0, 1).flatten(1).T)
