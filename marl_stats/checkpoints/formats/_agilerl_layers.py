"""The layers of AgileRL's evolvable MLP, which its old and its current files share."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.description import Malformed
from marl_stats.checkpoints.networks import linear_chain
from marl_stats.policies.network import Layer, LayerNorm

# GELU is left out: AgileRL has had both the exact one and an approximation under that name.
_ACTIVATIONS = ("relu", "tanh", "elu", "leakyrelu", "sigmoid", "softplus", "softsign", "softmax")


def activation_named(name: Any, owner: str) -> str:
    if name is None or name == "Identity":
        return "none"
    if not isinstance(name, str) or name.lower() not in _ACTIVATIONS:
        raise Malformed(f"uses an activation that we do not know ({owner}, {name if isinstance(name, str) else '?'})")
    return name.lower()


def evolvable_mlp(
    weights: Mapping[str, Tensor], prefix: str, first: int, owner: str, *, hidden: str, last: str
) -> tuple[list[Layer], list[str]]:
    """The layers, and the names of the tensors that went into them."""
    depths = list(
        itertools.takewhile(lambda depth: f"{prefix}linear_layer_{depth}.weight" in weights, itertools.count(first))
    )
    linear = [f"{prefix}linear_layer_{depth}" for depth in [*depths, "output"]]
    layers = linear_chain(weights, linear, owner, hidden=hidden, last=last)
    used = [f"{name}.{part}" for name in linear for part in ("weight", "bias")]
    for place, depth in enumerate(depths):
        names = [f"{prefix}layer_norm_{depth}.{part}" for part in ("weight", "bias")]
        if all(name in weights and weights[name].shape == layers[place].bias.shape for name in names):
            layers[place] = replace(layers[place], norm=LayerNorm(weights[names[0]], weights[names[1]]))
            used += names
    return layers, used
