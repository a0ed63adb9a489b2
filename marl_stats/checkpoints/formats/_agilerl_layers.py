"""The layers of AgileRL's evolvable MLP, which its old and its current files share."""

import itertools
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.networks import Layer, LayerNorm, Linear
from marl_stats.checkpoints.weights import UnknownNetwork

# GELU is left out: AgileRL has had both the exact one and an approximation under that name.
_ACTIVATIONS = ("relu", "tanh", "elu", "leakyrelu", "sigmoid", "softplus", "softsign", "softmax")


def activation_named(name: Any, owner: str) -> list[str]:
    """AgileRL's activation as layers: none, or one."""
    if name is None or name == "Identity":
        return []
    if not isinstance(name, str) or name.lower() not in _ACTIVATIONS:
        raise UnknownNetwork(
            f"uses an activation that we do not know ({owner}, {name if isinstance(name, str) else '?'})"
        )
    return [name.lower()]


def evolvable_mlp(weights: Mapping[str, Tensor], prefix: str, first: int, hidden: list[str]) -> list[Layer | str]:
    """The layers up to the output's activation. Hidden ones are numbered from `first`."""
    layers: list[Layer | str] = []
    for depth in itertools.count(first):
        if f"{prefix}linear_layer_{depth}.weight" not in weights:
            break
        layers.append(Linear(f"{prefix}linear_layer_{depth}"))
        if f"{prefix}layer_norm_{depth}.weight" in weights:
            layers.append(LayerNorm(f"{prefix}layer_norm_{depth}"))
        layers += hidden
    return [*layers, Linear(f"{prefix}linear_layer_output")]
