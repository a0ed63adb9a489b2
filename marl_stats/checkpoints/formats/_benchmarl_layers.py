"""BenchMARL's models as chains of layers, and the ways in which their outputs become actions."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.formats._benchmarl_config import name_of
from marl_stats.checkpoints.formats._refusals import contradicted, unsupported
from marl_stats.checkpoints.networks import GRU, LSTM, Builder, Layer, LayerNorm, Linear, Spread
from marl_stats.naming import listed
from marl_stats.policies.operations import EPSILON, Activation, Gaussian, Midpoint, Scaling

_CELLS = {"gru": GRU, "lstm": LSTM}
_PARAMETERS = {"leaky_relu": "negative_slope", "elu": "alpha"}
_LEAST_DEVIATION = 1e-4


@dataclass(frozen=True)
class AddMidpoint(Layer):
    """TorchRL's TanhDelta adds the middle of the bounds before its tanh. None leaves that to the world's bounds."""

    name: str = ""
    parts: tuple[str, ...] = ()
    middle: float | None = None
    in_head = True

    def add_to(self, builder: Builder) -> None:
        ones = torch.ones(builder.outputs or 0)
        builder.add(Midpoint() if self.middle is None else Scaling(ones, ones * self.middle))


def spread(mapping: Any, file: Path) -> Spread:
    """For an algorithm's scale_mapping."""
    if mapping in ("exp", "softplus", "relu"):
        return Spread(
            gaussian=Gaussian(mapping, limits=(_LEAST_DEVIATION if mapping == "relu" else -math.inf, math.inf))
        )
    biased = re.fullmatch(r"biased_softplus(?:_([0-9.]+)(?:_([0-9.]+))?)?", str(mapping))
    if not biased:
        raise unsupported(file, f"the scale_mapping {mapping}")
    at_zero, floor = float(biased[1] or 1), float(biased[2] or 0.01)
    return Spread(gaussian=Gaussian("softplus", math.log(max(math.expm1(at_zero - floor), 1e-6)), floor))


def layers_of(model: Record, weights: Mapping[str, Tensor], file: Path) -> list[Layer | str]:
    """The layers that a model's configuration describes, refused unless they are just those of these weights."""
    sizes: dict[str, int] = {}
    layers = _model(model, "", sizes, file)
    wanted = {name for layer in layers if isinstance(layer, Layer) for name in layer.tensors}
    if wanted != set(weights):
        lacking, extra = sorted(wanted - set(weights)), sorted(set(weights) - wanted)
        found = f"{listed(extra, most=2)} among its layers" if extra else f"no {listed(lacking, most=2)}"
        raise contradicted(file, f"that its model is another {name_of(model)}", found)
    for name, size in sizes.items():
        if (found_size := weights[name].shape[-1 if name.endswith("_hh") else 0]) != size:
            raise contradicted(file, str(size), f"{found_size} units in {name}")
    return layers


def _model(model: Record, prefix: str, sizes: dict[str, int], file: Path) -> list[Layer | str]:
    """Also notes in `sizes` how many units the hidden layers should have."""
    kind = name_of(model)
    layers: list[Layer | str] = []
    if kind == "sequencemodel":
        for index, inner in enumerate(model.get("model_configs")):
            layers += _model(inner, f"{prefix}models.{index}.", sizes, file)
        return layers
    if kind == "mlp":
        return _mlp(model.state, f"{prefix}mlp.params", sizes, file)
    if kind not in _CELLS:
        raise unsupported(file, f"the model {model.kind}")
    for depth in range(min(model.get("n_layers"), 100)):
        name = f"{prefix}{kind}.params.{kind}s.{depth}"
        layers.append(_CELLS[kind](name, GRU.parts if model.get("bias") else GRU.parts[:2]))
        sizes[f"{name}.weight_hh"] = model.get("hidden_size")
    settings = {key.removeprefix("mlp_"): value for key, value in model.state.items()}
    return layers + _mlp(settings, f"{prefix}mlp.params", sizes, file)


def _mlp(settings: Mapping[str, Any], prefix: str, sizes: dict[str, int], file: Path) -> list[Layer | str]:
    """TorchRL's MLP, in which a norm comes before the activation."""
    if settings["layer_class"].name != "torch.nn.modules.linear.Linear":
        raise unsupported(file, f"the layer_class {settings['layer_class'].name}")
    cells = settings["num_cells"]
    if not isinstance(cells, list | tuple):
        raise unsupported(file, "num_cells that is no plain list")
    layers: list[Layer | str] = []
    for size in cells:
        sizes[f"{prefix}.{len(layers)}.weight"] = size
        layers.append(Linear(f"{prefix}.{len(layers)}"))
        if norm := settings.get("norm_class"):
            layers.append(_norm(norm, settings.get("norm_kwargs") or {}, f"{prefix}.{len(layers)}", file))
        layers.append(_activation(settings["activation_class"], settings.get("activation_kwargs") or {}, file))
    return [*layers, Linear(f"{prefix}.{len(layers)}")]


def _norm(kind: Record, options: Mapping[str, Any], name: str, file: Path) -> Layer:
    if kind.name != "torch.nn.modules.normalization.LayerNorm":
        raise unsupported(file, f"the norm_class {kind.name}")
    shape = options.get("normalized_shape")
    if not options.get("bias", True) or (isinstance(shape, list | tuple) and len(shape) > 1):
        raise unsupported(file, f"the norm_kwargs {options}")
    parts = LayerNorm.parts if options.get("elementwise_affine", True) else ()
    return LayerNorm(name, parts, epsilon=float(options.get("eps", EPSILON)))


def _activation(kind: Record, options: Mapping[str, Any], file: Path) -> str:
    # A user's own class may be called Tanh, and do anything.
    activation = Activation.named(kind.kind) if kind.name.startswith("torch.nn.") else None
    if activation is None or activation.name == "softmax":
        raise unsupported(file, f"the activation_class {kind.name}")
    name, left = activation.name, {key: value for key, value in options.items() if key != "inplace"}
    if name == "gelu" and left.pop("approximate", "none") == "tanh":
        name = "gelu_tanh"
    if (parameter := left.pop(_PARAMETERS.get(name, ""), None)) is not None:
        name = f"{name}:{float(parameter):.12f}".rstrip("0").rstrip(".")
    if left:
        raise unsupported(file, f"the activation_kwargs {listed(left)}")
    return name
