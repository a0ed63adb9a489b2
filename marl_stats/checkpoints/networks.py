"""The one network builder. A format lists an actor's layers by the names of their tensors, and this builds them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from marl_stats.checkpoints.weights import SOLE, Malformed, linear_names, require_names
from marl_stats.policies.network import Network
from marl_stats.policies.operations import (
    ACTIVATIONS,
    EPSILON,
    Activation,
    Convolution,
    Dense,
    Operation,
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
    operations: list[Operation] = field(default_factory=list)
    outputs: int | None = None

    def tensor(self, name: str, *shape: int | None) -> Tensor:
        """A tensor with this shape, in which None stands for any size but zero."""
        if name not in self.weights:
            raise Malformed(f"holds a network that we do not know: {self.owner} lacks {name}")
        tensor = self.weights[name]
        sizes = zip(tensor.shape, shape, strict=False)
        if tensor.ndim != len(shape) or not all(size and wanted in (None, size) for size, wanted in sizes):
            raise Malformed(f"has layers whose sizes do not agree ({self.owner}, {name})")
        return tensor.float()

    def cell(self, names: Sequence[str], gates: int, inputs: int | None) -> Cell:
        """A GRU, which has 3 gates, or an LSTM, which has 4."""
        size = self.tensor(names[1], None, None).shape[1]
        shapes = ((gates * size, inputs), (gates * size, size), (gates * size,), (gates * size,))
        return Cell(*(self.tensor(name, *shape) for name, shape in zip(names, shapes, strict=True)))

    def add(self, operation: Operation, inputs: int | None = None, outputs: int | None = None) -> None:
        self.operations.append(operation)
        self.inputs, self.outputs = self.inputs or inputs, outputs or self.outputs


@dataclass(frozen=True)
class Layer(ABC):
    """The description of one layer, whose tensors are called `name`.`part`. A format can bring layers of its own."""

    name: str
    parts: tuple[str, ...] = ("weight", "bias")

    @property
    def tensors(self) -> list[str]:
        return [f"{self.name}.{part}" for part in self.parts]

    @abstractmethod
    def add_to(self, builder: Builder) -> None: ...


# A name stands for that activation.
Layers = Sequence[Layer | str]


class Linear(Layer):
    """torch's Linear. `parts` names its weight, and its bias if it has one."""

    def add_to(self, builder: Builder) -> None:
        weight = builder.tensor(self.tensors[0], None, builder.outputs)
        bias = builder.tensor(self.tensors[1], len(weight)) if len(self.parts) > 1 else weight.new_zeros(len(weight))
        dense = Dense(weight, bias)
        if builder.operations and isinstance(scaling := builder.operations[-1], Scaling):
            builder.operations.pop()
            dense = scaling.folded_into(dense)
        builder.add(dense, weight.shape[1], len(weight))


@dataclass(frozen=True)
class BatchNorm(Layer):
    """torch's BatchNorm1d, with the statistics that it kept in training."""

    parts: tuple[str, ...] = ("weight", "bias", "running_mean", "running_var")

    def add_to(self, builder: Builder) -> None:
        width = len(builder.tensor(self.tensors[0], builder.outputs))
        gain, offset, mean, variance = (builder.tensor(name, width).double() for name in self.tensors)
        if variance.min() < 0:
            raise Malformed(f"has a damaged input normalisation ({builder.owner}, {self.name})")
        scale = gain / (variance + EPSILON).sqrt()
        builder.add(Scaling(scale, offset - mean * scale), width, width)


@dataclass(frozen=True)
class LayerNorm(Layer):
    """torch's LayerNorm. `parts` names its gain and its offset, and is empty if it has neither."""

    by_sample_deviation: bool = False

    def add_to(self, builder: Builder) -> None:
        builder.add(Standardising(self.by_sample_deviation))
        if self.parts:
            gain = builder.tensor(self.tensors[0], builder.outputs)
            builder.add(
                Scaling(gain.double(), builder.tensor(self.tensors[1], len(gain)).double()), len(gain), len(gain)
            )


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
        elif layer in ACTIVATIONS and builder.operations:
            builder.add(Activation(layer))
        else:
            raise Malformed(f"is described with {layer!r} where it needs a layer, or one of {', '.join(ACTIVATIONS)}")
    if not (builder.inputs and builder.outputs):
        raise Malformed(f"holds a network that we do not know: {owner} has no layers")
    first = builder.operations[0]
    image_shape = first.image_shape if isinstance(first, Convolution) else None
    return Network(builder.operations, builder.inputs, builder.outputs, image_shape=image_shape)


def build_whole(weights: Mapping[str, Tensor], layers: Layers, owner: str) -> Network:
    """The network that these layers describe, refused if they leave any of the weights unused."""
    require_names(weights, [name for layer in layers if isinstance(layer, Layer) for name in layer.tensors], owner)
    return build(weights, layers, owner=owner)
