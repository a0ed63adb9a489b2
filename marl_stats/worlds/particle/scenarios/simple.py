"""One agent goes to a landmark."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import MovingAgents, radius_edit
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_length

ORDER = 1


@dataclass(frozen=True)
class Simple(MovingAgents):
    """simple: one agent and one landmark."""

    landmark_radius: float = radius_edit(0.05)

    name = "simple"
    has_goals = True

    @property
    def agents(self) -> tuple[Agent, ...]:
        return numbered_agents(1, **self.agent_body)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(1, radius=self.landmark_radius)

    def features(self, seat: int) -> list[features.Features]:
        return [features.own_velocity(seat), features.landmark_offsets(seat, self.landmarks)]

    def scored_goals(self, assigned: Tensor) -> Tensor:
        return torch.zeros_like(assigned)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        return {"reward": -squared_length(state.position - state.landmark_position, 1)}
