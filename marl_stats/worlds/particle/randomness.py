"""The random numbers that a scenario draws for itself."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.draws import Draws


@dataclass(frozen=True)
class StepDraws:
    """The randomness of one step. Each method gives a tensor of `shape`, with the episodes as a further, last axis.

    Numbers depend only on the seed, the episode, the step and their `purpose`. Asking twice gives the same ones.

    >>> StepDraws(Draws(seed=1, episodes=range(10)), step=0).normal("wind", 2).shape
    torch.Size([2, 10])
    """

    draws: Draws
    step: int = 0

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """Numbers from 0 to 1."""
        return self._drawn(f"uniform/{purpose}", shape)

    def normal(self, purpose: str, *shape: int) -> Tensor:
        """Numbers with mean 0 and standard deviation 1."""
        # A uniform draw can be 0, whose quantile is infinite.
        return torch.special.ndtri(self._drawn(f"normal/{purpose}", shape).clamp_(min=2.0**-53))

    def integers(self, purpose: str, count: int, *shape: int) -> Tensor:
        """Whole numbers from 0 to `count` - 1."""
        return (self._drawn(f"integers/{purpose}", shape) * count).long()

    def permutation(self, purpose: str, count: int) -> Tensor:
        """The numbers from 0 to `count` - 1 in a random order, as (count, episode)."""
        return self._drawn(f"permutation/{purpose}", (count,)).argsort(0)

    def _drawn(self, purpose: str, shape: tuple[int, ...]) -> Tensor:
        numbers = self.draws.uniform(f"scenario/{self.step}/{purpose}", math.prod(shape))
        return torch.as_tensor(numbers.T.copy()).view(*shape, self.draws.rows)
