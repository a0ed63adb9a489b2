"""The steps that networks are made of. Each takes and gives (unit, row)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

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
EPSILON = 1e-5  # torch's, in its norms.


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
        spread = variance.sqrt() + EPSILON if self.by_sample_deviation else (variance + EPSILON).sqrt()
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
