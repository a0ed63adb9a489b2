"""Predators chase faster prey around obstacles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import Curriculum
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks
from marl_stats.worlds.particle.scenarios import chase
from marl_stats.worlds.particle.settings import setting
from marl_stats.worlds.particle.state import Agent, Landmark, State, distances

TOUCH_REWARD = 10
# The share of its acceleration and top speed that a prey has in the first stage of mpe2's curriculum.
CURRICULUM_PACE = 0.5


@dataclass(frozen=True)
class Tag(chase.Chase, Curriculum):
    """Predators are paid for touching prey."""

    num_good: int = setting(1, low=1)
    num_adversaries: int = setting(3, low=1)
    num_obstacles: int = setting(2, low=0)

    name = "simple_tag"
    mpe2_module = "simple_tag_v4"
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
        view = self.agent_view(0)
        if view and view.is_by_distance:
            # Then all seats have one width, and only their number shows that the prey are missing.
            return [widths[0]] * self.num_good if len(widths) == self.num_adversaries else []
        # A prey sees what a predator does, but for its own velocity among the prey's.
        return [widths[0] - 2] * self.num_good if len(set(widths)) == 1 else []

    @property
    def agents(self) -> tuple[Agent, ...]:
        pace = CURRICULUM_PACE if self.curriculum else 1.0
        prey = self.agent_body
        prey.update(acceleration=self.agent_accel * pace, max_speed=self.agent_max_speed * pace)
        return (
            *numbered_agents(self.num_adversaries, "adversary", solid=True, **self.adversary_body),
            *numbered_agents(self.num_good, side="good", solid=True, **prey),
        )

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(self.num_obstacles, "obstacle", radius=self.obstacle_radius, solid=True)

    def features(self, seat: int) -> list[features.Features]:
        return [
            features.own_velocity(seat),
            features.own_position(seat),
            self.seen_landmarks(seat),
            self.seen_agents(seat),
            self.seen_prey_velocities(seat, self.agent_view(seat)),
        ]

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        predators, prey = state.position.split([self.num_adversaries, self.num_good])
        distance = distances(predators, prey)
        touching = (distance < self.adversary_radius + self.agent_radius).to(distance.dtype)
        hunting = TOUCH_REWARD * touching.sum((0, 1)) - rules.tag_shaping * distance.amin(1).sum(0)
        fleeing = rules.tag_shaping * distance.sum(0) - TOUCH_REWARD * touching.sum(0) - chase.straying(prey)
        reward = torch.cat([hunting.expand_as(distance[:, 0]), fleeing])
        return {"reward": reward, "collisions": chase.catches(touching)}
