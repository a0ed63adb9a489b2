"""Two agents each know the other's goal, and have to tell it while they move."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import MovingAgents, radius_edit
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks, shared
from marl_stats.worlds.particle.settings import setting
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_length


@dataclass(frozen=True)
class Reference(MovingAgents):
    """simple_reference: two agents that move and speak, and three landmarks."""

    local_ratio: float = setting(0.5, low=0, high=1)
    landmark_radius: float = radius_edit(0.05)

    name = "simple_reference"
    narrow_landmark_range = 0.8
    symbols = 10
    has_goals = True

    @property
    def agents(self) -> tuple[Agent, ...]:
        return numbered_agents(2, speaks=True, **self.agent_body)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(3, radius=self.landmark_radius)

    def features(self, seat: int) -> list[features.Features]:
        partner = 1 - seat
        return [
            features.own_velocity(seat),
            features.landmark_offsets(seat, self.landmarks),
            features.goal_colour(seat, features.highlighted(3, 0.75, 0.25)),
            features.heard(partner, self.agents[partner].name, self.symbols),
        ]

    def assign_goals(self, picks: Tensor) -> Tensor:
        return picks

    def scored_goals(self, assigned: Tensor) -> Tensor:
        return assigned.flip(0)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        # Each agent is paid for its partner's progress towards the goal that it was given to convey.
        goals = torch.stack([state.landmark_at(goal) for goal in state.assigned_goal])
        reward = -(squared_length(state.position.flip(0) - goals, 1).sqrt_() ** rules.distance_power)
        if rules.blends_team_reward:
            reward = self.local_ratio * reward + (1 - self.local_ratio) * reward.mean(0)
        return {"reward": shared(reward, rules)}
