"""The files of maddpg-pytorch and its forks."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.layers import linear_chain, linear_names
from marl_stats.checkpoints.team import Malformed, Team, actor_weights, require_names
from marl_stats.policies.mlp import MLP
from marl_stats.policies.policy import Policy

NAME = "maddpg-pytorch"

_LAYERS = ("fc1", "fc2", "fc3")
_NORM = tuple(f"in_fn.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
_NORM_EPSILON = 1e-5


def recognises(contents: Any) -> bool:
    return isinstance(contents, Mapping) and {"init_dict", "agent_params"} <= set(contents)


def read(contents: Mapping[str, Any]) -> Team:
    settings, agents = contents["init_dict"], contents["agent_params"]
    if not isinstance(settings, Mapping) or not isinstance(agents, list | tuple) or not agents:
        raise Malformed("has maddpg-pytorch's keys, but no agents under them")
    if "critic_params" in contents or "attend_heads" in settings:
        raise Malformed("is a MAAC checkpoint, whose actors differ from maddpg-pytorch's and are not supported")
    if settings.get("discrete_action") not in (True, False):
        raise Malformed("does not say whether its actions are discrete (init_dict lacks discrete_action)")
    if not all(isinstance(agent, Mapping) for agent in agents):
        raise Malformed("has an entry in agent_params that is no agent")
    discrete = bool(settings["discrete_action"])
    weights = [actor_weights(agent.get("policy"), f"agent {seat}") for seat, agent in enumerate(agents)]
    optimisers = [agent.get("policy_optimizer") for agent in agents]
    return Team(
        format=NAME,
        policies=tuple(_actor(actor, f"agent {seat}", discrete) for seat, actor in enumerate(weights)),
        weights=tuple(weights),
        usual_rules="iqbal",
        untrained=all(isinstance(saved, Mapping) and saved.get("state") == {} for saved in optimisers),
        **_recorded_world(contents.get("marl_stats", {})),
    )


def _actor(weights: Mapping[str, Tensor], owner: str, discrete: bool) -> Policy:
    # The trainer can be told not to normalise its inputs.
    normalises = any(name in weights for name in _NORM)
    require_names(weights, [*linear_names(_LAYERS), *(_NORM if normalises else ())], owner)
    layers = linear_chain(weights, _LAYERS, owner, last="none" if discrete else "tanh")
    if normalises:
        gain, offset, mean, variance = (weights[name].double() for name in _NORM)
        if any(weights[name].shape != layers[0].weight.shape[1:] for name in _NORM) or variance.min() < 0:
            raise Malformed(f"has a damaged input normalisation ({owner}, in_fn)")
        scale = gain / (variance + _NORM_EPSILON).sqrt()
        layers[0] = layers[0].after_scaling(scale, offset - mean * scale)
    return MLP(layers, discrete=discrete)


def _recorded_world(record: Any) -> dict[str, Any]:
    kinds = {"scenario": str, "rules": str, "env_args": dict}
    if not isinstance(record, Mapping) or not all(isinstance(record[key], kinds.get(key, ())) for key in record):
        raise Malformed("has a marl_stats record that is not scenario and rules as text, and env_args as a dict")
    return dict(record)
