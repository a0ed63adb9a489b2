"""A policy in a world whose actions are laid out otherwise than those that it learned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy


@dataclass(frozen=True)
class Spilling:
    """Turns every choice past the first `choices` into the very first.

    >>> Spilling(2)(torch.eye(3)).tolist()
    [[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]
    """

    choices: int

    def __call__(self, action: Tensor) -> Tensor:
        first = action[:, :1] + action[:, self.choices :].sum(1, keepdim=True)
        return torch.cat([first, action[:, 1 : self.choices]], 1)


class Translated(Policy):
    """Another policy, which remembers its own actions while the world gets them in its terms."""

    def __init__(self, policy: Policy, translation: Callable[[Tensor], Tensor], outputs: int) -> None:
        self.policy, self.translation = policy, translation
        self.inputs, self.outputs, self.discrete = policy.inputs, outputs, policy.discrete
        self.fixed_mode, self.parts = policy.fixed_mode, policy.parts

    @property
    def gives_logits(self) -> bool:
        return self.policy.gives_logits

    @property
    def remembers(self) -> bool:
        return self.policy.remembers

    @property
    def has_a_spread(self) -> bool:
        return self.policy.has_a_spread

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        return self.policy.decide(observation, memory, noise)

    def sampled(self, decision: Decision, noise: Noise) -> Tensor:
        return self.policy.sampled(decision, noise)

    def after_action(self, memory: Any, action: Tensor) -> Any:
        return self.policy.after_action(memory, action)

    def in_world(self, action: Tensor) -> Tensor:
        return self.translation(self.policy.in_world(action))

    def compiled(self) -> Policy:
        return Translated(self.policy.compiled(), self.translation, self.outputs)

    def stacked(self, policies: Sequence[Policy]) -> Policy | None:
        alike = [one.policy for one in policies if isinstance(one, Translated) and one.translation == self.translation]
        whole = self.policy.stacked(alike) if len(alike) == len(policies) else None
        return whole and Translated(whole, self.translation, self.outputs)
