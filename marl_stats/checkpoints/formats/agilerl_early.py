"""MADDPG and MATD3 as AgileRL 0.1 saved them."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.description import Team, actor_weights, limit_agents, require_names
from marl_stats.checkpoints.formats._agilerl_layers import activation_named, evolvable_mlp
from marl_stats.policies.network import Network

NAME = "AgileRL 0.1"


def recognises(contents: Any) -> bool:
    return isinstance(contents, Mapping) and {"actors_state_dict", "actors_init_dict"} <= set(contents)


def read(contents: Mapping[str, Any]) -> Team:
    limit_agents(len(contents["actors_state_dict"]))
    policies, all_weights = [], []
    for seat, (state, described) in enumerate(
        zip(contents["actors_state_dict"], contents["actors_init_dict"], strict=True)
    ):
        owner = f"agent {seat}"
        weights = actor_weights(state, owner)
        output = described["mlp_output_activation"]
        # The file need not say whether actions were discrete. A Gumbel softmax is only used where they are.
        discrete = output == "GumbelSoftmax" or contents.get("discrete_actions") is True
        last = "none" if discrete and output in ("GumbelSoftmax", "Softmax") else activation_named(output, owner)
        hidden = activation_named(described["mlp_activation"], owner)
        layers, used = evolvable_mlp(weights, "feature_net.", 0, owner, hidden=hidden, last=last)
        require_names(weights, used, owner)
        policies.append(Network(layers, discrete=discrete))
        all_weights.append(weights)
    return Team(NAME, tuple(policies), tuple(all_weights), usual_rules="pettingzoo-1.23")
