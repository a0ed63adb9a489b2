"""The baseline that ignores what it sees."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from marl_stats.policies.policy import Decision, Noise, Policy


class RandomPolicy(Policy):
    """Uniform over discrete actions, or over a box or the whole numbers in it."""

    # The largest of its uniform draws is uniform over the legal choices too.
    fixed_mode = "greedy"

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        discrete: bool,
        low: Sequence[float] = (),
        high: Sequence[float] = (),
        integral: bool = False,
        whole: Sequence[int] = (),
    ) -> None:
        self.inputs, self.outputs, self.discrete = inputs, outputs, discrete
        self._low, self._high = torch.tensor(low), torch.tensor(high)
        self._whole = list(range(outputs) if integral else whole)

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        draws = noise("random", self.outputs)
        if self.discrete:
            return Decision(draws)
        action = self._low + (self._high - self._low) * draws
        if self._whole:
            low, high = self._low.double(), self._high.double()
            action[:, self._whole] = (low + ((high - low + 1) * draws).floor())[:, self._whole]
        return Decision(action.float())
