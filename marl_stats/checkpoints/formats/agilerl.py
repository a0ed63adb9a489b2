"""MADDPG and MATD3 as AgileRL 2 saves them, with an encoder and a head for each agent or group of agents."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.checkpoints.containers.inert import to_array
from marl_stats.checkpoints.description import Malformed, Team, actor_weights, limit_agents, require_names
from marl_stats.checkpoints.formats._agilerl_layers import activation_named, evolvable_mlp
from marl_stats.checkpoints.networks import require_chain
from marl_stats.policies.network import Layer, LayerNorm, Network

NAME = "AgileRL 2"

# The lowest value of each bounded output activation. The highest is 1.
_FLOORS = {"tanh": -1, "softsign": -1, "sigmoid": 0, "softmax": 0}


def recognises(contents: Any) -> bool:
    return isinstance(contents, Mapping) and {"network_info", "agent_ids"} <= set(contents)


def read(contents: Mapping[str, Any]) -> Team:
    names, modules = contents["agent_ids"], contents["network_info"]["modules"]
    if contents.get("algo") not in ("MADDPG", "MATD3"):
        raise Malformed("is from an AgileRL algorithm other than MADDPG and MATD3")
    limit_agents(len(names))
    states, described = modules["actors_state_dict"], modules["actors_init_dict"]
    # Agents whose names differ only in their number may share one network.
    networks = [name if name in states else name.rpartition("_")[0] for name in map(str.__str__, names)]
    weights = [actor_weights(states[network], network) for network in networks]
    policies = [_actor(own, described[network], network) for own, network in zip(weights, networks, strict=True)]
    return Team(NAME, tuple(policies), tuple(weights), usual_rules="mpe2", names=tuple(names))


def _actor(weights: Mapping[str, Tensor], described: Mapping[str, Any], owner: str) -> Network:
    space, seen = described["action_space"], described["observation_space"]
    if seen.kind != "Box" or space.kind not in ("Box", "Discrete") or "hidden_size" not in described["encoder_config"]:
        raise Malformed(f"has an actor that is not an MLP from a Box to a Box or a Discrete ({owner})")
    layers, used = [], []
    for prefix, config in (("encoder.model.encoder_", "encoder_config"), ("head_net.model.actor_", "head_config")):
        settings = described[config]
        output = settings["output_activation"]
        is_logits = config == "head_config" and space.kind == "Discrete" and output in ("GumbelSoftmax", "Softmax")
        hidden, last = (
            activation_named(settings["activation"], owner),
            activation_named(None if is_logits else output, owner),
        )
        part, names = evolvable_mlp(weights, prefix, 1, owner, hidden=hidden, last=last)
        # This norm has no weights, so only the settings tell of it.
        if settings.get("output_layernorm"):
            part[-1] = replace(
                part[-1], norm=LayerNorm(torch.ones_like(part[-1].bias), torch.zeros_like(part[-1].bias))
            )
        layers += part
        used += names
    require_names(weights, used, owner)
    if space.kind == "Box":
        layers += _rescaling(to_array(space.get("low")), to_array(space.get("high")), layers[-1].activation, owner)
    return Network(require_chain(layers, owner), discrete=space.kind == "Discrete")


def _rescaling(low: np.ndarray | None, high: np.ndarray | None, activation: str, owner: str) -> list[Layer]:
    if low is None or high is None or low.ndim != 1 or len(low) > 1000 or activation not in _FLOORS:
        raise Malformed(f"has an action space or an output activation that cannot be scaled ({owner})")
    if not np.isfinite([low, high]).all():
        return []
    scale = (high - low) / (1 - _FLOORS[activation])
    return [Layer(torch.from_numpy(np.diag(scale)), torch.from_numpy(high - scale), "none")]
