"""The one network builder. A format lists an actor's layers by the names of their tensors, and this builds them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from marl_stats.checkpoints.weights import SOLE, Malformed, UnknownNetwork, linear_names, require_names
from marl_stats.policies.network import Network
from marl_stats.policies.operations import (
    ACTIVATIONS,
    EPSILON,
    Activation,
    Convolution,
    Dense,
    Gaussian,
    Operation,
    Recurrent,
    Scaling,
    Standardising,
)
from marl_stats.policies.recurrence import Cell


@dataclass
class Builder:
    """A network under construction. It checks that the layers' sizes chain."""

    weights: Mapping[str, Tensor]
    owner: str = SOLE
    inputs: int | None = None
    operations: list[Operation | Recurrent] = field(default_factory=list)
    outputs: int | None = None

    def tensor(self, name: str, *shape: int | None) -> Tensor:
        """A tensor with this shape, in which None stands for any size but zero."""
        if name not in self.weights:
            raise UnknownNetwork(f"holds a network that we do not know: {self.owner} lacks {name}")
        tensor = self.weights[name]
        sizes = zip(tensor.shape, shape, strict=False)
        if tensor.ndim != len(shape) or not all(size and wanted in (None, size) for size, wanted in sizes):
            raise Malformed(f"has layers whose sizes do not agree ({self.owner}, {name})")
        return tensor.float()

    def cell(self, names: Sequence[str], gates: int, inputs: int | None) -> Cell:
        """A GRU, which has 3 gates, or an LSTM, which has 4. `names` are as `cell_names` gives, or the first two."""
        size = self.tensor(names[1], None, None).shape[1]
        return Cell(self.dense(names[0::2], inputs, gates * size), self.dense(names[1::2], size, gates * size))

    def dense(self, names: Sequence[str], inputs: int | None, outputs: int | None = None) -> Dense:
        """A linear map, from the names of its weight and of its bias if it has one."""
        weight = self.tensor(names[0], outputs, inputs)
        return Dense(weight, self.tensor(names[1], len(weight)) if len(names) > 1 else weight.new_zeros(len(weight)))

    def add(self, operation: Operation | Recurrent, inputs: int | None = None, outputs: int | None = None) -> None:
        self.operations.append(operation)
        self.inputs, self.outputs = self.inputs or inputs, outputs or self.outputs


@dataclass(frozen=True)
class Layer(ABC):
    """The description of one layer, whose tensors are called `name`.`part`. A format can bring layers of its own."""

    name: str
    parts: tuple[str, ...] = ("weight", "bias")
    # Whether it only turns outputs into an action, so that a user's `head` takes its place.
    in_head: ClassVar[bool] = False

    @property
    def tensors(self) -> list[str]:
        return [f"{self.name}.{part}".removeprefix(".") for part in self.parts]

    @abstractmethod
    def add_to(self, builder: Builder) -> None: ...


# A name stands for that activation.
Layers = Sequence[Layer | str]


class Linear(Layer):
    """torch's Linear. `parts` names its weight, and its bias if it has one."""

    def add_to(self, builder: Builder) -> None:
        dense = builder.dense(self.tensors, builder.outputs)
        if builder.operations and isinstance(scaling := builder.operations[-1], Scaling):
            builder.operations.pop()
            dense = scaling.folded_into(dense)
        builder.add(dense, dense.weight.shape[1], len(dense.weight))


@dataclass(frozen=True)
class GRU(Layer):
    """torch's GRUCell, or one layer of its GRU. The state starts each episode as zeros."""

    parts: tuple[str, ...] = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    gates: ClassVar[int] = 3

    def add_to(self, builder: Builder) -> None:
        cell = builder.cell(self.tensors, self.gates, builder.outputs)
        builder.add(cell, cell.from_input.weight.shape[1], cell.size)


class LSTM(GRU):
    """torch's LSTMCell, or one layer of its LSTM."""

    gates = 4


@dataclass(frozen=True)
class BatchNorm(Layer):
    """torch's BatchNorm1d, with the statistics that it kept in training. `parts` may name those alone."""

    parts: tuple[str, ...] = ("weight", "bias", "running_mean", "running_var")
    epsilon: float = EPSILON

    def add_to(self, builder: Builder) -> None:
        width = len(builder.tensor(self.tensors[0], builder.outputs))
        *affine, mean, variance = (builder.tensor(name, width).double() for name in self.tensors)
        gain, offset = affine or (torch.ones_like(mean), torch.zeros_like(mean))
        if variance.min() < 0:
            raise Malformed(f"has a damaged input normalisation ({builder.owner}, {self.name})")
        scale = gain / (variance + self.epsilon).sqrt()
        builder.add(Scaling(scale, offset - mean * scale), width, width)


