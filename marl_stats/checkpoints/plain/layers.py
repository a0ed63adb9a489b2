"""Recognise layers in a file's tensors: linear maps, norms and recurrent cells."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from marl_stats.checkpoints.networks import GRU, LSTM, BatchNorm, Layer, LayerNorm, Linear
from marl_stats.checkpoints.plain.inventory import Inventory, Place, name_of
from marl_stats.checkpoints.weights import UnknownNetwork
from marl_stats.policies.operations import EPSILON

_PARTS = {
    **dict.fromkeys(("weight", "weights", "w", "kernel", "gamma", "scale"), "weight"),
    **dict.fromkeys(("bias", "biases", "b", "beta", "offset"), "bias"),
    **dict.fromkeys(("running_mean", "moving_mean"), "running_mean"),
    **dict.fromkeys(("running_var", "moving_variance"), "running_var"),
}
# Also as in W1 and fc1_weight.
_PART = re.compile(rf"(?:(.+)_)?({'|'.join(_PARTS)})_?([0-9]*)", re.IGNORECASE)
_CELL_PART = re.compile(r"((?:weight|bias)_(?:ih|hh))(_l[0-9]+)?")
_NUMBERED = re.compile(r"(arr_)?[0-9]+")
_CELL_WEIGHTS, _STATISTICS = {"weight_ih", "weight_hh"}, {"running_mean", "running_var"}
_KINDS = {
    Linear: ("Linear", "LazyLinear"),
    LayerNorm: ("LayerNorm",),
    BatchNorm: ("BatchNorm1d", "SyncBatchNorm"),
    GRU: ("GRU", "GRUCell"),
    LSTM: ("LSTM", "LSTMCell"),
}


@dataclass(frozen=True, eq=False)
class Found:
    """A layer in a file. Its tensors are in torch's layout, under the names that `layer` gives them."""

    place: Place
    layer: Layer
    tensors: Mapping[str, Tensor]
    inputs: int
    outputs: int
    # The module that holds it, which for a stack of cells is not its own place.
    module: Place

    @property
    def is_norm(self) -> bool:
        return isinstance(self.layer, BatchNorm | LayerNorm)

    @property
    def is_cell(self) -> bool:
        return isinstance(self.layer, GRU)

    def __str__(self) -> str:
        kind = "" if type(self.layer) is Linear else f"{type(self.layer).__name__} "
        sizes = self.inputs if self.is_norm else f"{self.inputs}>{self.outputs}"
        return f"{name_of(self.place) or 'layer'} ({kind}{sizes})"


@dataclass
class _Group:
    """The tensors that share a layer's name."""

    module: Place
    tensors: dict[str, Tensor] = field(default_factory=dict)
    saved_as: dict[str, Place] = field(default_factory=dict)


def layers_in(inventory: Inventory) -> tuple[list[Found], dict[Place, Tensor]]:
    """The layers in the order of saving, and the tensors that are part of none."""
    groups: dict[Place, _Group] = {}
    others = {}
    for place, layer, part, module in _parts(inventory.tensors):
        group = groups.setdefault(layer, _Group(module))
        if part and part not in group.tensors:
            group.tensors[part], group.saved_as[part] = inventory.tensors[place], place
        else:
            others[place] = inventory.tensors[place]
    found = []
    for place, group in groups.items():
        if "weight" in group.tensors and group.tensors["weight"].ndim == 2 and _is_transposed(group, groups):
            group = _Group(group.module, group.tensors | {"weight": group.tensors["weight"].T}, group.saved_as)
        if one := _found(place, group, inventory):
            found.append(one)
        else:
            others |= {saved: inventory.tensors[saved] for saved in group.saved_as.values()}
    return found, others


