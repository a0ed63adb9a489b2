"""Find out by trial how a graph takes its rows, and whether it can take all of them at once.

An export usually fixes the batch at that of its example, though few graphs depend on it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from marl_stats.checkpoints.containers.onnx_running import ROWS, Graph, Port
from marl_stats.checkpoints.weights import Malformed

# A prime, so that no other axis is likely to be as long. States need several steps to show.
_TRIAL_ROWS, _TRIAL_STEPS = 13, 3


def fastest(exported: Graph, without_shapes: bytes | None) -> Graph:
    """The graph for any number of rows, if that gives what the exported one does. Otherwise the exported one."""
    # Rows of very different sizes show anything that is computed over the batch, such as a clipped norm.
    scales = np.geomspace(0.03, 30, _TRIAL_ROWS)[:, None]
    seen = np.random.default_rng(0).normal(size=(_TRIAL_STEPS, _TRIAL_ROWS, exported.inputs)) * scales
    expected = _played(exported, seen)
    # Reversed and without the first, each row has another place in its batch and other neighbours.
    if not _agree(_played(exported, seen[:, :0:-1]), expected[:, :0:-1]):
        raise Malformed(
            "gives other outputs for the same observation, so it samples or mixes the rows of its batch: "
            "export one agent's actor, in evaluation mode"
        )
    for candidate in _layouts(replace(exported, model=without_shapes, batch=None), exported) if without_shapes else ():
        try:
            if _agree(_played(candidate, seen), expected):
                return candidate
        # Whatever onnxruntime raises, the graph does not take its rows like this.
        except Exception:
            continue
    return exported


def _played(graph: Graph, seen: np.ndarray) -> np.ndarray:
    state, outputs = None, []
    for rows in seen:
        output, state = graph.run(rows, state)
        outputs.append(output)
    return np.stack(outputs)


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    """Sums in another order differ by a share of the row's largest number."""
    if found.shape != expected.shape:
        return False
    share = max(1e-4, 4 * float(np.finfo(expected.dtype).eps))
    found, expected = (np.nan_to_num(one.astype(np.float64), posinf=0, neginf=0) for one in (found, expected))
    return bool((abs(found - expected) <= share * abs(expected).max(-1, keepdims=True) + 1e-6).all())


def _layouts(graph: Graph, exported: Graph) -> Iterator[Graph]:
    """The rows are on the first axis or, as in torch's recurrent layers, on the last but one."""
    tried = set()
    for own_axis, state_axis in itertools.product((0, -2), (-2, 0)):
        observation = _with_rows(exported.observation, own_axis)
        states = tuple(_with_rows(port, state_axis) for port in exported.states)
        candidate = replace(graph, observation=observation, states=states)
        if (observation, states) not in tried and candidate.inputs == exported.inputs:
            tried.add((observation, states))
            yield candidate


def _with_rows(port: Port, axis: int) -> Port:
    shape = [1, *port.shape] if len(port.shape) < 2 else list(port.shape)
    shape[axis] = ROWS
    return replace(port, shape=tuple(shape))
