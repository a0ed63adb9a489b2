"""Feed-forward networks, as a list of operations on (unit, row).

Rows are the last axis, as the particle world keeps them, so nothing is transposed in memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy

Operation = Callable[[Tensor], Tensor]

# These may overwrite what they are given.
ACTIVATIONS: dict[str, Operation] = {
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
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Activation:
    """One of `ACTIVATIONS`."""

    name: str

    def __call__(self, units: Tensor) -> Tensor:
        return ACTIVATIONS[self.name](units)


@dataclass(frozen=True)
class Dense:
    """A linear map. With a leading axis on its tensors, it is one map for each share of the rows."""

    weight: Tensor  # output, input
    bias: Tensor  # output

    def __call__(self, units: Tensor) -> Tensor:
        multiply = torch.addmm if self.weight.ndim == 2 else torch.baddbmm
        return multiply(self.bias[..., None], self.weight, units)


@dataclass(frozen=True)
class Scaling:
    """Each unit times its scale, plus its shift: what is left of a batch norm after training."""

    scale: Tensor
    shift: Tensor

    def __call__(self, units: Tensor) -> Tensor:
        return units * self.scale.float()[:, None] + self.shift.float()[:, None]

    def folded_into(self, dense: Dense) -> Dense:
        weight = dense.weight.double()
        return Dense((weight * self.scale).float(), (dense.bias + weight @ self.shift).float())


@dataclass(frozen=True)
class Standardising:
    """Gives each row a mean of 0 and a deviation of 1, as a layer norm does before its gain and offset."""

    # One trainer's own norm divides by the sample's standard deviation plus epsilon, unlike torch's.
    by_sample_deviation: bool = False

    def __call__(self, units: Tensor) -> Tensor:
        variance, mean = torch.var_mean(units, -2, correction=int(self.by_sample_deviation), keepdim=True)
        spread = variance.sqrt() + NORM_EPSILON if self.by_sample_deviation else (variance + NORM_EPSILON).sqrt()
        return (units - mean) / spread


@dataclass(frozen=True)
class Convolution:
    """Unpadded convolutions with ReLU after each, from flat images to flat features."""

    layers: Sequence[tuple[Tensor, Tensor, int]]  # Kernel, bias and stride.
    image_shape: tuple[int, ...]

    def __call__(self, units: Tensor) -> Tensor:
        images = units.T.reshape(-1, *self.image_shape)
        for kernel, bias, stride in self.layers:
            images = torch.conv2d(images, kernel, bias, stride).relu_()
        return images.flatten(1).T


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
