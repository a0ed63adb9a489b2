"""MADDPG and MATD3 as AgileRL 2 saves them, with an encoder and a head for each agent or group of agents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.checkpoints.containers.inert import to_array
from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.formats._agilerl_layers import activation_named, evolvable_mlp
from marl_stats.checkpoints.networks import Builder, Layer, LayerNorm
from marl_stats.checkpoints.weights import Malformed, UnknownNetwork, actor_weights, has_keys, limit_agents
from marl_stats.policies.operations import Dense

# The lowest value of each bounded output activation. The highest is 1.
_FLOORS = {"tanh": -1, "softsign": -1, "sigmoid": 0, "softmax": 0}


@dataclass(frozen=True, kw_only=True)
class _Stretch(Layer):
    """Takes the outputs from their activation's range to the action space's bounds."""

    scale: np.ndarray
    high: np.ndarray
    in_head = True

    def add_to(self, builder: Builder) -> None:
        if len(self.scale) != builder.outputs:
            raise Malformed(f"has layers whose sizes do not agree ({builder.owner})")
        builder.add(Dense(torch.tensor(np.diag(self.scale)).float(), torch.tensor(self.high - self.scale).float()))


def _read(saved: CheckpointPath) -> Description:
    contents = saved.contents
    names, modules = contents["agent_ids"], contents["network_info"]["modules"]
    if contents.get("algo") not in ("MADDPG", "MATD3"):
        raise UnknownNetwork("is from an AgileRL algorithm other than MADDPG and MATD3")
    limit_agents(len(names))
    states, described = modules["actors_state_dict"], modules["actors_init_dict"]
    # Agents whose names differ only in their number may share one network.
    networks = [name if name in states else name.rpartition("_")[0] for name in map(str.__str__, names)]
    actors = [_actor(actor_weights(states[network], network), described[network], network) for network in networks]
    return Description(actors, usual_rules="mpe2", names=tuple(names))


def _actor(weights: Mapping[str, Tensor], described: Mapping[str, Any], owner: str) -> Actor:
    space, seen = described["action_space"], described["observation_space"]
    if seen.kind != "Box" or space.kind not in ("Box", "Discrete") or "hidden_size" not in described["encoder_config"]:
        raise UnknownNetwork(f"has an actor that is not an MLP from a Box to a Box or a Discrete ({owner})")
    layers: list[Layer | str] = []
    for prefix, config in (("encoder.model.encoder_", "encoder_config"), ("head_net.model.actor_", "head_config")):
        settings = described[config]
        output = settings["output_activation"]
        layers += evolvable_mlp(weights, prefix, 1, activation_named(settings["activation"], owner))
        # This norm has no weights, so only the settings tell of it.
        if settings.get("output_layernorm"):
            layers.append(LayerNorm(prefix, parts=()))
        is_logits = config == "head_config" and space.kind == "Discrete" and output in ("GumbelSoftmax", "Softmax")
        if not is_logits:
            layers += activation_named(output, owner)
    if space.kind == "Box":
        layers += _stretching(to_array(space.get("low")), to_array(space.get("high")), str(output).lower(), owner)
    return Actor(weights, layers, discrete=space.kind == "Discrete")


def _stretching(low: np.ndarray | None, high: np.ndarray | None, activation: str, owner: str) -> list[Layer]:
    if low is None or high is None or low.ndim != 1 or len(low) > 1000 or activation not in _FLOORS:
        raise UnknownNetwork(f"has an action space or an output activation that cannot be scaled ({owner})")
    if not np.isfinite([low, high]).all():
        return []
    return [_Stretch("bounds", (), scale=(high - low) / (1 - _FLOORS[activation]), high=high)]


FORMAT = Format("AgileRL 2", lambda saved: has_keys(saved.contents, "network_info", "agent_ids"), _read)
