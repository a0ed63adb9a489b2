"""pytorch-a2c-ppo-acktr: a list of the whole policy module and its observation statistics."""

from collections.abc import Mapping
from typing import Any

import torch

from marl_stats.checkpoints.containers.inert import to_array
from marl_stats.checkpoints.containers.modules import flattened, is_module
from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import Builder, Convolutions, Linear, build, chain
from marl_stats.checkpoints.weights import SOLE, Malformed, actor_weights, cell_names, linear_names, require_names
from marl_stats.policies.actor_critic import ActorCritic, Standardiser
from marl_stats.policies.network import Network

_STRIDES = {"base.main.0": 4, "base.main.2": 2, "base.main.4": 1}
_ACTOR, _CRITIC = (("base.actor.0", "base.actor.2"), ("base.critic.0", "base.critic.2"))


def _recognises(saved: CheckpointPath) -> bool:
    contents = saved.contents
    if not (isinstance(contents, list | tuple) and len(contents) in (2, 3) and is_module(contents[0])):
        return False
    return {"base", "dist"} <= set(contents[0].get("_modules"))


def _read(saved: CheckpointPath) -> Description:
    module, statistics, *_ = saved.contents
    tensors, kinds = flattened(module)
    weights = actor_weights(tensors, SOLE)
    pixels, continuous = "base.main.0.weight" in weights, "dist.fc_mean.weight" in weights
    head = "dist.fc_mean" if continuous else "dist.linear"
    # Older versions hold a GRUCell, and newer ones a GRU.
    gru = next((names for suffix in ("_l0", "") if (names := cell_names("base.gru", suffix))[0] in weights), [])
    body = [*_STRIDES, "base.main.7"] if pixels else [*_ACTOR, *_CRITIC]
    spread = ["dist.logstd._bias"] if continuous else []
    require_names(weights, [*linear_names([*body, head, "base.critic_linear"]), *gru, *spread], SOLE)
    activation = _activation(kinds, body)

    encoder: Standardiser | Network | None = None
    inputs = None
    if pixels:
        if activation != "relu" or statistics is not None:
            raise Malformed("has a CNN with other activations than ReLU, or with observation statistics")
        encoder = build(weights, [Convolutions(strides=_STRIDES, side=84), Linear("base.main.7"), "relu"])
        inputs = encoder.outputs
    elif statistics is not None:
        encoder = _standardiser(statistics)
        inputs = len(encoder.mean)
        weights |= {"mean": encoder.mean, "variance": encoder.variance}
    cell = Builder(weights).cell(gru, 3, inputs) if gru else None
    actor_body, critic_body = ((), ()) if pixels else (_ACTOR, _CRITIC)
    actor = build(weights, chain([*actor_body, head], activation), cell.size if cell else inputs)
    critic = build(weights, chain([*critic_body, "base.critic_linear"], activation), actor.inputs)
    log_std = Builder(weights).tensor(spread[0], actor.outputs, 1)[:, 0] if continuous else None
    return Description([Actor(weights, ActorCritic(encoder, cell, actor, critic, log_std))], usual_rules=None)


def _activation(kinds: Mapping[str, str], body: list[str]) -> str:
    """The one activation that follows each of these layers."""
    places = [f"{parent}.{int(index) + 1}" for parent, _, index in (name.rpartition(".") for name in body)]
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


FORMAT = Format("a2c_ppo_acktr", _recognises, _read)
