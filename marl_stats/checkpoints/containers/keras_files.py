"""Read Keras's files as a module: weights alone, or a whole model with its configuration."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from marl_stats.checkpoints.containers import hdf5
from marl_stats.checkpoints.containers.archives import Archive, first_name
from marl_stats.checkpoints.containers.keras_layers import ACTIVATION_KINDS, LEAKY_SLOPE, in_torchs_terms
from marl_stats.checkpoints.containers.keras_weights import MODEL, Saved, is_named, model_in
from marl_stats.checkpoints.containers.modules import Module
from marl_stats.checkpoints.weights import Malformed, UnknownNetwork
from marl_stats.errors import counted

_WEIGHTS, _CONFIG = "model.weights.h5", "config.json"
_GRAPHS = ("Sequential", "Functional", "Model")
_RECURRENT = ("GRU", "LSTM", "RNN")


def is_keras_file(start: bytes) -> bool:
    """Whether a file that begins so is HDF5, or the archive that Keras puts around it."""
    return start.startswith(hdf5.HDF5_START) or first_name(start).decode("latin-1") in (
        "metadata.json",
        _CONFIG,
        _WEIGHTS,
    )


def read(data: bytes) -> Module:
    """The model in torch's terms.

    It is a "Sequential", with its activations, where the configuration shows a chain; a "Functional" where that shows
    branches; and a "Model" where the file has only weights.
    """
    if data.startswith(hdf5.HDF5_START):
        root = hdf5.read(data)
        text: str | bytes = root.text("model_config")
    else:
        archive = Archive(data)
        if _WEIGHTS not in archive.names:
            raise Malformed(f"is an archive without Keras's {_WEIGHTS}")
        root, text = hdf5.read(archive.read(_WEIGHTS)), archive.read(_CONFIG)
    saved, described = model_in(root), json.loads(text or "null")
    module = _configured(saved, described, is_named(root)) if described and _is_graph(described) else _bare(saved)
    return replace(module, settings={"leaky_slope": LEAKY_SLOPE, "ordered": True, **module.settings})


def _bare(model: Saved) -> Module:
    """A model of which only the weights are known."""
    layers = [layer for layer in model.layers if layer.all_weights]
    modules = [_bare(layer) if layer.kind == MODEL else in_torchs_terms(layer)[0] for layer in layers]
    own = [(f"weight_{number}", weight) for number, weight in enumerate(model.weights)]
    settings = {
        "ordered": model.ordered and all(module.settings.get("ordered", True) for module in modules),
        # Their names are all that is left of them, as of leaky_re_lu, lambda or add.
        "without_weights": (
            *(layer.name for layer in model.layers if not layer.all_weights),
            *(name for module in modules for name in module.settings.get("without_weights", ())),
        ),
    }
    return Module(MODEL, _entries([*zip((layer.name for layer in layers), modules, strict=True), *own]), settings)


def _is_graph(described: dict[str, Any]) -> bool:
    """Whether a configuration lists layers. That of a subclass holds only its own arguments."""
    config = described["config"]
    return described["class_name"] in _GRAPHS and (isinstance(config, list) or "layers" in config)


def _configured(model: Saved, described: dict[str, Any], by_name: bool) -> Module:
    config = described["config"]
    layers = config if isinstance(config, list) else config["layers"]
    is_chain = described["class_name"] == "Sequential" or _is_chain(config)
    entries, seen, used = [], Counter[str](), 0
    for layer in layers:
        kind, name = layer["class_name"], str(layer["config"].get("name", layer["class_name"]))
        saved = _called(model, name) if by_name else _of_class(model, kind, seen[kind])
        seen[kind] += 1
        if saved.all_weights and len(layer.get("inbound_nodes", ())) > 1:
            raise UnknownNetwork(f"holds a network that we do not know: it calls {name} more than once")
        if is_chain and kind in _RECURRENT and not layer["config"].get("stateful") and (steps := _window(layers[0])):
            raise UnknownNetwork(
                f"holds a network that we do not know: {name} sees {counted(steps, 'step')} at a time, and keeps no "
                "memory from one call to the next"
            )
        used += len(saved.all_weights)
        if _is_graph(layer):
            modules = [_configured(saved, layer, by_name)]
        else:
            modules = in_torchs_terms(replace(saved, name=name, kind=kind, config=layer["config"]))
        entries += [(name, module) for module in modules if is_chain or module.kind not in ACTIVATION_KINDS]
    if used != len(model.all_weights):
        raise Malformed("has weights that belong to none of the layers in its configuration")
    return Module("Sequential" if is_chain else "Functional", _entries(entries))


def _window(first_layer: dict[str, Any]) -> int | None:
    """The number of steps in the model's input, where that is fixed."""
    config = first_layer["config"]
    shape = config.get("batch_shape") or config.get("batch_input_shape") or ()
    return shape[1] if isinstance(shape, list) and len(shape) == 3 else None


def _called(model: Saved, name: str) -> Saved:
    layers = model.layers or [model]
    found = [layer for layer in model.layers if layer.name == name] or [one for one in layers if name in one.scope]
    return found[0] if len(found) == 1 else Saved(name, MODEL, layers=found)


def _of_class(model: Saved, kind: str, number: int) -> Saved:
    found = [layer for layer in model.layers if "".join(layer.scope).replace("_", "") == kind.lower().replace("_", "")]
    return found[number] if number < len(found) else Saved("", MODEL)


def _is_chain(config: dict[str, Any]) -> bool:
    """Whether each layer takes the one before it and nothing else, and the last gives the only output."""
    takers = [*(layer["inbound_nodes"] for layer in config["layers"]), config["output_layers"]]
    return [list(_sources(taker)) for taker in takers] == [[], *([layer["name"]] for layer in config["layers"])]


def _sources(value: Any) -> Iterator[str]:
    """The layers that a part of a configuration refers to. Both versions write [layer, call, output]."""
    if isinstance(value, list) and [type(item) for item in value[:3]] == [str, int, int]:
        yield value[0]
        value = value[3:]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _sources(item)


def _entries(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The second of a name, such as a layer's own activation, is numbered. A dot would read as a step inwards."""
    entries, seen = {}, Counter[str]()
    for given, entry in pairs:
        name = given.replace(".", "_").replace(":", "_")
        entries[f"{name}:{seen[name]}" if seen[name] else name] = entry
        seen[name] += 1
    return entries
