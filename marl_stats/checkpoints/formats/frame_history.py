"""The pixel actor-critic with a GRU over recent frames, saved as a bare state dict."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.description import Malformed, Team, actor_weights, has_tensors, require_names
from marl_stats.checkpoints.networks import SOLE, cell_names, convolutions, linear_names, network, recurrent_cell
from marl_stats.policies.actor_critic import HistoryActorCritic, PixelEncoder

NAME = "pixel actor-critic"


def recognises(contents: Any) -> bool:
    return has_tensors(contents, "conv1.0.0.weight", "conv2.0.0.weight", "pi.weight")


def read(contents: Mapping[str, Any]) -> Team:
    weights, gru = actor_weights(contents, SOLE), cell_names("rnn", "_l0")
    strides = [{f"{name}.{depth}.0": stride for depth, stride in enumerate((4, 2, 1))} for name in ("conv1", "conv2")]
    require_names(weights, [*linear_names([*strides[0], *strides[1], "conv2.4", "fc.0", "pi", "val"]), *gru], SOLE)
    stack, single = (convolutions(weights, own, 84, SOLE) for own in strides)
    if single.image_shape[0] != 1:
        raise Malformed("has a conv2 that does not read single frames")
    frame = PixelEncoder(single, network(weights, ["conv2.4"], single.outputs))
    cell = recurrent_cell(weights, gru, 3, frame.rest.outputs, SOLE)
    trunk = network(weights, ["fc.0"], stack.outputs + cell.size, "relu")
    policy = HistoryActorCritic(
        stack, frame, cell, trunk, network(weights, ["pi"], trunk.outputs), network(weights, ["val"], trunk.outputs)
    )
    return Team(NAME, (policy,), (weights,), usual_rules=None, usual_actions="sample")
