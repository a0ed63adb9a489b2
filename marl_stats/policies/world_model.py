"""World Models: a VAE that sees, an LSTM that remembers and predicts, and a small controller."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.network import Network
from marl_stats.policies.policy import Decision, Noise, Policy, normal
from marl_stats.policies.recurrence import Cell

LEFT, RIGHT, NONE = range(3)
DREAM_STARTS = "init_z.npz"  # The file with the latents from which dreams begin.

Memory = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class WorldModel:
    """The trained parts, which both the policy and its dream use."""

    encoder: Network
    mean: Network
    log_variance: Network
    unfold: Network
    decoder: Sequence[tuple[Tensor, Tensor]]
    cell: Cell
    action_codes: Tensor
    predictor: Network
    controller: Network
    # (mean or log variance, start, latent): where dreams begin.
    starts: Tensor | None

    @property
    def latents(self) -> int:
        return self.mean.outputs

    def remember(self, latent: Tensor, action: Tensor, memory: Memory | None) -> Memory:
        return self.cell.lstm(torch.cat([latent, self.action_codes[action]], 1), memory or self.blank(len(latent)))

    def blank(self, rows: int) -> Memory:
        return self.cell.zeros(rows), self.cell.zeros(rows)

    def predict(self, memory: Memory) -> tuple[Tensor, Tensor]:
        """The mixture (row; logit, mean or log std; latent; component) of the next latent, and the done logit."""
        output = self.predictor(memory[0])
        return output[:, :-1].unflatten(1, (3, self.latents, -1)), output[:, -1]

    def decode(self, latent: Tensor) -> Tensor:
        units = self.unfold(latent)[..., None, None]
        for depth, (kernel, bias) in enumerate(self.decoder):
            units = torch.conv_transpose2d(units.relu() if depth else units, kernel, bias, stride=2)
        return units.sigmoid()


class WorldModelPolicy(Policy):
    """It sees frames, or in its own dream the latents themselves."""

    discrete = True
    outputs = 3

    def __init__(self, model: WorldModel, *, dreaming: bool = False) -> None:
        self.model = model
        self.image_shape = None if dreaming else model.encoder.image_shape
        self.inputs = model.latents if dreaming else model.encoder.inputs

    @property
    def gives_logits(self) -> bool:
        return False

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        model, latent = self.model, observation
        if self.image_shape:
            features = model.encoder(observation / 255)
            latent = model.mean(features) + (model.log_variance(features) / 2).exp() * normal(
                noise, "latent", model.latents
            )
        memory = memory or model.blank(len(latent))
        push = model.controller(torch.cat([*memory, latent], 1))
        action = torch.where(push < -1 / 3, LEFT, torch.where(push > 1 / 3, RIGHT, NONE))[:, 0]
        # Adding 0 * push lets a NaN through to be reported, where the thresholds would hide it.
        return Decision(torch.nn.functional.one_hot(action, 3) + 0 * push, model.remember(latent, action, memory))
