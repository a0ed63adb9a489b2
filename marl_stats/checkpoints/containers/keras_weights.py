"""Find the layers in Keras's two layouts of HDF5, and tell each one's class from its weights."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.containers.hdf5 import Group
from marl_stats.checkpoints.weights import Malformed

MODEL = "Model"  # The class of anything that is made of other layers.
_NO_LAYERS = re.compile("optimi[sz]er|metric|loss")
_LISTS_OF_LAYERS = ("layers", "_layer_checkpoint_dependencies")
_BY_DIMENSIONS = {
    **dict.fromkeys([(2,), (2, 1)], "Dense"),
    (1, 1): "LayerNormalization",
    (1, 1, 1, 1): "BatchNormalization",
}
_CELLS = {1: "SimpleRNN", 3: "GRU", 4: "LSTM"}


@dataclass(frozen=True)
class Saved:
    """A layer in Keras's terms, with its weights in Keras's order."""

    name: str
    kind: str
    weights: list[Tensor] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)
    layers: list["Saved"] = field(default_factory=list)
    # Whether the file tells the order of `layers`.
    ordered: bool = True
    # What a configuration finds it by: the names of the layers around it, or in the newer layout its class.
    scope: tuple[str, ...] = ()

    @property
    def all_weights(self) -> list[Tensor]:
        return self.weights + [weight for layer in self.layers for weight in layer.all_weights]


def is_named(root: Group) -> bool:
    """Whether a file has the older layout, which lists its layers and their weights by name."""
    return bool(_names(root.groups.get("model_weights", root), "layer_names"))


def model_in(root: Group) -> Saved:
    """The model, without its optimiser."""
    model = _named_model(root.groups.get("model_weights", root)) if is_named(root) else _numbered("", root)
    if not model.all_weights:
        raise Malformed("is an HDF5 file without the weights of a Keras model")
    return model if model.layers else Saved("", MODEL, layers=[replace(model, name="layer")])


def _names(group: Group, attribute: str) -> list[str]:
    """A list of names. Keras splits a long one over numbered attributes."""
    pieces = [attribute, *(f"{attribute}{number}" for number in range(len(group.texts)))]
    return [name for piece in pieces for name in group.texts.get(piece, ())]


def _named_model(root: Group) -> Saved:
    # Until Keras 2.3 gates had another default, and a file of weights says nothing of them.
    is_early = re.fullmatch(r"(1\.\d|2\.[012])\.\d+", root.text("keras_version"))
    defaults = {"recurrent_activation": "hard_sigmoid"} if is_early else {}
    own = ["top_level_model_weights"] if "top_level_model_weights" in root.groups else []
    layers = []
    for name in [*_names(root, "layer_names"), *own]:
        group = root.group(name)
        # A model inside the model has all its layers' weights in one list.
        scopes: dict[tuple[str, ...], dict[str, Tensor]] = {}
        for path in _names(group, "weight_names"):
            *scope, weight = path.partition(":")[0].split("/")
            scopes.setdefault(tuple(scope), {})[weight] = group.tensor(path)
        parts = [_named_layer(scope, weights, defaults) for scope, weights in scopes.items()]
        if len(parts) == 1:
            layers.append(replace(parts[0], name=name))
        elif parts or name not in own:
            layers.append(Saved(name, MODEL, layers=parts))
    return Saved("", MODEL, layers=layers)


def _named_layer(scope: tuple[str, ...], weights: dict[str, Tensor], defaults: dict[str, str]) -> Saved:
    names, tensors = set(weights), list(weights.values())
    if "moving_mean" in names:
        kind = "BatchNormalization"
    elif names <= {"gamma", "beta"}:
        kind = "LayerNormalization"
    elif names <= {"kernel", "recurrent_kernel", "bias"}:
        kind = _kind_by_shapes(tensors)
    else:
        kind = f"a layer with {', '.join(weights)}"
    config = {"scale": "gamma" in names, "center": "beta" in names, **defaults}
    return Saved("/".join(scope), kind, tensors, config, scope=scope)


def _kind_by_shapes(weights: list[Tensor]) -> str:
    dimensions = tuple(weight.ndim for weight in weights)
    if dimensions[:2] == (2, 2) and len(weights[1]) and (cell := _CELLS.get(weights[1].shape[1] // len(weights[1]))):
        return cell
    return _BY_DIMENSIONS.get(dimensions, f"a layer with weights of {[tuple(weight.shape) for weight in weights]}")


def _numbered(name: str, group: Group, listed_as: str = "") -> Saved:
    """A layer of the newer layout. It is saved under an attribute's name, or in a list under that of its class."""
    own = group.groups.get("vars", Group())
    weights = [own.tensors[str(number)] for number in range(len(own.tensors))]
    name = (listed_as and own.text("name")) or name
    wrapped = group.groups.get("cell") or group.groups.get("layer")
    if wrapped and listed_as in ("", "gru", "lstm", "rnn", "simple_rnn", "time_distributed") and not weights:
        return replace(_numbered(name, wrapped), name=name, scope=(listed_as,))
    layers, lists = _members(group)
    places = {(place, layer.scope) for place, layer in zip(lists, layers, strict=True) if layer.all_weights}
    if not places:
        by_name = listed_as or ("embedding" if own.text("name").startswith("embedding") else "")
        kind = by_name.title().replace("_", "") or _kind_by_shapes(weights)
        return Saved(name, kind, weights, scope=(listed_as,))
    # Each class is counted on its own, and HDF5 sorts the names.
    return Saved(name, MODEL, weights, layers=layers, ordered=len(places) == 1, scope=(listed_as,))


def _members(group: Group) -> tuple[list[Saved], list[str]]:
    """The layers in a layer, and for each the attribute that holds it."""
    layers, attributes = [], []
    for attribute, member in group.groups.items():
        if attribute == "vars" or _NO_LAYERS.search(attribute) or _counts_steps(member):
            continue
        if "vars" in member.groups:
            found = [_numbered(attribute, member)]
        else:
            prefix = "" if attribute in _LISTS_OF_LAYERS else f"{attribute}/"
            keys = sorted(member.groups, key=_class_and_number)
            found = [_numbered(prefix + key, member.groups[key], _class_and_number(key)[0]) for key in keys]
        layers += found
        attributes += [attribute] * len(found)
    return layers, attributes


def _counts_steps(group: Group) -> bool:
    """Whether it is an optimiser, under any name: the first variable of one is its count of steps."""
    first = group.groups.get("vars", Group()).tensors.get("0")
    return first is not None and first.ndim == 0 and not first.is_floating_point()


def _class_and_number(key: str) -> tuple[str, int]:
    stem, _, number = key.rpartition("_")
    return (stem, int(number)) if number.isdecimal() else (key, 0)
