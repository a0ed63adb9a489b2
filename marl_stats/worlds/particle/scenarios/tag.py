"""Predators chase faster prey around obstacles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario, setting
from marl_stats.worlds.particle.scenarios import chase
from marl_stats.worlds.particle.state import Agent, Landmark, State, distances

PREY_RADIUS = 0.05
TOUCH_REWARD = 10


@dataclass(frozen=True)
class Tag(Scenario):
    """Predators are paid for touching prey."""

    num_good: int = setting(1, low=1)
    num_adversaries: int = setting(3, low=1)
    num_obstacles: int = setting(2, low=0)

    name = "simple_tag"
    landmark_range = 0.9
    narrow_landmark_range = 0.8
    benchmark_names = ("collisions",)

    @classmethod
    def counts_for(cls, widths: Sequence[int]) -> Iterator[dict[str, int]]:
        predators = widths.count(widths[0])
        prey = len(widths) - predators
        obstacles = widths[0] // 2 - 1 - len(widths) - prey
        yield {"num_good": prey, "num_adversaries": predators, "num_obstacles": obstacles}

    def untrained_widths(self, widths: Sequence[int]) -> list[int]:
        # A prey sees what a predator does, but for its own velocity among the prey's.
        return [widths[0] - 2] * self.num_good if len(set(widths)) == 1 else []

    @property
    def agents(self) -> tuple[Agent, ...]:
        predators = [chase.predator(f"adversary_{index}") for index in range(self.num_adversaries)]
        return (*predators, *chase.prey(self.num_good, PREY_RADIUS))

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return chase.obstacles(self.num_obstacles)

    def features(self, seat: int) -> list[features.Features]:
        return [
            features.own_velocity(seat),
            features.own_position(seat),
            features.landmark_offsets(seat, self.landmarks),
            features.agent_offsets(seat, self.agents),
            features.prey_velocities(seat, self.agents),
        ]

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        predators, prey = state.position.split([self.num_adversaries, self.num_good])
        distance = distances(predators, prey)
        touching = (distance < chase.PREDATOR_RADIUS + PREY_RADIUS).to(distance.dtype)
        hunting = TOUCH_REWARD * touching.sum((0, 1)) - rules.tag_shaping * distance.amin(1).sum(0)
        fleeing = rules.tag_shaping * distance.sum(0) - TOUCH_REWARD * touching.sum(0) - chase.straying(prey)
        reward = torch.cat([hunting.expand_as(distance[:, 0]), fleeing])
        return {"reward": reward, "collisions": chase.catches(touching)}
