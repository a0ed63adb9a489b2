"""Actor-critics of single agents, which also say what they expect to earn."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.network import Network
from marl_stats.policies.policy import Decision, Noise, Policy
from marl_stats.policies.recurrence import Cell

HISTORY_FRAMES = 32


@dataclass(frozen=True)
class Standardiser:
    """Frozen observation statistics. The two constants are the trainer's, and are not in its files."""

    mean: Tensor
    variance: Tensor

    def __call__(self, observation: Tensor) -> Tensor:
        return ((observation.flatten(1).double() - self.mean) / (self.variance + 1e-8).sqrt()).clamp(-10, 10).float()


class ActorCritic(Policy):
    """An optional encoder and GRU, then an actor and a critic. A network as the encoder reads pixels."""

    def __init__(
        self,
        encoder: Standardiser | Network | None,
        cell: Cell | None,
        actor: Network,
        critic: Network,
        log_std: Tensor | None,
    ) -> None:
        self._encoder, self._cell, self._actor, self._critic = encoder, cell, actor, critic
        self._std = None if log_std is None else log_std.exp()
        self.inputs = cell.from_input.shape[1] if cell else actor.inputs
        if isinstance(encoder, Network):
            self.image_shape, self.inputs = encoder.image_shape, encoder.inputs
        self.outputs, self.discrete = actor.outputs, log_std is None
        self.logs = ("value",) if self.discrete else ("value", "action_std")

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        if self.image_shape:
            observation = observation / 255
        features = self._encoder(observation) if self._encoder else observation.flatten(1)
        if self._cell:
            features = memory = self._cell.gru(features, self._cell.zeros(len(features)) if memory is None else memory)
        output, logged = self._actor(features), {"value": self._critic(features)[:, 0]}
        if self._std is not None:
            logged["action_std"] = self._std.expand_as(output)
        return Decision(output, memory, logged)


class HistoryActorCritic(Policy):
    """Reads the stack of four frames, and runs a GRU over the last 32 single frames, from zero at every step."""

    discrete = True
    logs = ("value",)

    def __init__(
        self, stack: Network, frame: Network, cell: Cell, trunk: Network, actor: Network, critic: Network
    ) -> None:
        self._stack, self._frame, self._cell = stack, frame, cell
        self._trunk, self._actor, self._critic = trunk, actor, critic
        self.image_shape, self.inputs, self.outputs = stack.image_shape, stack.inputs, actor.outputs

    def _blank(self) -> Tensor:
        return self._frame(torch.zeros(1, self._frame.inputs))

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        # The memory holds each frame's features, which saves encoding it 32 times.
        history = self._blank().expand(HISTORY_FRAMES, len(observation), -1) if memory is None else memory
        history = torch.cat([history[1:], self._frame(observation[:, -1:] / 255)[None]])
        state = self._cell.zeros(len(observation))
        for features in history:
            state = self._cell.gru(features, state)
        hidden = self._trunk(torch.cat([self._stack(observation / 255), state], 1))
        return Decision(self._actor(hidden), history, {"value": self._critic(hidden)[:, 0]})

    def after_lost_life(self, memory: Any, rows: Tensor) -> Any:
        return None if memory is None else torch.where(rows[:, None], self._blank(), memory)
