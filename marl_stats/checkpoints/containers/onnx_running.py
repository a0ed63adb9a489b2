"""Run an ONNX graph as one operation of a network."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.checkpoints.networks import Builder, Layer
from marl_stats.checkpoints.weights import Malformed
from marl_stats.policies.operations import Recurrent
from marl_stats.policies.policy import PolicyFailed

ROWS = -1  # In a shape, the axis of the rows.
# For each run of the graph, the states in the graph's own layout.
State = list[list[np.ndarray]]


def runtime() -> Any:
    """onnxruntime, which reports its use to Microsoft unless it is told otherwise before it starts."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


@dataclass(frozen=True)
class Port:
    """One of a graph's inputs."""

    name: str
    shape: tuple[int, ...]
    dtype: str

    def zeros(self, rows: int) -> np.ndarray:
        return np.zeros([rows if size == ROWS else size for size in self.shape], self.dtype)


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph, with how it is fed and read."""

    model: bytes = field(repr=False)
    observation: Port
    states: tuple[Port, ...]
    # The action's name, and then that of each state's next value.
    outputs: tuple[str, ...]
    # How many rows it takes at a time. None for any number.
    batch: int | None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    @property
    def inputs(self) -> int:
        return math.prod(size for size in self.observation.shape if size != ROWS) // self._rows_in_shape

    @property
    def _rows_in_shape(self) -> int:
        return 1 if ROWS in self.observation.shape else self.batch or 1

    @cached_property
    def session(self) -> Any:
        options = runtime().SessionOptions()
        # There is a worker for each core. Failures are raised, so the log would only repeat them.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        return runtime().InferenceSession(self.model, options, ["CPUExecutionProvider"], enable_fallback=False)

    def run(self, rows: np.ndarray, state: State | None = None) -> tuple[np.ndarray, State]:
        """The outputs (row, output) for observations (row, input), and the next state."""
        count, size = len(rows), self.batch or len(rows)
        if spare := -count % size:
            rows = np.concatenate([rows, np.repeat(rows[-1:], spare, 0)])
        batches = np.ascontiguousarray(rows, self.observation.dtype).reshape(len(rows) // size, *self.observation.shape)
        state = state or [[port.zeros(size) for port in self.states]] * len(batches)
        names = [port.name for port in (self.observation, *self.states)]
        results = [
            self.session.run(self.outputs, dict(zip(names, (batch, *own), strict=True)))
            for batch, own in zip(batches, state, strict=True)
        ]
        output = np.stack([result[0] for result in results]).reshape(len(rows), -1)
        return output[:count], [result[1:] for result in results]

    def step(self, units: Tensor, state: State | None) -> tuple[Tensor, State]:
        try:
            output, state = self.run(units.T.numpy(force=True), state)
        # onnxruntime's errors have no base class of their own.
        except Exception as error:
            raise PolicyFailed(f"failed in onnxruntime ({cause_of(error)})") from error
        return torch.from_numpy(output).float().T, state

    def __call__(self, units: Tensor) -> Tensor:
        return self.step(units, None)[0]


def cause_of(error: Exception) -> str:
    """The end of onnxruntime's message, which begins with codes and places in its source."""
    return " ".join(str(error).rpartition(" : ")[2].split())[-200:]


@dataclass(frozen=True)
class _RecurrentGraph(Recurrent):
    graph: Graph

    def step(self, units: Tensor, state: State | None) -> tuple[Tensor, State]:
        return self.graph.step(units, state)


@dataclass(frozen=True, kw_only=True)
class GraphLayer(Layer):
    """A whole graph. It has its own copy of the tensors that `parts` names."""

    name: str = ""
    graph: Graph = field(repr=False, compare=False)
    outputs: int
    # Of the graph with its weights. The same weights can lie in graphs that do different things.
    sha256: str

    def add_to(self, builder: Builder) -> None:
        if builder.outputs not in (None, self.graph.inputs):
            raise Malformed(f"has a graph that takes {self.graph.inputs} inputs and not {builder.outputs}")
        builder.add(_RecurrentGraph(self.graph) if self.graph.states else self.graph, self.graph.inputs, self.outputs)
