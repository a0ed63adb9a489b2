"""The bodies of a particle world, and their state in a batch of episodes.

Episodes are the last axis of every tensor, so that each operation runs over long contiguous rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.randomness import StepDraws

_NO_DRAWS = StepDraws(Draws(seed=0, episodes=range(0)))


@dataclass(frozen=True)
class Landmark:
    """A body that never moves."""

    name: str
    radius: float = 0.05
    solid: bool = False


@dataclass(frozen=True)
class Obstacle(Landmark):
    """A body that never moves, is in the way, and is nobody's goal."""

    solid: bool = True


@dataclass(frozen=True)
class Agent:
    """An agent's body and abilities."""

    name: str
    side: str = "team"
    radius: float = 0.05
    solid: bool = False
    movable: bool = True
    speaks: bool = False
    acceleration: float | None = None
    max_speed: float | None = None


@dataclass(frozen=True)
class State:
    """The state of a batch of episodes at one step."""

    position: Tensor  # agent, xy, episode
    velocity: Tensor  # agent, xy, episode
    communication: Tensor  # speaker, symbol, episode
    landmark_position: Tensor  # landmark, xy, episode
    assigned_goal: Tensor  # agent, episode
    key: Tensor  # episode
    obstacle_position: Tensor = field(default_factory=lambda: torch.empty(0, 2, 0))  # obstacle, xy, episode
    # Whatever else a scenario keeps from step to step, each as (..., episode).
    extra: Mapping[str, Tensor] = field(default_factory=dict)
    random: StepDraws = _NO_DRAWS

    @property
    def step(self) -> int:
        """The steps that have been taken."""
        return self.random.step

    def landmark_at(self, index: Tensor) -> Tensor:
        """The position (xy, episode) of a landmark that differs by episode."""
        return self.landmark_position.gather(0, index.expand(1, 2, *index.shape))[0]


def squared_length(vectors: Tensor, xy_axis: int) -> Tensor:
    """The squared length of vectors whose x and y lie along this axis."""
    x, y = vectors.unbind(xy_axis)
    return torch.addcmul(x * x, y, y)


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Squared distances from each of (m, xy, episode) to each of (n, xy, episode), as (m, n, episode)."""
    return squared_length(first[:, None] - second[None], 2)


def distances(first: Tensor, second: Tensor) -> Tensor:
    """The square root of `squared_distances`."""
    return squared_distances(first, second).sqrt_()
