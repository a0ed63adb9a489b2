"""DQN, saved as one whole module with two layers."""

from typing import Any

from marl_stats.checkpoints.containers.modules import flattened, is_module
from marl_stats.checkpoints.description import Malformed, Team, actor_weights
from marl_stats.checkpoints.networks import SOLE, plain_actor

NAME = "DQN"


def recognises(contents: Any) -> bool:
    return is_module(contents) and {"fc1", "fc2"} <= set(contents.get("_modules"))


def read(contents: Any) -> Team:
    tensors, kinds = flattened(contents)
    if others := set(kinds.values()) - {"Linear", "ReLU"}:
        raise Malformed(f"holds a network that we do not know: it also has a {min(others)}")
    weights = actor_weights(tensors, SOLE)
    policy = plain_actor(weights, ("fc1", "fc2"), SOLE, "none", discrete=True)
    # Action values are no logits to sample from.
    policy.fixed_mode = "greedy"
    return Team(NAME, (policy,), (weights,), usual_rules=None)
