"""The steps that networks are made of. Each takes and gives (unit, row)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Operation = Callable[[Tensor], Tensor]

# These may overwrite what they are given.
ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "leaky_relu": functional.leaky_relu_,
    "elu": functional.elu_,
    "selu": torch.selu_,
    "gelu": functional.gelu,
    "softplus": functional.softplus,
    "silu": functional.silu,
    "sigmoid": torch.sigmoid_,
    "gelu_tanh": lambda units: functional.gelu(units, approximate="tanh"),
    "mish": functional.mish,
    "hardswish": functional.hardswish,
    "relu6": functional.relu6,
    "softsign": functional.softsign,
    "sine": torch.sin,
    "identity": lambda units: units,
    "softmax": lambda units: units.softmax(-2),
    "scaled_tanh": lambda units: units.tanh_().add_(1).div_(2),
}
# These finish a head whose first half a saved graph or a format holds.
_ENDINGS: dict[str, Callable[..., Tensor]] = {
    "log": lambda units: units.clamp_(min=1e-30).log_(),
    "unit_interval": lambda units: units.add_(1).div_(2),
    "unit_clip": lambda units: units.clamp_(0, 1),
}
_OTHER_NAMES = {"swish": "silu", "lrelu": "leaky_relu", "linear": "identity", "none": "identity"}
_WITH_A_PARAMETER = ("leaky_relu", "elu")
EPSILON = 1e-5  # torch's, in its norms.


class Recurrent(ABC):
    """A step that carries a state from one observation to the next."""

    @abstractmethod
    def step(self, units: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The output, which later steps may overwrite, and the next state. The first state is None."""


@dataclass(frozen=True)
class Activation:
    """One of `ACTIVATIONS`. `parameter` is a leaky ReLU's slope or an ELU's alpha, where that is not torch's."""

    name: str
    parameter: float | None = None

    @staticmethod
    def named(text: str) -> "Activation | None":
        """The activation that a text names, if any.

        >>> print(Activation.named("LeakyReLU:0.2"), Activation.named("swish"), Activation.named("relu:1"))
        leaky_relu:0.2 silu None
        """
        word, colon, number = text.lower().replace("_", "").partition(":")
        names = {name.replace("_", ""): name for name in (*ACTIVATIONS, *_ENDINGS)} | _OTHER_NAMES
        name = names.get(word.replace("-", "").strip())
        if name and not colon:
            return Activation(name)
        if name in _WITH_A_PARAMETER and number.replace(".", "", 1).isdecimal():
            return Activation(name, float(number))
        return None

    def __str__(self) -> str:
        return self.name if self.parameter is None else f"{self.name}:{self.parameter:g}"

    def __call__(self, units: Tensor) -> Tensor:
        function = ACTIVATIONS.get(self.name) or _ENDINGS[self.name]
        return function(units) if self.parameter is None else function(units, self.parameter)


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
        return units * self.scale.float()[..., None] + self.shift.float()[..., None]

    def folded_into(self, dense: Dense) -> Dense:
        weight = dense.weight.double()
        return Dense((weight * self.scale).float(), (dense.bias + weight @ self.shift).float())


@dataclass(frozen=True)
class Standardising:
    """Gives each row a mean of 0 and a deviation of 1, as a layer norm does before its gain and offset."""

    # One trainer's own norm divides by the sample's standard deviation plus epsilon, unlike torch's.
    by_sample_deviation: bool = False
    epsilon: float = EPSILON

    def __call__(self, units: Tensor) -> Tensor:
        # torch.var_mean is several times slower along this axis.
        centred = units - units.mean(-2, keepdim=True)
        squares, count = centred.square().sum(-2, keepdim=True), units.shape[-2]
        if self.by_sample_deviation:
            return centred.div_((squares / (count - 1)).sqrt_() + self.epsilon)
        return centred.div_((squares / count + self.epsilon).sqrt_())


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
