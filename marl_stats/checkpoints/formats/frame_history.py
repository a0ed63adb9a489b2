"""The pixel actor-critic with a GRU over recent frames, saved as a bare state dict."""

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import Builder, Convolutions, Linear, build
from marl_stats.checkpoints.weights import (
    SOLE,
    Malformed,
    actor_weights,
    cell_names,
    has_tensors,
    linear_names,
    require_names,
)
from marl_stats.policies.actor_critic import HistoryActorCritic


def _recognises(saved: CheckpointPath) -> bool:
    return has_tensors(saved.contents, "conv1.0.0.weight", "conv2.0.0.weight", "pi.weight")


def _read(saved: CheckpointPath) -> Description:
    weights, gru = actor_weights(saved.contents, SOLE), cell_names("rnn", "_l0")
    strides = [{f"{name}.{depth}.0": stride for depth, stride in enumerate((4, 2, 1))} for name in ("conv1", "conv2")]
    require_names(weights, [*linear_names([*strides[0], *strides[1], "conv2.4", "fc.0", "pi", "val"]), *gru], SOLE)
    stack = build(weights, [Convolutions(strides=strides[0], side=84)])
    frame = build(weights, [Convolutions(strides=strides[1], side=84), Linear("conv2.4")])
    if frame.image_shape != (1, 84, 84):
        raise Malformed("has a conv2 that does not read single frames")
    cell = Builder(weights).cell(gru, 3, frame.outputs)
    trunk = build(weights, [Linear("fc.0"), "relu"], stack.outputs + cell.size)
    actor, critic = (build(weights, [Linear(name)], trunk.outputs) for name in ("pi", "val"))
    policy = HistoryActorCritic(stack, frame, cell, trunk, actor, critic)
    return Description([Actor(weights, policy)], usual_rules=None, usual_actions="sample")


FORMAT = Format("pixel actor-critic", _recognises, _read)