def _parts(tensors: Mapping[Place, Tensor]) -> Iterator[tuple[Place, Place, str, Place]]:
    """Each tensor's place, its layer's, the part of that layer that it is if any, and its module's place."""
    matrix: Place = ()
    for place, tensor in tensors.items():
        module, last = place[:-1], place[-1] if place else ""
        if cell := _CELL_PART.fullmatch(last):
            yield place, (*module, cell[2][1:]) if cell[2] else module, cell[1], module
        elif part := _PART.fullmatch(last):
            own = (part[1] or "") + part[3]
            yield place, (*module, own) if own else module, _PARTS[part[2].lower()], module
        elif _NUMBERED.fullmatch(last) and (tensor.ndim == 2 or matrix[:-1] == module):
            # In a bare list, each matrix is followed by its bias.
            matrix = place if tensor.ndim == 2 else matrix
            yield place, matrix, "weight" if tensor.ndim == 2 else "bias", place
        else:
            yield place, place, "", module


def _is_transposed(group: _Group, groups: Mapping[Place, _Group]) -> bool:
    """Whether a matrix is (inputs, outputs). Its name can say, and otherwise the lengths of the file's biases do."""
    name = group.saved_as["weight"][-1].lower()
    if "kernel" in name:
        return True
    rows, columns = group.tensors["weight"].shape
    if rows != columns and "bias" in group.tensors:
        return group.tensors["bias"].numel() == columns
    telling = [one.tensors for one in groups.values() if {"weight", "bias"} <= set(one.tensors)]
    telling = [one for one in telling if one["weight"].ndim == 2 and len(set(one["weight"].shape)) == 2]
    layouts = {one["bias"].numel() == one["weight"].shape[1] for one in telling}
    if len(layouts) != 1 and name != "weight":
        raise UnknownNetwork(f"does not show which axis of {name_of(group.saved_as['weight'])} is the input")
    return layouts == {True}


def _found(place: Place, group: _Group, inventory: Inventory) -> Found | None:
    tensors, name = dict(group.tensors), name_of(place)
    if "bias" in tensors and tensors["bias"].shape[:1] == (1,):
        tensors["bias"] = tensors["bias"].flatten()
    module = inventory.modules.get(group.module) if group.module == place or _CELL_WEIGHTS & set(tensors) else None
    epsilon = module.settings.get("eps", EPSILON) if module else EPSILON
    if not (described := _layer(name, tensors, epsilon if isinstance(epsilon, float) else EPSILON)):
        return None
    layer, inputs, outputs = described
    if isinstance(layer, LayerNorm) and group.saved_as["weight"][-1].lower().endswith("action_scale"):
        return None  # With action_bias, it stretches the action to its bounds.
    # Another of torch's own layers can have tensors of the same names and shapes.
    if module and hasattr(torch.nn, module.kind) and module.kind not in ("Module", *_KINDS[type(layer)]):
        return None
    named = {full: tensors[part] for full, part in zip(layer.tensors, layer.parts, strict=True)}
    return Found(place, layer, named, inputs, outputs, group.module if module else place)


def _layer(name: str, tensors: Mapping[str, Tensor], epsilon: float) -> tuple[Layer, int, int] | None:
    """The layer that has just these parts, with its inputs and outputs."""
    parts = set(tensors)
    shapes = {tuple(tensor.shape) for tensor in tensors.values()}
    if parts in (_CELL_WEIGHTS, set(GRU.parts)) and tensors["weight_ih"].ndim == tensors["weight_hh"].ndim == 2:
        gates, size = tensors["weight_hh"].shape
        kind = {3 * size: GRU, 4 * size: LSTM}.get(gates)
        return kind and (kind(name, GRU.parts[: len(parts)]), tensors["weight_ih"].shape[1], size)
    if parts in ({"weight"}, {"weight", "bias"}) and tensors["weight"].ndim == 2:
        outputs, inputs = tensors["weight"].shape
        return Linear(name, Linear.parts[: len(parts)]), inputs, outputs
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        return None
    if parts in (_STATISTICS, set(BatchNorm.parts)):
        return BatchNorm(name, BatchNorm.parts[-len(parts) :], epsilon), shape[0], shape[0]
    return (LayerNorm(name, epsilon=epsilon), shape[0], shape[0]) if parts == {"weight", "bias"} else None
