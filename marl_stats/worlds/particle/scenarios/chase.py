"""What simple_tag and simple_world_comm have in common: slow predators and fast prey."""

import torch
from torch import Tensor

from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks
from marl_stats.worlds.particle.state import Agent, Landmark

PREDATOR_RADIUS = 0.075


def predator(name: str, *, speaks: bool = False) -> Agent:
    """An agent of the slow, hunting side."""
    return Agent(name, "adversary", PREDATOR_RADIUS, solid=True, speaks=speaks, acceleration=3.0, max_speed=1.0)


def prey(count: int, radius: float) -> tuple[Agent, ...]:
    """The agents of the fast, fleeing side."""
    return numbered_agents(count, side="good", radius=radius, solid=True, acceleration=4.0, max_speed=1.3)


def obstacles(count: int) -> tuple[Landmark, ...]:
    """Large landmarks that block the way."""
    return numbered_landmarks(count, "obstacle", radius=0.2, solid=True)


def straying(position: Tensor) -> Tensor:
    """The penalty (agent, ...) for nearing and leaving the arena's edge."""
    reach = position.abs()
    inside = ((reach - 0.9) * 10).clamp_(min=0)
    return torch.where(reach < 1, inside, (2 * reach - 2).exp_().clamp_(max=10)).sum(1)


def catches(touching: Tensor) -> Tensor:
    """The benchmark data, from (predator, prey, ...): the prey that each predator touches, and 0 for prey."""
    return torch.cat([touching.sum(1), torch.zeros_like(touching[0])])
