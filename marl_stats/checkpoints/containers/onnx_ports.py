"""Tell which of a graph's inputs and outputs are the observation, the action and the recurrent state."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from marl_stats.checkpoints.containers.onnx_running import Port
from marl_stats.checkpoints.weights import Malformed
from marl_stats.naming import listed

_OBSERVATION = re.compile("obs|observations?", re.IGNORECASE)
_NO_ACTION = re.compile("v|vf|critic|(state_?)?values?|log_?probs?|(log_?)?std|entropy", re.IGNORECASE)
_TIME_WORDS = {"in", "input", "out", "output", "prev", "next", "new"}
CHOOSES_INSIDE = "chooses its action inside the graph, as an argmax does: export the logits instead"


def observation_among(ports: Sequence[Port]) -> Port:
    """The input that is called so, or else the first."""
    return next((port for port in ports if _OBSERVATION.fullmatch(port.name)), ports[0])


def outputs_for(states: Sequence[Port], results: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """The action's name and then each state's, given what one run put out."""
    left = {name: result for name, result in results.items() if not _NO_ACTION.fullmatch(name)}
    following: dict[Port, str] = {}

    def fitting(port: Port) -> list[str]:
        alike = [name for name, result in left.items() if (result.shape, result.dtype.name) == (port.shape, port.dtype)]
        return [name for name in alike if name not in following.values()]

    for port in states:
        if len(named := [name for name in fitting(port) if _stem(name) == _stem(port.name)]) == 1:
            following[port] = named[0]
    # States of one shape that names do not pair, as an LSTM's may be, come out in the order in which they go in.
    while waiting := [port for port in states if port not in following]:
        port, names = waiting[0], fitting(waiting[0])
        if not names or len(left) - len(following) == 1:
            raise Malformed(
                f"takes {port.name} beside the observation, and has no output that carries it on as a state"
            )
        if len(names) > sum(other.shape == port.shape for other in waiting):
            raise Malformed(
                f"has several outputs that could be the next {port.name} ({listed(names)}): "
                f"call that one {port.name}_out"
            )
        following[port] = names[0]
    action = _action({name: result for name, result in left.items() if name not in following.values()}, list(results))
    return action, *(following[port] for port in states)


def _stem(name: str) -> str:
    """What a state's two names share. Torch adds ".1" where they are the same.

    >>> {_stem(name) for name in ("h_in", "next_h", "h0", "h_n", "h.1")}
    {'h'}
    """
    words = re.split("[^a-z0-9]", re.sub(r"\.\d+$", "", name.lower()))
    return re.sub("^([hc])[0nx]$", r"\1", "".join(word for word in words if word not in _TIME_WORDS))


def _action(candidates: Mapping[str, np.ndarray], outputs: Sequence[str]) -> str:
    floats = [name for name, result in candidates.items() if result.dtype.kind == "f"]
    chosen = max((result.size for name, result in candidates.items() if name not in floats), default=0)
    # Beside a chosen action, one number for each row is a value or a likelihood, and no logits.
    if chosen and all(candidates[name].size <= chosen for name in floats):
        raise Malformed(CHOOSES_INSIDE)
    if not floats:
        raise Malformed(f"has no output that could be an action among {listed(outputs)}")
    if len(floats) > 1:
        raise Malformed(f"has several outputs that could be the action ({listed(floats)}): export only that one")
    return floats[0]
