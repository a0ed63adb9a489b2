"""Read an ONNX file as a module that runs its own graph. Only the standard's operators ever run."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from torch import Tensor

from marl_stats import defaults
from marl_stats.checkpoints.containers.modules import Module
from marl_stats.checkpoints.containers.numpy_files import as_tensor
from marl_stats.checkpoints.containers.onnx_batches import fastest
from marl_stats.checkpoints.containers.onnx_ports import CHOOSES_INSIDE, observation_among, outputs_for
from marl_stats.checkpoints.containers.onnx_running import Graph, GraphLayer, Port, cause_of, runtime
from marl_stats.checkpoints.containers.siblings import Beside, sibling
from marl_stats.checkpoints.weights import Malformed, unwrapped_name
from marl_stats.naming import listed

_STANDARD = ("", "ai.onnx", "ai.onnx.ml")
_SAMPLING = ("Random", "Multinomial", "Bernoulli")
# These leave an output's numbers as they are.
_REARRANGING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
_MOST_INPUT_NUMBERS = 2**22


def is_onnx(start: bytes) -> bool:
    """A model begins with the version of the format, which is 3 or more, and then another of its fields."""
    return len(start) > 2 and start[0] == 0x08 and 3 <= start[1] < 32 and start[2] in b"\x12\x1a\x22\x28\x32\x3a"


def read(data: bytes, beside: Beside) -> Module:
    """The graph's weights, and the layer that runs it."""
    try:
        runtime()
        import onnx
    except ModuleNotFoundError as error:
        raise Malformed(
            "is an ONNX file, which needs an extra. In marl-stats' folder, run: pip install '.[onnx]'"
        ) from error

    model = onnx.load_model_from_string(data)
    if not (model.graph.node and model.opset_import):
        raise ValueError("no graph")
    parts = list(_messages(model))
    nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
    _check_operators(nodes, {(function.domain, function.name) for function in model.functions})
    _take_in([part for part in parts if isinstance(part, onnx.TensorProto)], beside)
    weights, whole = _weights(model.graph), model.SerializeToString()
    try:
        graph = _as_exported(model.graph, whole)
        last_operation = _maker(model.graph, graph.outputs[0])
        if last_operation in ("ArgMax", "ArgMin"):
            raise Malformed(CHOOSES_INSIDE)
        if not graph.states and _takes_histories(model.graph, nodes):
            raise Malformed(
                "is recurrent and takes whole episodes: export one step, with the state as input and output"
            )
        # No trial shows that each row would take the branch that it takes alone.
        branches = any(node.op_type == "If" for node in nodes)
        graph = fastest(graph, None if branches else _without_shapes(model))
        outputs = graph.run(np.zeros((1, graph.inputs)))[0].shape[1]
    except Malformed:
        raise
    except Exception as error:
        raise Malformed(f"holds a graph that onnxruntime cannot run ({cause_of(error)})") from error
    # The copy has no session yet, so a checkpoint that is never played here keeps none.
    layer = GraphLayer(
        parts=tuple(weights), graph=replace(graph), outputs=outputs, sha256=hashlib.sha256(whole).hexdigest()
    )
    return Module("ONNX", weights, {"last_operation": last_operation}, layer)


def _messages(message: Any) -> Iterator[Any]:
    """Every part at any depth. Nodes and tensors can also lie in functions and in the attributes of other nodes."""
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(part)


def _check_operators(nodes: list[Any], functions: set[tuple[str, str]]) -> None:
    foreign = {(node.domain, node.op_type) for node in nodes if node.domain not in _STANDARD} - functions
    if foreign:
        raise Malformed(f"uses operators outside the ONNX standard ({listed(sorted(map('.'.join, foreign)))})")
    if sampling := sorted({node.op_type for node in nodes if node.op_type.startswith(_SAMPLING)}):
        raise Malformed(f"samples inside its graph ({listed(sampling)}): export the logits or the mean instead")


