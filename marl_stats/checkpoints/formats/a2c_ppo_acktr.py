"""pytorch-a2c-ppo-acktr: a list of the whole policy module and its observation statistics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.containers.inert import to_array
from marl_stats.checkpoints.containers.modules import children, flattened
from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import Builder, Convolutions, Linear, build, chain
from marl_stats.checkpoints.weights import (
    SOLE,
    Malformed,
    UnknownNetwork,
    actor_weights,
    cell_names,
    linear_names,
    require_names,
)
from marl_stats.policies.actor_critic import ActorCritic, Standardiser
from marl_stats.policies.network import Network
from marl_stats.policies.operations import ACTIVATIONS

_STRIDES = (4, 2, 1)


@dataclass(frozen=True)
class _Layout:
    """What one version of the trainer calls the layers of a CNN (`pixels`) or of an MLP (`actor` and `critic`)."""

    value: str
    pixels: tuple[str, ...] = ()
    actor: tuple[str, ...] = ()
    critic: tuple[str, ...] = ()
    # Given where the trainer calls it as a function, so that no module of the file names it.
    activation: str | None = None

    @property
    def body(self) -> list[str]:
        return [*self.pixels, *self.actor, *self.critic]


def _sequential(prefix: str) -> list[_Layout]:
    def layers(name: str, *places: int) -> tuple[str, ...]:
        return tuple(f"{prefix}{name}.{place}" for place in places)

    value = f"{prefix}critic_linear"
    return [
        _Layout(value, pixels=layers("main", 0, 2, 4, 7)),
        _Layout(value, actor=layers("actor", 0, 2), critic=layers("critic", 0, 2)),
    ]


_LAYOUTS = (
    *_sequential("base."),
    *_sequential(""),
    _Layout("critic_linear", pixels=("conv1", "conv2", "conv3", "linear1"), activation="relu"),
    _Layout("v_fc3", actor=("a_fc1", "a_fc2"), critic=("v_fc1", "v_fc2"), activation="tanh"),
)


def _recognises(saved: CheckpointPath) -> bool:
    contents = saved.contents
    if not (isinstance(contents, list | tuple) and len(contents) in (2, 3)):
        return False
    parts = children(contents[0])
    return "dist" in parts and any(layout.body[0].partition(".")[0] in parts for layout in _LAYOUTS)


def _read(saved: CheckpointPath) -> Description:
    module, statistics, *_ = saved.contents
    tensors, kinds = flattened(module)
    weights = _with_joined_biases(actor_weights(tensors, SOLE))
    layout = max(_LAYOUTS, key=lambda layout: len(weights.keys() & linear_names(layout.body)))
    continuous = "dist.fc_mean.weight" in weights
    head = "dist.fc_mean" if continuous else "dist.linear"
    # Older versions hold a GRUCell, and newer ones a GRU.
    cells = (cell_names(name, suffix) for name in ("base.gru", "gru") for suffix in ("_l0", ""))
    gru = next((names for names in cells if names[0] in weights), [])
    spread = ["dist.logstd._bias"] if continuous else []
    require_names(weights, [*linear_names([*layout.body, head, layout.value]), *gru, *spread], SOLE)
    activation = _activation(kinds, layout)

    encoder: Standardiser | Network | None = None
    inputs = None
    if layout.pixels:
        if activation != "relu" or statistics is not None:
            raise UnknownNetwork("has a CNN with other activations than ReLU, or with observation statistics")
        *convolutions, dense = layout.pixels
        strides = dict(zip(convolutions, _STRIDES, strict=True))
        encoder = build(weights, [Convolutions(strides=strides, side=84), Linear(dense), "relu"])
        inputs = encoder.outputs
    elif statistics is not None:
        encoder = _standardiser(statistics)
        # The trainer can stack several observations, and only the first layer's width says how many.
        first = Builder(weights).tensor(gru[0] if gru else f"{layout.actor[0]}.weight", None, None)
        inputs = len(encoder.mean) * max(first.shape[1] // len(encoder.mean), 1)
        weights |= {"mean": encoder.mean, "variance": encoder.variance}
    cell = Builder(weights).cell(gru, 3, inputs) if gru else None
    actor = build(weights, chain([*layout.actor, head], activation), cell.size if cell else inputs)
    critic = build(weights, chain([*layout.critic, layout.value], activation), actor.inputs)
    log_std = Builder(weights).tensor(spread[0], actor.outputs, 1)[:, 0] if continuous else None
    return Description([Actor(weights, ActorCritic(encoder, cell, actor, critic, log_std))], usual_rules=None)


def _with_joined_biases(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """ACKTR's optimiser moves each layer's bias into a module of its own, as a column."""
    joined = {}
    for name, tensor in weights.items():
        if name.endswith(".add_bias._bias"):
            joined[name.replace(".add_bias._bias", ".bias")] = tensor.squeeze(1)
        else:
            joined[name] = tensor
    return joined


def _activation(kinds: Mapping[str, str], layout: _Layout) -> str:
    """The one activation that follows each layer of the body."""
    if layout.activation:
        found = {layout.activation, *(kind.lower() for kind in kinds.values() if kind.lower() in ACTIVATIONS)}
    else:
        places = [f"{parent}.{int(index) + 1}" for parent, _, index in (name.rpartition(".") for name in layout.body)]
        found = {kinds.get(place, "").lower() for place in places}
    if len(found) > 1 or not found <= {"tanh", "relu"}:
        raise UnknownNetwork(f"uses activations that we do not know ({', '.join(sorted(found))})")
    return found.pop()


def _standardiser(statistics: Any) -> Standardiser:
    mean, variance = to_array(statistics.get("mean")), to_array(statistics.get("var"))
    if mean is None or variance is None or mean.ndim != 1 or not mean.size or mean.shape != variance.shape:
        raise Malformed("has observation statistics without a mean and a variance for each feature")
    found = Standardiser(torch.from_numpy(mean), torch.from_numpy(variance))
    if not (found.mean.isfinite() & found.variance.isfinite() & (found.variance >= 0)).all():
        raise Malformed("has NaN or negative observation statistics")
    return found


FORMAT = Format("a2c_ppo_acktr", _recognises, _read, single_agent=True)
