"""Build layers from saved tensors, checking that their sizes chain."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from marl_stats.checkpoints.team import Malformed
from marl_stats.policies.mlp import Layer


def linear_names(layers: Sequence[str]) -> list[str]:
    return [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]


def linear_chain(
    weights: Mapping[str, Tensor],
    names: Sequence[str],
    owner: str,
    *,
    hidden: str = "relu",
    last: str = "none",
) -> list[Layer]:
    layers: list[Layer] = []
    for name in names:
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        sound = weight.ndim == 2 and weight.numel() > 0 and bias.shape == weight.shape[:1]
        if not sound or (layers and weight.shape[1] != len(layers[-1].bias)):
            raise Malformed(f"has layers whose sizes do not agree ({owner}, {name})")
        layers.append(Layer(weight, bias, last if name == names[-1] else hidden))
    return layers
