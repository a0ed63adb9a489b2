"""Good agents cover a goal that the adversary has to guess from their movements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import TwoSides, radius_edit
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks
from marl_stats.worlds.particle.settings import setting
from marl_stats.worlds.particle.sight import LimitedSight
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_distances, squared_length


@dataclass(frozen=True)
class Adversary(LimitedSight, TwoSides):
    """simple_adversary: `N` good agents that know which landmark is the goal, and adversaries that do not."""

    N: int = setting(2, low=1)
    num_adversaries: int = setting(1, low=1)
    num_landmarks: int = setting(2, low=1)
    agent_radius: float = radius_edit(0.15)
    adversary_radius: float = radius_edit(0.15)
    landmark_radius: float = radius_edit(0.08)

    name = "simple_adversary"
    has_goals = True
    benchmark_names = ("squared_goal_distance", "squared_landmark_distance")

    @classmethod
    def counts_for(cls, widths: Sequence[int]) -> Iterator[dict[str, int]]:
        adversaries = widths.count(widths[0])
        landmarks = widths[0] // 2 - (len(widths) - 1)
        yield {"N": len(widths) - adversaries, "num_adversaries": adversaries, "num_landmarks": landmarks}

    @classmethod
    def teams_of(cls, agents: int) -> Iterator[dict[str, int]]:
        if agents > 1:
            yield {"N": agents - 1, "num_landmarks": agents - 1}

    @property
    def agents(self) -> tuple[Agent, ...]:
        return (
            *numbered_agents(self.num_adversaries, "adversary", **self.adversary_body),
            *numbered_agents(self.N, side="good", **self.agent_body),
        )

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(self.num_landmarks, radius=self.landmark_radius)

    def features(self, seat: int) -> list[features.Features]:
        public = [self.seen_landmarks(seat), self.seen_agents(seat)]
        return public if seat < self.num_adversaries else [features.goal_offset(seat), *public]

    def assign_goals(self, picks: Tensor) -> Tensor:
        return picks[:1].expand_as(picks)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        split = self.num_adversaries
        squared = squared_length(state.position - state.landmark_at(state.assigned_goal[0]), 1)
        distance = squared.sqrt()
        reward = -(distance**rules.distance_power)
        reward[split:] = distance[:split].sum(0) - distance[split:].amin(0)
        to_landmarks = squared_distances(state.position, state.landmark_position)
        to_landmarks[:split] = torch.nan
        return {"reward": reward, "squared_goal_distance": squared, "squared_landmark_distance": to_landmarks}
