"""pytorch-a2c-ppo-acktr: a list of the whole policy module and its observation statistics."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.containers.inert import to_array
from marl_stats.checkpoints.containers.modules import flattened, is_module
from marl_stats.checkpoints.description import Malformed, Team, actor_weights, require_names
from marl_stats.checkpoints.networks import (
    SOLE,
    cell_names,
    convolutions,
    linear_names,
    network,
    recurrent_cell,
    tensor_of,
)
from marl_stats.policies.actor_critic import ActorCritic, PixelEncoder, Standardiser
from marl_stats.policies.network import Network

NAME = "a2c_ppo_acktr"

_STRIDES = {"base.main.0": 4, "base.main.2": 2, "base.main.4": 1}
_ACTOR, _CRITIC = (("base.actor.0", "base.actor.2"), ("base.critic.0", "base.critic.2"))


def recognises(contents: Any) -> bool:
    if not (isinstance(contents, list | tuple) and len(contents) in (2, 3) and is_module(contents[0])):
        return False
    return {"base", "dist"} <= set(contents[0].get("_modules"))


def read(contents: list) -> Team:
    tensors, kinds = flattened(contents[0])
    weights = actor_weights(tensors, SOLE)
    pixels, continuous = "base.main.0.weight" in weights, "dist.fc_mean.weight" in weights
    head = "dist.fc_mean" if continuous else "dist.linear"
    # Older versions hold a GRUCell, and newer ones a GRU.
    gru = next((names for suffix in ("_l0", "") if (names := cell_names("base.gru", suffix))[0] in weights), [])
    body = [*_STRIDES, "base.main.7"] if pixels else [*_ACTOR, *_CRITIC]
    require_names(
        weights, [*linear_names([*body, head, "base.critic_linear"]), *gru, *["dist.logstd._bias"] * continuous], SOLE
    )
    activation = _activation(
        kinds,
        ["base.main.1", "base.main.3", "base.main.5", "base.main.8"]
        if pixels
        else [f"{part}.{n}" for part in ("base.actor", "base.critic") for n in (1, 3)],
    )

    encoder: Callable[[Tensor], Tensor] | None = None
    inputs = None
    if pixels:
        if activation != "relu" or contents[1] is not None:
            raise Malformed("has a CNN with other activations than ReLU, or with observation statistics")
        front = convolutions(weights, _STRIDES, 84, SOLE)
        encoder = PixelEncoder(front, network(weights, ["base.main.7"], front.outputs, "relu"))
        inputs = encoder.rest.outputs
    elif contents[1] is not None:
        encoder = _standardiser(contents[1])
        inputs = len(encoder.mean)
    cell = recurrent_cell(weights, gru, 3, inputs, SOLE) if gru else None
    inputs = cell.size if cell else inputs

    def tower(layers: tuple[str, ...], top: str, inputs: int | None) -> Network:
        return network(weights, [*(() if pixels else layers), top], inputs, hidden=activation)

    actor = tower(_ACTOR, head, inputs)
    log_std = tensor_of(weights, "dist.logstd._bias", SOLE, actor.outputs, 1)[:, 0] if continuous else None
    if isinstance(encoder, Standardiser):
        weights |= {"mean": encoder.mean, "variance": encoder.variance}
    policy = ActorCritic(encoder, cell, actor, tower(_CRITIC, "base.critic_linear", actor.inputs), log_std)
    return Team(NAME, (policy,), (weights,), usual_rules=None)


def _activation(kinds: Mapping[str, str], places: list[str]) -> str:
    found = {kinds.get(place, "").lower() for place in places}
    if len(found) > 1 or not found <= {"tanh", "relu"}:
        raise Malformed(f"uses activations that we do not know ({', '.join(sorted(found))})")
    return found.pop()


def _standardiser(statistics: Any) -> Standardiser:
    mean, variance = to_array(statistics.get("mean")), to_array(statistics.get("var"))
    if mean is None or variance is None or mean.ndim != 1 or mean.shape != variance.shape:
        raise Malformed("has observation statistics without a mean and a variance for each feature")
    found = Standardiser(torch.from_numpy(mean), torch.from_numpy(variance))
    if not (found.mean.isfinite() & found.variance.isfinite() & (found.variance >= 0)).all():
        raise Malformed("has NaN or negative observation statistics")
    return found
