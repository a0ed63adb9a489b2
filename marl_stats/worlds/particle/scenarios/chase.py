"""What simple_tag and simple_world_comm have in common: slow predators and fast prey."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle.edits import TwoSides, motion_edit, radius_edit
from marl_stats.worlds.particle.sight import LimitedSight


@dataclass(frozen=True)
class Chase(LimitedSight, TwoSides):
    """The bodies of predators, prey and obstacles."""

    agent_accel: float = motion_edit(4.0)
    agent_max_speed: float = motion_edit(1.3)
    adversary_radius: float = radius_edit(0.075)
    adversary_accel: float = motion_edit(3.0)
    adversary_max_speed: float = motion_edit(1.0)
    obstacle_radius: float = radius_edit(0.2)

    @classmethod
    def teams_of(cls, agents: int) -> Iterator[dict[str, int]]:
        for prey in range(1, agents):
            yield {"num_good": prey, "num_adversaries": agents - prey}


def straying(position: Tensor) -> Tensor:
    """The penalty (agent, ...) for nearing and leaving the arena's edge."""
    reach = position.abs()
    inside = ((reach - 0.9) * 10).clamp_(min=0)
    return torch.where(reach < 1, inside, (2 * reach - 2).exp_().clamp_(max=10)).sum(1)


def catches(touching: Tensor) -> Tensor:
    """The benchmark data, from (predator, prey, ...): the prey that each predator touches, and 0 for prey."""
    return torch.cat([touching.sum(1), torch.zeros_like(touching[0])])
