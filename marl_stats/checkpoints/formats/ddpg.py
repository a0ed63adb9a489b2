"""A DDPG actor with layer norms, saved as a bare state dict."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from marl_stats.checkpoints.description import Team, actor_weights, has_tensors, require_names
from marl_stats.checkpoints.networks import SOLE, linear_chain, linear_names, tensor_of
from marl_stats.policies.network import LayerNorm, Network

NAME = "DDPG"

_LAYERS = ("linear1", "linear2", "mu")


def recognises(contents: Any) -> bool:
    return has_tensors(contents, "linear1.weight", "mu.weight")


def read(contents: Mapping[str, Any]) -> Team:
    weights = actor_weights(contents, SOLE)
    # The trainer's own norm has gamma and beta. Copies that use torch's have weight and bias.
    own_norm = "ln1.gamma" in weights
    norms = [
        [f"ln{depth}.{part}" for part in (("gamma", "beta") if own_norm else ("weight", "bias"))] for depth in (1, 2)
    ]
    require_names(weights, [*linear_names(_LAYERS), *norms[0], *norms[1]], SOLE)
    layers = linear_chain(weights, _LAYERS, SOLE, last="tanh")
    for depth, names in enumerate(norms):
        gain, offset = (tensor_of(weights, name, SOLE, len(layers[depth].bias)) for name in names)
        layers[depth] = replace(layers[depth], norm=LayerNorm(gain, offset, by_sample_deviation=own_norm))
    return Team(NAME, (Network(layers),), (weights,), usual_rules=None, scales_actions=True)
