"""Put one Keras layer into torch's terms."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.containers.keras_weights import Saved
from marl_stats.checkpoints.containers.modules import Module
from marl_stats.checkpoints.weights import Malformed

LEAKY_SLOPE = 0.2  # Of the function leaky_relu. The layer LeakyReLU has 0.3.
_EPSILON = 1e-3
_IDLE = {
    *("InputLayer", "Flatten", "Identity", "ActivityRegularization"),
    *("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D"),
}
_FUNCTIONS = {
    "relu": Module("ReLU"),
    "relu6": Module("ReLU6"),
    "tanh": Module("Tanh"),
    "leaky_relu": Module("LeakyReLU", settings={"negative_slope": LEAKY_SLOPE}),
    "elu": Module("ELU", settings={"alpha": 1.0}),
    "selu": Module("SELU"),
    "gelu": Module("GELU", settings={"approximate": "none"}),
    "softplus": Module("Softplus"),
    "softsign": Module("Softsign"),
    "sigmoid": Module("Sigmoid"),
    "mish": Module("Mish"),
    **dict.fromkeys(("silu", "swish"), Module("SiLU")),
    **dict.fromkeys(("softmax", "softmax_v2"), Module("Softmax", settings={"dim": -1})),
}
ACTIVATION_KINDS = {module.kind for module in _FUNCTIONS.values()}
_TORCHS_CELL = {"activation": "tanh", "recurrent_activation": "sigmoid", "go_backwards": False}


def in_torchs_terms(layer: Saved) -> list[Module]:
    """The modules that do what the layer does, in order. One that we do not know keeps the name of its class."""
    kind, config = layer.kind, layer.config
    if kind in ("TimeDistributed", "RNN"):
        inner = config["layer" if kind == "TimeDistributed" else "cell"]
        return in_torchs_terms(replace(layer, kind=inner["class_name"], config=config | inner["config"]))
    if kind == "Dense":
        found = _dense(layer)
    elif kind in ("BatchNormalization", "LayerNormalization"):
        found = _norm(layer)
    elif kind in ("GRU", "GRUCell", "LSTM", "LSTMCell"):
        found = _cell(layer)
    else:
        found = None if layer.all_weights else _without_weights(kind, config)
    unknown = Module(kind, {f"weight_{number}": weight for number, weight in enumerate(layer.all_weights)})
    return [unknown] if found is None else found


def _activation(given: Any) -> list[Module]:
    """An activation is given by its name, as a function with a name, or as a layer."""
    if isinstance(given, dict) and isinstance(given["config"], dict):
        return in_torchs_terms(Saved("", given["class_name"], config=given["config"]))
    name = given["config"] if isinstance(given, dict) else given
    return [] if name in (None, "linear") else [_FUNCTIONS.get(name) or Module(f"the activation {name}")]


def _without_weights(kind: str, config: dict[str, Any]) -> list[Module] | None:
    if kind in _IDLE:
        return []
    if kind == "Activation":
        return _activation(config["activation"])
    if kind == "ELU":
        return [Module("ELU", settings={"alpha": float(config["alpha"])})]
    if kind == "Softmax":
        return [_FUNCTIONS["softmax"] if _is_over_units(config) else Module("Softmax over another axis")]
    if kind not in ("ReLU", "LeakyReLU"):
        return None
    slope, most = float(config["alpha" if "alpha" in config else "negative_slope"]), config.get("max_value")
    if config.get("threshold") or (most is not None and (slope or most != 6)):
        return [Module("ReLU with a threshold or a max_value")]
    return [Module("LeakyReLU", settings={"negative_slope": slope})] if slope else [Module("ReLU6" if most else "ReLU")]


def _is_over_units(config: dict[str, Any]) -> bool:
    """Keras 2 saves the last axis by its number, which is 2 where there are steps."""
    return config.get("axis", -1) in (-1, 1, 2, [-1], [1], [2])


def _dense(layer: Saved) -> list[Module] | None:
    # Any other shapes are of a quantised layer.
    if [weight.ndim for weight in layer.all_weights] not in ([2], [2, 1]):
        return None
    kernel, *bias = layer.all_weights
    linear = Module("Linear", dict(zip(("weight", "bias"), (kernel.T.contiguous(), *bias), strict=False)))
    return [linear, *_activation(layer.config.get("activation"))]


def _norm(layer: Saved) -> list[Module] | None:
    is_batch_norm, config = layer.kind == "BatchNormalization", layer.config
    names = [name for name, option in (("weight", "scale"), ("bias", "center")) if config.get(option, True)]
    names += ["running_mean", "running_var"] if is_batch_norm else []
    if len(names) != len(layer.weights) or config.get("rms_scaling") or not _is_over_units(config):
        return None
    entries = dict(zip(names, layer.weights, strict=True))
    if entries:
        entries = {"weight": torch.ones_like(layer.weights[0]), "bias": torch.zeros_like(layer.weights[0])} | entries
    settings = {"eps": float(config.get("epsilon", _EPSILON))}
    return [Module("BatchNorm1d" if is_batch_norm else "LayerNorm", entries, settings)]


def _cell(layer: Saved) -> list[Module]:
    kind = layer.kind.removesuffix("Cell")
    kernel, recurrent, *biases = layer.weights
    wanted, config = dict(_TORCHS_CELL), layer.config
    if kind == "GRU":
        # Only a GRU that resets after its product has two rows of biases.
        wanted["reset_after"] = True
        if not (biases or "reset_after" in config):
            raise Malformed(f"has a GRU ({layer.name}) whose weights do not tell its reset_after: save the whole model")
        config = {"reset_after": any(bias.ndim == 2 for bias in biases)} | config
    for option, value in wanted.items():
        if config.get(option, value) != value:
            raise Malformed(
                f"has a layer that torch's {kind} cannot express: {layer.name}, with {option}={config[option]}"
            )
    (bias,) = biases or [kernel.new_zeros(kernel.shape[1])]
    both = bias if bias.ndim == 2 else (bias, torch.zeros_like(bias))
    tensors = [_gates_reordered(tensor, kind) for tensor in (kernel.T, recurrent.T, *both)]
    return [Module(f"{kind}Cell", dict(zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), tensors, strict=True)))]


def _gates_reordered(tensor: Tensor, kind: str) -> Tensor:
    """The two libraries agree on an LSTM's gates, and swap the first two of a GRU's."""
    if kind == "LSTM":
        return tensor.contiguous()
    update, reset, candidate = tensor.chunk(3)
    return torch.cat([reset, update, candidate])
