"""Plan with a learned model. A plan is (step, row, action); it starts as zeros and shifts at each decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.network import Network
from marl_stats.policies.policy import Decision, Noise, Policy, normal

_ITERATIONS = 2
_SHOOTING_RATE = 0.02
_FEEDBACK_RATE = 0.1


@dataclass(frozen=True)
class LearnedModel:
    """Two networks that predict, from a state and an action, the change of state and the reward."""

    change: Network
    reward: Network

    def rewards(self, state: Tensor, horizon: int, act: Callable[[int, Tensor], Tensor]) -> Tensor:
        """The predicted rewards (step, row) of acting so from these states."""
        rewards = []
        for step in range(horizon):
            both = torch.cat([state, act(step, state)], 1)
            rewards.append(self.reward(both)[:, 0])
            state = state + self.change(both)
        return torch.stack(rewards)


class Planner(Policy):
    """A policy that looks `horizon` decisions ahead in a learned model."""

    discrete = False

    def __init__(self, model: LearnedModel, horizon: int) -> None:
        self.model, self.horizon = model, horizon
        self.inputs, self.outputs = model.change.outputs, model.change.inputs - model.change.outputs

    def _shifted(self, plan: Tensor | None, rows: int, *shape: int) -> Tensor:
        return (
            torch.zeros(self.horizon, rows, *shape)
            if plan is None
            else torch.cat([plan[1:], torch.zeros_like(plan[:1])])
        )

    def _gradients(self, state: Tensor, parts: Sequence[Tensor], act: Callable[..., Tensor]) -> Sequence[Tensor]:
        """Of the predicted return. Rows do not interact, so one sum gives each its own."""
        with torch.inference_mode(False), torch.enable_grad():
            free = [part.clone().requires_grad_() for part in parts]
            total = self.model.rewards(
                state.clone(), self.horizon, lambda step, now: act(now, *(part[step] for part in free))
            ).sum()
            return torch.autograd.grad(total, free)


@dataclass(frozen=True)
class Guide:
    """A Gaussian policy, whose networks' outputs, end to end, are the means and then the log standard deviations."""

    networks: Sequence[Network]

    def __call__(self, state: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = torch.cat([network(state) for network in self.networks], 1).chunk(2, 1)
        return mean, log_std.clamp(-5, 2)


class MPPI(Planner):
    """With a `guide`, it is the hybrid planner, whose samples come from that Gaussian policy."""

    def __init__(
        self, model: LearnedModel, horizon: int, samples: int, sigma: float, temperature: float, guide: Guide | None
    ) -> None:
        super().__init__(model, horizon)
        self._samples, self._sigma, self._temperature, self._guide = samples, sigma, temperature, guide

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        rows, samples = len(observation), self._samples
        plan = self._shifted(memory, rows, self.outputs)
        draws = normal(noise, "plan", self.horizon, samples, self.outputs).transpose(0, 1).flatten(1, 2)
        deviations, densities = [], []

        def act(step: int, state: Tensor) -> Tensor:
            planned = plan[step].repeat_interleave(samples, 0)
            if self._guide:
                mean, log_std = self._guide(state)
                action = (mean + log_std.exp() * draws[step]).tanh()
                # As in the original, the density is that of the squashed sample minus the plan.
                standardised = (action - planned - mean) / log_std.exp()
            else:
                action, log_std, standardised = planned + self._sigma * draws[step], torch.zeros(()), draws[step]
            deviations.append(action - planned)
            # Terms that all samples share cancel in the weights.
            densities.append((-standardised.square() / 2 - log_std).sum(1))
            return action

        rewards = self.model.rewards(observation.repeat_interleave(samples, 0), self.horizon, act)
        scores = (rewards.flip(0).cumsum(0).flip(0) + self._temperature * torch.stack(densities)).unflatten(
            1, (rows, samples)
        )
        weights = ((scores - scores.amax(2, keepdim=True)) / self._temperature).exp() + 1e-5
        weights = weights / weights.sum(2, keepdim=True)
        plan = plan + (weights[..., None] * torch.stack(deviations).unflatten(1, (rows, samples))).sum(2)
        return Decision(plan[0], plan)


class Shooting(Planner):
    """Improves a sequence of actions by the gradient of its predicted return."""

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        plan = self._shifted(memory, len(observation), self.outputs)
        for _ in range(_ITERATIONS):
            plan = plan + _SHOOTING_RATE * self._gradients(observation, [plan], lambda state, free: free.tanh())[0]
        return Decision(plan[0].tanh(), plan)


def _feedback(state: Tensor, gain: Tensor, offset: Tensor, target: Tensor) -> Tensor:
    return (gain @ (target - state)[..., None])[..., 0] + offset


class Feedback(Planner):
    """Adam improves a linear feedback law for each step.

    As in the original, one optimiser lasts the whole episode, and its moments do not shift with the plan.
    With `afresh`, each decision has a new one.
    """

    def __init__(self, model: LearnedModel, horizon: int, *, afresh: bool) -> None:
        super().__init__(model, horizon)
        self._afresh = afresh

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        shapes = ((self.outputs, self.inputs), (self.outputs,), (self.inputs,))
        old, moments = memory or ([None] * 3, None)
        means, squares, updates = moments or ([0.0] * 3, [0.0] * 3, 0)
        parts = [self._shifted(part, len(observation), *shape) for part, shape in zip(old, shapes, strict=True)]
        for count in range(updates + 1, updates + _ITERATIONS + 1):
            gradients = self._gradients(observation, parts, _feedback)
            means = [0.9 * mean + 0.1 * gradient for mean, gradient in zip(means, gradients, strict=True)]
            squares = [
                0.999 * square + 0.001 * gradient**2 for square, gradient in zip(squares, gradients, strict=True)
            ]
            parts = [
                part + _FEEDBACK_RATE * mean / (1 - 0.9**count) / ((square / (1 - 0.999**count)) ** 0.5 + 1e-8)
                for part, mean, square in zip(parts, means, squares, strict=True)
            ]
        action = _feedback(observation, *(part[0] for part in parts))
        moments = None if self._afresh else (means, squares, updates + _ITERATIONS)
        return Decision(action, (parts, moments))
