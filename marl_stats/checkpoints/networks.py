"""Build layers from saved tensors, checking that their sizes chain."""

import itertools
from collections.abc import Mapping, Sequence

from torch import Tensor

from marl_stats.checkpoints.description import Malformed, require_names
from marl_stats.policies.convolution import Convolutions
from marl_stats.policies.network import Layer, Network
from marl_stats.policies.recurrence import Cell

SOLE = "the agent"


def linear_names(layers: Sequence[str]) -> list[str]:
    return [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]


def tensor_of(weights: Mapping[str, Tensor], name: str, owner: str, *shape: int | None) -> Tensor:
    """A tensor with this shape, in which None stands for any size but zero."""
    if name not in weights:
        raise Malformed(f"holds a network that we do not know: {owner} lacks {name}")
    tensor = weights[name]
    sizes = zip(tensor.shape, shape, strict=False)
    if tensor.ndim != len(shape) or not all(size and wanted in (None, size) for size, wanted in sizes):
        raise Malformed(f"has layers whose sizes do not agree ({owner}, {name})")
    return tensor.float()


def linear_chain(
    weights: Mapping[str, Tensor],
    names: Sequence[str],
    owner: str,
    *,
    hidden: str = "relu",
    last: str = "none",
    inputs: int | None = None,
) -> list[Layer]:
    layers: list[Layer] = []
    for name in names:
        weight = tensor_of(weights, f"{name}.weight", owner, None, len(layers[-1].bias) if layers else inputs)
        bias = tensor_of(weights, f"{name}.bias", owner, len(weight))
        layers.append(Layer(weight, bias, last if name == names[-1] else hidden))
    return layers


def require_chain(layers: list[Layer], owner: str) -> list[Layer]:
    if any(len(first.bias) != second.weight.shape[1] for first, second in itertools.pairwise(layers)):
        raise Malformed(f"has layers whose sizes do not agree ({owner})")
    return layers


def plain_actor(
    weights: Mapping[str, Tensor], names: Sequence[str], owner: str, last: str, *, discrete: bool = False
) -> Network:
    """Linear layers with ReLU between them, and nothing else."""
    require_names(weights, linear_names(names), owner)
    return Network(linear_chain(weights, names, owner, last=last), discrete=discrete)


def convolutions(weights: Mapping[str, Tensor], strides: Mapping[str, int], side: int, owner: str) -> Convolutions:
    """Unpadded convolutions over square images, each with its stride."""
    layers: list[tuple[Tensor, Tensor, int]] = []
    for name, stride in strides.items():
        kernel = tensor_of(weights, f"{name}.weight", owner, None, len(layers[-1][0]) if layers else None, None, None)
        layers.append((kernel, tensor_of(weights, f"{name}.bias", owner, len(kernel)), stride))
    stack = Convolutions(layers, side)
    if not stack.outputs:
        raise Malformed(f"has convolutions too large for an image of {side} x {side} ({owner})")
    return stack


def cell_names(prefix: str, suffix: str = "") -> list[str]:
    return [f"{prefix}.{kind}_{part}{suffix}" for kind in ("weight", "bias") for part in ("ih", "hh")]


def recurrent_cell(
    weights: Mapping[str, Tensor], names: Sequence[str], gates: int, inputs: int | None, owner: str
) -> Cell:
    size = tensor_of(weights, names[1], owner, None, None).shape[1]
    shapes = ((gates * size, inputs), (gates * size, size), (gates * size,), (gates * size,))
    return Cell(*(tensor_of(weights, name, owner, *shape) for name, shape in zip(names, shapes, strict=True)))


def network(
    weights: Mapping[str, Tensor], names: Sequence[str], inputs: int | None, last: str = "none", hidden: str = "relu"
) -> Network:
    """A part of a single agent's network."""
    return Network(linear_chain(weights, names, SOLE, hidden=hidden, last=last, inputs=inputs))
