"""A speaker that cannot move tells a listener which landmark to go to."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import MovingAgents, radius_edit
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_landmarks, shared
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_length

SPEAKER, LISTENER = range(2)


@dataclass(frozen=True)
class SpeakerListener(MovingAgents):
    """simple_speaker_listener: a speaker, a listener and three landmarks."""

    agent_radius: float = radius_edit(0.075)
    landmark_radius: float = radius_edit(0.04)

    name = "simple_speaker_listener"
    symbols = 3
    has_goals = True
    benchmark_names = ("squared_goal_distance",)
    version_in_1_22 = 3

    @property
    def agents(self) -> tuple[Agent, ...]:
        speaker = Agent("speaker_0", radius=self.agent_radius, movable=False, speaks=True)
        return speaker, Agent("listener_0", **self.agent_body)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(3, radius=self.landmark_radius)

    def features(self, seat: int) -> list[features.Features]:
        if seat == SPEAKER:
            return [features.goal_colour(SPEAKER, features.highlighted(3, 0.65, 0.15))]
        return [
            features.own_velocity(seat),
            features.landmark_offsets(seat, self.landmarks),
            features.heard(0, "speaker_0", self.symbols),
        ]

    def assign_goals(self, picks: Tensor) -> Tensor:
        return torch.stack([picks[SPEAKER], torch.full_like(picks[LISTENER], -1)])

    def scored_goals(self, assigned: Tensor) -> Tensor:
        return assigned.flip(0)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        squared = squared_length(state.position[LISTENER] - state.landmark_at(state.assigned_goal[SPEAKER]), 0)
        return {
            "reward": shared(torch.stack([-squared, -squared]), rules),
            "squared_goal_distance": torch.stack([torch.full_like(squared, torch.nan), squared]),
        }
