"""World Models for Doom's Take Cover: a file each for the VAE, the MDN-RNN and the controller."""

from pathlib import Path

import torch
from torch import Tensor

from marl_stats.checkpoints.format import Actor, CheckpointPath, Description, Format
from marl_stats.checkpoints.networks import Builder, Convolutions, Layers, Linear, build
from marl_stats.checkpoints.weights import Malformed, actor_weights, cell_names, has_keys, linear_names, require_names
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed
from marl_stats.policies.world_model import DREAM_STARTS, WorldModel, WorldModelPolicy

_PARTS = ("vae", "rnn", "controller")
_ENCODER = {f"encoder.{depth}": 2 for depth in (0, 2, 4, 6)}
_DECODER = [f"decoder.{depth}" for depth in (0, 2, 4, 6)]


def _parts(folder: Path) -> dict[str, Path]:
    candidates = {part: sorted(folder.glob(f"{part}_*.pth")) for part in _PARTS}
    if not all(candidates.values()):
        return {}
    if several := next((paths for paths in candidates.values() if len(paths) > 1), None):
        raise MarlStatsError(
            f"{folder} holds {listed(path.name for path in several)}. Give a folder with one of each part."
        )
    return {part: paths[0] for part, paths in candidates.items()}


def _read(saved: CheckpointPath) -> Description:
    vae, rnn, controller = (actor_weights(saved.contents[part]["model"], f"the {part}") for part in _PARTS)
    require_names(vae, linear_names([*_ENCODER, "mu", "logvar", "h", *_DECODER]), "the vae")
    require_names(rnn, [*cell_names("rnn"), "action_embed.weight", *linear_names(["output"])], "the rnn")
    require_names(controller, [*linear_names(["fc.0"]), "fc.2.weight"], "the controller")
    encoder = build(vae, [Convolutions(strides=_ENCODER, side=64)])
    mean, log_variance = (build(vae, [Linear(name)], encoder.outputs) for name in ("mu", "logvar"))
    latents = mean.outputs
    unfold, decoder = build(vae, [Linear("h")], latents), []
    channels = unfold.outputs
    for name in _DECODER:
        kernel = Builder(vae).tensor(f"{name}.weight", channels, None, None, None)
        channels = kernel.shape[1]
        decoder.append((kernel, Builder(vae).tensor(f"{name}.bias", channels)))
    codes = Builder(rnn).tensor("action_embed.weight", 3, None)
    cell = Builder(rnn).cell(cell_names("rnn"), 4, latents + codes.shape[1])
    predictor = build(rnn, [Linear("output")], cell.size)
    layers: Layers = [Linear("fc.0"), "relu", Linear("fc.2", ("weight",)), "tanh"]
    steering, starts = build(controller, layers, 2 * cell.size + latents), _dream_starts(saved)
    starts_agree = starts is None or starts.shape[2] == latents
    if log_variance.outputs != latents or (predictor.outputs - 1) % (3 * latents) or not starts_agree:
        raise Malformed("has parts that disagree on the size of the latent")
    model = WorldModel(encoder, mean, log_variance, unfold, decoder, cell, codes, predictor, steering, starts)
    weights = {
        f"{part}.{name}": tensor
        for part, own in zip(_PARTS, (vae, rnn, controller), strict=True)
        for name, tensor in own.items()
    }
    return Description([Actor(weights, WorldModelPolicy(model))], usual_rules=None, environment="TakeCover")


def _dream_starts(saved: CheckpointPath) -> Tensor | None:
    if not (file := saved.path / DREAM_STARTS).exists():
        return None
    arrays = saved.read(file)
    parts = [arrays[name] for name in ("mus", "logvars")] if has_keys(arrays, "mus", "logvars") else []
    if not (parts and all(isinstance(part, Tensor) and part.shape == parts[0].shape for part in parts)):
        raise Malformed("does not hold the arrays mus and logvars", file)
    starts = torch.stack([part.float() for part in parts])
    if starts.ndim != 3 or not starts.numel() or not starts.isfinite().all():
        raise Malformed("does not hold a row of finite numbers for each start", file)
    return starts


FORMAT = Format("World Models", lambda saved: has_keys(saved.contents, *_PARTS), _read, parts=_parts, single_agent=True)
