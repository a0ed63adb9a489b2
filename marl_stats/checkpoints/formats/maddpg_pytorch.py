"""The files of maddpg-pytorch and its forks."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.description import Malformed, Team, actor_weights, limit_agents, require_names
from marl_stats.checkpoints.networks import convolutions, linear_chain, linear_names, require_chain, tensor_of
from marl_stats.policies.convolution import Convolutional
from marl_stats.policies.network import Layer, LSTMGates, Network
from marl_stats.policies.policy import Policy

NAME = "maddpg-pytorch"

_LSTM = ("fc2.h_0", "fc2.c_0", *(f"fc2.lstm.{kind}_{part}_l0" for kind in ("weight", "bias") for part in ("ih", "hh")))
_STRIDES = {"emb.cnn.0": 2, "emb.cnn.2": 1, "emb.cnn.4": 1, "emb.cnn.6": 1}
_IMAGE_SIDE = 16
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
    if not isinstance(settings.get("discrete_action"), int):
        raise Malformed("does not say whether its actions are discrete (init_dict lacks discrete_action)")
    if not all(isinstance(agent, Mapping) for agent in agents):
        raise Malformed("has an entry in agent_params that is no agent")
    limit_agents(len(agents))
    discrete = bool(settings["discrete_action"])
    weights = [actor_weights(agent.get("policy"), f"agent {seat}") for seat, agent in enumerate(agents)]
    optimisers = [agent.get("policy_optimizer") for agent in agents]
    return Team(
        format=NAME,
        policies=tuple(_actor(actor, f"agent {seat}", discrete) for seat, actor in enumerate(weights)),
        weights=tuple(weights),
        usual_rules="openai" if "fc2.h_0" in weights[0] else "iqbal",
        untrained=all(isinstance(saved, Mapping) and saved.get("state") == {} for saved in optimisers),
        **_recorded_world(contents.get("marl_stats", {})),
    )


def _actor(weights: Mapping[str, Tensor], owner: str, discrete: bool) -> Policy:
    # The trainer can be told not to normalise its inputs, and its forks add an LSTM or convolutions.
    normalises, recurrent, sees_images = (
        any(name.startswith(part) for name in weights) for part in ("in_fn", "fc2.lstm", "emb")
    )
    names = [*linear_names(["fc1", "fc3"]), *(_LSTM if recurrent else linear_names(["fc2"]))]
    names += [*_NORM] * normalises + linear_names([*_STRIDES, "emb.fc.0"]) * sees_images
    require_names(weights, names, owner)
    last = "none" if discrete else "tanh"
    if recurrent:
        (first,) = linear_chain(weights, ["fc1"], owner, last="relu")
        cell = tensor_of(weights, "fc2.c_0", owner, None)
        layers = [
            first,
            _lstm_step(weights, len(first.bias), cell, owner),
            *linear_chain(weights, ["fc3"], owner, last=last, inputs=len(cell)),
        ]
    else:
        layers = linear_chain(weights, ("fc1", "fc2", "fc3"), owner, last=last)
    inputs = layers[0].weight.shape[1]
    if normalises:
        gain, offset, mean, variance = (tensor_of(weights, name, owner, inputs).double() for name in _NORM)
        if variance.min() < 0:
            raise Malformed(f"has a damaged input normalisation ({owner}, in_fn)")
        scale = gain / (variance + _NORM_EPSILON).sqrt()
        layers[0] = layers[0].after_scaling(scale, offset - mean * scale)
    if not sees_images:
        return Network(layers, discrete=discrete)
    front = convolutions(weights, _STRIDES, _IMAGE_SIDE, owner)
    embedding = linear_chain(weights, ["emb.fc.0"], owner, last="relu", inputs=front.outputs)
    require_chain([*embedding, layers[0]], owner)
    return Convolutional(front, Network([*embedding, *layers], discrete=discrete))


def _lstm_step(weights: Mapping[str, Tensor], inputs: int, cell: Tensor, owner: str) -> Layer:
    """The trainer starts from the learned state at every call, so the step is a fixed function of its input."""
    size = len(cell)
    from_input = tensor_of(weights, "fc2.lstm.weight_ih_l0", owner, 4 * size, inputs)
    from_state = tensor_of(weights, "fc2.lstm.weight_hh_l0", owner, 4 * size, size) @ tensor_of(
        weights, "fc2.h_0", owner, size
    )
    biases = [tensor_of(weights, f"fc2.lstm.bias_{part}_l0", owner, 4 * size) for part in ("ih", "hh")]
    return Layer(from_input, from_state + biases[0] + biases[1], "relu", LSTMGates(cell))


def _recorded_world(record: Any) -> dict[str, Any]:
    kinds = {"scenario": str, "rules": str, "env_args": dict}
    if not isinstance(record, Mapping) or not all(isinstance(record[key], kinds.get(key, ())) for key in record):
        raise Malformed("has a marl_stats record that is not scenario and rules as text, and env_args as a dict")
    return dict(record)
