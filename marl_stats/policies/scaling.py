"""Actions in [-1, 1], stretched to an environment's bounds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy


class Scaled(Policy):
    """Another policy, with its outputs taken from [-1, 1] to these bounds."""

    def __init__(self, policy: Policy, low: Sequence[float], high: Sequence[float]) -> None:
        self._bounds, self._low, self._high = (tuple(low), tuple(high)), torch.tensor(low), torch.tensor(high)
        self._policy = policy.within(self._low, self._high)
        self.inputs, self.outputs, self.discrete = policy.inputs, policy.outputs, False

    @property
    def remembers(self) -> bool:
        return self._policy.remembers

    @property
    def has_a_spread(self) -> bool:
        return self._policy.has_a_spread

    def sampled(self, decision: Decision, noise: Noise) -> Tensor:
        unscaled = 2 * (decision.output - self._low) / (self._high - self._low) - 1
        return self._stretched(self._policy.sampled(replace(decision, output=unscaled), noise))

    def after_action(self, memory: Any, action: Tensor) -> Any:
        return self._policy.after_action(memory, action)

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        decision = self._policy.decide(observation, memory, noise)
        return replace(decision, output=self._stretched(decision.output))

    def stacked(self, policies: Sequence[Policy]) -> Policy | None:
        alike = [one._policy for one in policies if isinstance(one, Scaled) and one._bounds == self._bounds]
        whole = self._policy.stacked(alike) if len(alike) == len(policies) else None
        return whole and Scaled(whole, *self._bounds)

    def _stretched(self, output: Tensor) -> Tensor:
        return self._low + (output.clamp(-1, 1) + 1) / 2 * (self._high - self._low)
