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
        self._policy, self._low, self._high = policy, torch.tensor(low), torch.tensor(high)
        self.inputs, self.outputs, self.discrete = policy.inputs, policy.outputs, False

    @property
    def remembers(self) -> bool:
        return self._policy.remembers

    def after_action(self, memory: Any, action: Tensor) -> Any:
        return self._policy.after_action(memory, action)

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        decision = self._policy.decide(observation, memory, noise)
        return replace(decision, output=self._low + (decision.output.clamp(-1, 1) + 1) / 2 * (self._high - self._low))
