"""The pixel actor-critic that also reads a history of frames, saved as a state dict, alone or in a list of one."""

from typing import Any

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
from marl_stats.errors import note
from marl_stats.policies.actor_critic import FrameHistory, HistoryActorCritic

_USUAL_HISTORY = 32
_SETTINGS = {"mode": ("auto", "rnn", "concat", "no_i"), "history": _USUAL_HISTORY}


def _state(saved: CheckpointPath) -> Any:
    contents = saved.contents
    return contents[0] if isinstance(contents, list | tuple) and len(contents) == 1 else contents


def _recognises(saved: CheckpointPath) -> bool:
    return has_tensors(_state(saved), "conv1.0.0.weight", "conv2.0.0.weight", "pi.weight")


def _read(saved: CheckpointPath, mode: str, history: int) -> Description:
    weights, gru = actor_weights(_state(saved), SOLE), cell_names("rnn", "_l0")
    strides = [{f"{name}.{depth}.0": stride for depth, stride in enumerate((4, 2, 1))} for name in ("conv1", "conv2")]
    require_names(weights, [*linear_names([*strides[0], *strides[1], "conv2.4", "fc.0", "pi", "val"]), *gru], SOLE)
    stack = build(weights, [Convolutions(strides=strides[0], side=84)])
    frame = build(weights, [Convolutions(strides=strides[1], side=84), Linear("conv2.4")])
    if frame.image_shape != (1, 84, 84):
        raise Malformed("has a conv2 that does not read single frames")
    cell = Builder(weights).cell(gru, 3, frame.outputs)
    trunk = build(weights, [Linear("fc.0"), "relu"])

    # Every mode saves every layer, so only the width of fc.0 tells them apart.
    joined = max((trunk.inputs - stack.outputs) // frame.outputs, 1)
    widths = {"rnn": stack.outputs + cell.size, "no_i": cell.size, "concat": stack.outputs + joined * frame.outputs}
    fitting = [name for name, width in widths.items() if width == trunk.inputs and mode in ("auto", name)]
    if not fitting:
        modes = "any mode" if mode == "auto" else f"the mode {mode} of `policy_args`"
        raise Malformed(f"has an fc.0 with {trunk.inputs:,} inputs, which does not fit {modes}")
    mode, assumptions = fitting[0], {}
    if len(fitting) > 1:
        assumptions["mode"] = (
            f"The weights fit the modes {' and '.join(fitting)}, and {mode} is played. "
            f"For the other, give `policy_args={{'mode': '{fitting[1]}'}}`."
        )
    if mode != "concat":
        assumptions["history"] = (
            f"The file does not say how many frames its GRU reads, so it is given {_USUAL_HISTORY}. "
            "If training used another number, give `policy_args={'history': N}`."
        )
    elif history not in (joined, _USUAL_HISTORY):
        raise Malformed(f"joins {joined} frames, and `policy_args` gives a history of {history}")
    elif history != joined:
        history = joined
        note(f"{saved.path} has a history of {joined} frames, since that is how many its weights join.")

    actor, critic = (build(weights, [Linear(name)], trunk.outputs) for name in ("pi", "val"))
    recent = FrameHistory(frame, history, None if mode == "concat" else cell)
    policy = HistoryActorCritic(stack, recent, trunk, actor, critic, reads_stack=mode != "no_i")
    return Description([Actor(weights, policy)], usual_rules=None, usual_actions="sample", assumptions=assumptions)


FORMAT = Format("pixel actor-critic", _recognises, _read, _SETTINGS, single_agent=True)
