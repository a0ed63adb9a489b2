"""World Models for Doom's Take Cover: a file each for the VAE, the MDN-RNN and the controller."""

from collections.abc import Mapping
from typing import Any

import torch

from marl_stats.checkpoints.description import Malformed, Team, actor_weights, require_names
from marl_stats.checkpoints.networks import (
    SOLE,
    cell_names,
    convolutions,
    linear_names,
    network,
    recurrent_cell,
    tensor_of,
)
from marl_stats.policies.world_model import WorldModel, WorldModelPolicy

NAME = "World Models"
PARTS = ("vae", "rnn", "controller")

_ENCODER = {f"encoder.{depth}": 2 for depth in (0, 2, 4, 6)}
_DECODER = [f"decoder.{depth}" for depth in (0, 2, 4, 6)]


def recognises(contents: Any) -> bool:
    return isinstance(contents, Mapping) and all(isinstance(contents.get(part), Mapping) for part in PARTS)


def read(contents: Mapping[str, Any]) -> Team:
    vae, rnn, controller = (actor_weights(contents[part]["model"], f"the {part}") for part in PARTS)
    require_names(vae, linear_names([*_ENCODER, "mu", "logvar", "h", *_DECODER]), "the vae")
    require_names(rnn, [*cell_names("rnn"), "action_embed.weight", *linear_names(["output"])], "the rnn")
    require_names(controller, [*linear_names(["fc.0"]), "fc.2.weight"], "the controller")
    encoder = convolutions(vae, _ENCODER, 64, SOLE)
    mean, log_variance = (network(vae, [name], encoder.outputs) for name in ("mu", "logvar"))
    latents = mean.outputs
    unfold, decoder = network(vae, ["h"], latents), []
    channels = unfold.outputs
    for name in _DECODER:
        kernel = tensor_of(vae, f"{name}.weight", SOLE, channels, None, None, None)
        channels = kernel.shape[1]
        decoder.append((kernel, tensor_of(vae, f"{name}.bias", SOLE, channels)))
    codes = tensor_of(rnn, "action_embed.weight", SOLE, 3, None)
    cell = recurrent_cell(rnn, cell_names("rnn"), 4, latents + codes.shape[1], SOLE)
    predictor = network(rnn, ["output"], cell.size)
    steering = network(controller | {"fc.2.bias": torch.zeros(1)}, ["fc.0", "fc.2"], 2 * cell.size + latents, "tanh")
    starts = contents.get("starts")
    if (
        log_variance.outputs != latents
        or (predictor.outputs - 1) % (3 * latents)
        or (starts is not None and starts.shape[2] != latents)
    ):
        raise Malformed("has parts that disagree on the size of the latent")
    model = WorldModel(encoder, mean, log_variance, unfold, decoder, cell, codes, predictor, steering, starts)
    weights = {
        f"{part}.{name}": tensor
        for part, own in zip(PARTS, (vae, rnn, controller), strict=True)
        for name, tensor in own.items()
    }
    return Team(NAME, (WorldModelPolicy(model),), (weights,), usual_rules=None, environment="TakeCover")
