"""An agent goes to its goal while an adversary, who does not know the goal, pushes it away."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario, numbered_landmarks
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_length

ADVERSARY, GOOD = range(2)


@dataclass(frozen=True)
class Push(Scenario):
    """simple_push: one good agent, one adversary and two landmarks."""

    name = "simple_push"
    narrow_landmark_range = 0.8
    has_goals = True

    @property
    def agents(self) -> tuple[Agent, ...]:
        return (Agent("adversary_0", "adversary", solid=True), Agent("agent_0", "good", solid=True))

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(2)

    def features(self, seat: int) -> list[features.Features]:
        velocity = features.own_velocity(seat)
        landmarks = features.landmark_offsets(seat, self.landmarks)
        opponent = features.agent_offsets(seat, self.agents)
        if seat == ADVERSARY:
            return [velocity, landmarks, opponent]
        # The landmarks are green and blue, and the agent takes on its goal's hue.
        own_colour = features.goal_colour(GOOD, features.highlighted(3, 0.75, 0.25)[1:])
        colours = [
            features.constant(features.colour_names(landmark.name), colour)
            for landmark, colour in zip(self.landmarks, features.highlighted(3, 0.9, 0.1)[1:], strict=True)
        ]
        return [velocity, features.goal_offset(seat), own_colour, landmarks, *colours, opponent]

    def assign_goals(self, picks: Tensor) -> Tensor:
        return picks[:1].expand_as(picks)

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        distance = squared_length(state.position - state.landmark_at(state.assigned_goal[GOOD]), 1).sqrt_()
        return {"reward": torch.stack([distance[GOOD] - distance[ADVERSARY], -distance[GOOD]])}