@dataclass(frozen=True)
class LayerNorm(Layer):
    """torch's LayerNorm. `parts` names its gain and its offset, and is empty if it has neither."""

    by_sample_deviation: bool = False
    epsilon: float = EPSILON

    def add_to(self, builder: Builder) -> None:
        builder.add(Standardising(self.by_sample_deviation, self.epsilon))
        if self.parts:
            gain = builder.tensor(self.tensors[0], builder.outputs)
            builder.add(
                Scaling(gain.double(), builder.tensor(self.tensors[1], len(gain)).double()), len(gain), len(gain)
            )


@dataclass(frozen=True, kw_only=True)
class Spread(Layer):
    """Where a Gaussian actor's noise comes in, when actions are sampled. The layer before gives means, then spreads."""

    gaussian: Gaussian = field(default_factory=Gaussian)
    name: str = ""
    parts: tuple[str, ...] = ()

    def add_to(self, builder: Builder) -> None:
        if not builder.outputs or builder.outputs % 2:
            raise Malformed(f"does not give a mean and a spread for each of its outputs ({builder.owner})")
        builder.add(self.gaussian, outputs=builder.outputs // 2)


@dataclass(frozen=True, kw_only=True)
class FixedSpread(Layer):
    """The same, where the layer before gives only means, and the deviations do not depend on the observation."""

    log_deviations: tuple[float, ...]
    name: str = ""
    parts: tuple[str, ...] = ()
    in_head = True

    def add_to(self, builder: Builder) -> None:
        if (size := len(self.log_deviations)) != builder.outputs:
            raise Malformed(f"does not give a mean and a spread for each of its outputs ({builder.owner})")
        builder.add(Dense(torch.eye(2 * size, size), torch.tensor([*[0.0] * size, *self.log_deviations])))
        builder.add(Gaussian())


@dataclass(frozen=True, kw_only=True)
class Convolutions(Layer):
    """torch's Conv2d layers over square images, each followed by ReLU. They come first in a network."""

    strides: Mapping[str, int]  # By the layers' names.
    side: int
    name: str = ""

    @property
    def tensors(self) -> list[str]:
        return linear_names(list(self.strides))

    def add_to(self, builder: Builder) -> None:
        layers, channels, sides = [], None, [self.side, self.side]
        for name, stride in self.strides.items():
            kernel = builder.tensor(f"{name}.weight", None, channels, None, None)
            layers.append((kernel, builder.tensor(f"{name}.bias", channels := len(kernel)), stride))
            sides = [(side - reach) // stride + 1 for side, reach in zip(sides, kernel.shape[2:], strict=True)]
            if min(sides) < 1:
                raise Malformed(
                    f"has convolutions too large for an image of {self.side} x {self.side} ({builder.owner})"
                )
        image_shape = layers[0][0].shape[1], self.side, self.side
        builder.add(Convolution(layers, image_shape), math.prod(image_shape), len(kernel) * math.prod(sides))


def chain(names: Sequence[str], hidden: str = "relu", last: str | None = None) -> list[Layer | str]:
    """Linear layers with one activation between them, and another after the last.

    >>> chain(["fc1", "fc2"], last="tanh") == [Linear("fc1"), "relu", Linear("fc2"), "tanh"]
    True
    """
    layers: list[Layer | str] = []
    for name in names:
        layers += [Linear(name), hidden]
    return [*layers[:-1], last] if last else layers[:-1]


def build(weights: Mapping[str, Tensor], layers: Layers, inputs: int | None = None, owner: str = SOLE) -> Network:
    """The network that these layers describe. It may use only some of the weights."""
    builder = Builder(weights, owner, inputs, outputs=inputs)
    for layer in layers:
        if isinstance(layer, Layer):
            layer.add_to(builder)
        elif (activation := Activation.named(layer)) and builder.operations:
            builder.add(activation)
        else:
            raise Malformed(f"is described with {layer!r} where it needs a layer, or one of {', '.join(ACTIVATIONS)}")
    if not (builder.inputs and builder.outputs):
        raise UnknownNetwork(f"holds a network that we do not know: {owner} has no layers")
    first = builder.operations[0]
    image_shape = first.image_shape if isinstance(first, Convolution) else None
    return Network(builder.operations, builder.inputs, builder.outputs, image_shape=image_shape)


def build_whole(weights: Mapping[str, Tensor], layers: Layers, owner: str) -> Network:
    """The network that these layers describe, refused if they leave any of the weights unused."""
    require_names(weights, [name for layer in layers if isinstance(layer, Layer) for name in layer.tensors], owner)
    return build(weights, layers, owner=owner)
