"""Actor-critics of single agents, which also say what they expect to earn."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.network import Network
from marl_stats.policies.policy import Decision, Noise, Policy
from marl_stats.policies.recurrence import Cell


@dataclass(frozen=True)
class Standardiser:
    """Frozen observation statistics. The two constants are the trainer's, and are not in its files."""

    mean: Tensor
    variance: Tensor

    def __call__(self, observation: Tensor) -> Tensor:
        return ((observation.flatten(1).double() - self.mean) / (self.variance + 1e-8).sqrt()).clamp(-10, 10).float()


class ActorCritic(Policy):
    """An optional encoder and GRU, then an actor and a critic. A network as the encoder reads pixels.

    Where the layers after a `Standardiser` are several times as wide, they read that many observations, oldest first.
    """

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
        self.inputs = self._width = cell.from_input.weight.shape[1] if cell else actor.inputs
        if isinstance(encoder, Network):
            self.image_shape, self.inputs, self.stack_padding = encoder.image_shape, encoder.inputs, "zeros"
        elif encoder:
            self.inputs = len(encoder.mean)
        self.outputs, self.discrete = actor.outputs, log_std is None
        self.logs = ("value",) if self.discrete else ("value", "action_std")

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        if self.image_shape:
            observation = observation / 255
        features = self._encoder(observation) if self._encoder else observation.flatten(1)
        rows = len(features)
        earlier, state = memory or (torch.zeros(rows, self._width), torch.zeros(rows, self._actor.inputs))
        features = recent = torch.cat([earlier[:, features.shape[1] :], features], 1)
        if self._cell:
            features = state = self._cell.gru(features, state)
        output, logged = self._actor(features), {"value": self._critic(features)[:, 0]}
        if self._std is not None:
            logged["action_std"] = self._std.expand_as(output)
        return Decision(output, (recent, state), logged)

    def after_lost_life(self, memory: Any, rows: Tensor) -> Any:
        return tuple(part.masked_fill(rows[:, None], 0) for part in memory)


@dataclass(frozen=True)
class FrameHistory:
    """The last `length` single frames. A GRU reads them from zero at every step, or else their softmaxes are joined."""

    frame: Network
    length: int
    cell: Cell | None

    def blank(self) -> Tensor:
        return self.frame(torch.zeros(1, self.frame.inputs))

    def extended(self, history: Tensor | None, newest: Tensor) -> Tensor:
        """The features (frame, row, feature) of each frame, oldest first. Keeping them saves encoding it again."""
        if history is None:
            history = self.blank().expand(self.length, len(newest), -1)
        return torch.cat([history[1:], self.frame(newest)[None]])

    def summary(self, history: Tensor) -> Tensor:
        if self.cell is None:
            return history.softmax(2).transpose(0, 1).flatten(1)
        state = self.cell.zeros(history.shape[1])
        for features in history:
            state = self.cell.gru(features, state)
        return state


class HistoryActorCritic(Policy):
    """Reads a longer history of single frames, and with `reads_stack` also the stack of four."""

    discrete = True
    logs = ("value",)
    stack_padding = "newest"

    def __init__(
        self,
        stack: Network,
        recent: FrameHistory,
        trunk: Network,
        actor: Network,
        critic: Network,
        *,
        reads_stack: bool,
    ) -> None:
        self._stack, self._recent, self._reads_stack = stack, recent, reads_stack
        self._trunk, self._actor, self._critic = trunk, actor, critic
        self.image_shape, self.inputs, self.outputs = stack.image_shape, stack.inputs, actor.outputs

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        history = self._recent.extended(memory, observation[:, -1:] / 255)
        features = self._recent.summary(history)
        if self._reads_stack:
            features = torch.cat([self._stack(observation / 255), features], 1)
        hidden = self._trunk(features)
        return Decision(self._actor(hidden), history, {"value": self._critic(hidden)[:, 0]})

    def after_lost_life(self, memory: Any, rows: Tensor) -> Any:
        return torch.where(rows[:, None], self._recent.blank(), memory)