def _take_in(tensors: list[Any], beside: Beside) -> None:
    """Put the numbers of other files into the model, so that onnxruntime opens none."""
    file_called, total = cache(lambda name: sibling(beside, name)), 0
    for tensor in tensors:
        if tensor.data_location == tensor.EXTERNAL:
            place = {entry.key: entry.value for entry in tensor.external_data}
            file, start = file_called(place["location"]), int(place.get("offset", 0))
            end = start + int(place["length"]) if "length" in place else len(file)
            if not 0 <= start <= end <= len(file):
                raise Malformed(f"keeps its weights in {place['location']}, which is truncated")
            if (total := total + end - start) > defaults.MOST_CHECKPOINT_BYTES:
                raise OverflowError(f"its tensors take over {defaults.MOST_CHECKPOINT_BYTES:,} bytes")
            tensor.raw_data = file[start:end]
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")


def _weights(graph: Any) -> dict[str, Tensor]:
    """The floating-point initialisers, under the names that `actor_weights` would give them."""
    from onnx import numpy_helper

    weights, seen = {}, Counter[str]()
    for tensor in graph.initializer:
        if tensor.data_type in (tensor.FLOAT, tensor.DOUBLE, tensor.FLOAT16):
            values, name = as_tensor(numpy_helper.to_array(tensor)), unwrapped_name(tensor.name)
            # An infinite bound or mask is no sign that training diverged.
            if values.isnan().any() or not values.float().isinf().any():
                weights[f"{name}:{seen[name]}" if seen[name] else name] = values
                seen[name] += 1
    return weights


def _port(value: Any) -> Port:
    """An input, with 1 for each size that the graph leaves open."""
    from onnx import helper

    declared = value.type.tensor_type
    if not declared.shape.dim or declared.shape.dim[-1].dim_value < 1:
        raise Malformed(f"does not say how wide its input {value.name} is")
    shape = tuple(max(size.dim_value, 1) for size in declared.shape.dim)
    if math.prod(shape) > _MOST_INPUT_NUMBERS:
        raise Malformed(f"has an input that is too large ({value.name}, {shape})")
    return Port(value.name, shape, helper.tensor_dtype_to_np_dtype(declared.elem_type).name)


def _as_exported(source: Any, whole: bytes) -> Graph:
    """The graph, run with the shapes that it declares."""
    constants = {tensor.name for tensor in source.initializer}
    ports = [_port(value) for value in source.input if value.name not in constants]
    if not ports:
        raise Malformed("holds a graph that takes no observation")
    observation = observation_among(ports)
    if not observation.dtype.startswith("float"):
        raise Malformed(f"takes its observation ({observation.name}) as {observation.dtype}: export it for floats")
    states, names = tuple(port for port in ports if port != observation), [value.name for value in source.output]
    trial = Graph(whole, observation, states, tuple(names), 1)
    results = dict(zip(names, trial.session.run(names, {port.name: port.zeros(1) for port in ports}), strict=True))
    outputs = outputs_for(states, results)
    shape, action = observation.shape, results[outputs[0]]
    # Torch's recurrent layers take (step, row, feature).
    steps_first = len(shape) == 3 and shape[0] == 1 and action.shape[-2:-1] == shape[1:2]
    batch = 1 if len(shape) == 1 else shape[1 if steps_first else 0]
    if not action.size or action.size % batch:
        raise Malformed(f"takes {batch} observations at a time, and gives no output for each")
    return replace(trial, outputs=outputs, batch=batch)


def _takes_histories(graph: Any, nodes: list[Any]) -> bool:
    """Whether a recurrent layer runs along an open axis of steps. Given one step at a time, it would forget."""
    open_axes = max(sum(size.dim_value < 1 for size in value.type.tensor_type.shape.dim) for value in graph.input)
    return open_axes > 1 and any(node.op_type in ("GRU", "LSTM", "RNN") for node in nodes)


def _maker(graph: Any, output: str) -> str:
    """The type of the last operator that changes an output's numbers."""
    # A graph lists its nodes in the order in which they run.
    for node in reversed(graph.node):
        if output in node.output:
            if node.op_type not in _REARRANGING:
                return node.op_type
            output = node.input[0]
    return "Identity"


def _without_shapes(model: Any) -> bytes:
    """Take all declared shapes out of the model."""
    constants = {tensor.name for tensor in model.graph.initializer}
    model.graph.ClearField("value_info")
    for value in (*model.graph.input, *model.graph.output):
        if value.name not in constants:
            value.type.tensor_type.ClearField("shape")
    return model.SerializeToString()
