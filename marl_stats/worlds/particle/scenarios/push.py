"""An agent goes to its goal while an adversary, who does not know the goal, pushes it away."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import TwoSides, radius_edit
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_landmarks
from marl_stats.worlds.particle.sight import LimitedSight
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_length

ADVERSARY, GOOD = range(2)


@dataclass(frozen=True)
class Push(LimitedSight, TwoSides):
    """simple_push: one good agent, one adversary and two landmarks."""

    landmark_radius: float = radius_edit(0.05)

    name = "simple_push"
    narrow_landmark_range = 0.8
    has_goals = True

    @property
    def agents(self) -> tuple[Agent, ...]:
        adversary = Agent("adversary_0", solid=True, **self.adversary_body)
        return adversary, Agent("agent_0", "good", solid=True, **self.agent_body)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(2, radius=self.landmark_radius)

    def features(self, seat: int) -> list[features.Features]:
        velocity = features.own_velocity(seat)
        landmarks = self.seen_landmarks(seat)
        opponent = self.seen_agents(seat)
        if seat == ADVERSARY:
            return [velocity, landmarks, opponent]
        # The landmarks are green and blue, and the agent takes on its goal's hue.
        own_colour = features.goal_colour(GOOD, features.highlighted(3, 0.75, 0.25)[1:])
        hues = features.highlighted(3, 0.9, 0.1)[1:]
        colours = [
            features.constant(features.colour_names(landmark.name), colour)
            for landmark, colour in zip(self.landmarks, hues, strict=True)
        ]
        if view := self.landmark_view(seat):
            colours = [view.table(features.RGB, hues)]
        return [velocity, features.goal_offset(seat), own_colour, landmarks, *colours, opponent]

    def assign_goals(self, picks: Tensor) -> Tensor:
        return picks[:1].expand_as(picks)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        distance = squared_length(state.position - state.landmark_at(state.assigned_goal[GOOD]), 1).sqrt_()
        return {"reward": torch.stack([distance[GOOD] - distance[ADVERSARY], -distance[GOOD]])}
