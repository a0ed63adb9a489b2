"""Tag with food, forests to hide in, and a lead predator that sees all and can speak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import radius_edit
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks
from marl_stats.worlds.particle.scenarios import chase
from marl_stats.worlds.particle.settings import setting
from marl_stats.worlds.particle.state import Agent, Landmark, State, distances

LEADER = 0
ROLES = ("is_prey", "is_follower", "is_leader")
OBSTACLE_COLOUR, FOOD_COLOUR, FOREST_COLOUR = (0.25, 0.25, 0.25), (0.15, 0.15, 0.65), (0.6, 0.9, 0.6)
TOUCH_REWARD = 5
FOOD_REWARD = 2
PURSUIT_WEIGHT = 0.1


@dataclass(frozen=True)
class WorldComm(chase.Chase):
    """simple_world_comm: predators with a leader, and prey, among obstacles, food and forests."""

    num_good: int = setting(2, low=1)
    num_adversaries: int = setting(4, low=1)
    num_obstacles: int = setting(1, low=0)
    num_food: int = setting(2, low=1)
    num_forests: int = setting(2, low=0)
    agent_radius: float = radius_edit(0.045)
    food_radius: float = radius_edit(0.03)
    forest_radius: float = radius_edit(0.3)

    name = "simple_world_comm"
    symbols = 4
    landmark_range = 0.9
    narrow_landmark_range = 0.8
    benchmark_names = ("collisions",)

    @classmethod
    def counts_for(cls, widths: Sequence[int]) -> Iterator[dict[str, int]]:
        predators = widths.count(widths[0])
        prey = len(widths) - predators
        # Obstacles and food take two features each, and a forest takes three.
        scenery = widths[0] - 2 - 2 * len(widths) - 2 * prey - cls.symbols
        for forests in range(scenery % 2, scenery // 3 + 1, 2):
            rest = (scenery - 3 * forests) // 2
            for food in range(1, rest + 1):
                yield {
                    "num_good": prey,
                    "num_adversaries": predators,
                    "num_obstacles": rest - food,
                    "num_food": food,
                    "num_forests": forests,
                }

    @property
    def agents(self) -> tuple[Agent, ...]:
        return (
            Agent("leadadversary_0", solid=True, speaks=True, **self.adversary_body),
            *numbered_agents(self.num_adversaries - 1, "adversary", solid=True, **self.adversary_body),
            *numbered_agents(self.num_good, side="good", solid=True, **self.agent_body),
        )

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return (
            *numbered_landmarks(self.num_obstacles, "obstacle", radius=self.obstacle_radius, solid=True),
            *numbered_landmarks(self.num_food, "food", radius=self.food_radius),
            *numbered_landmarks(self.num_forests, "forest", radius=self.forest_radius),
        )

    def features(self, seat: int) -> list[features.Features]:
        agents = self.agents
        reach = torch.tensor([[[agent.radius + self.forest_radius]] for agent in agents], dtype=torch.float64)

        def in_forest(state: State) -> Tensor:
            forests = state.landmark_position[self.num_obstacles + self.num_food :]
            return distances(state.position, forests) < reach

        def visible(state: State, seen: list[int]) -> Tensor:
            inside = in_forest(state)
            own, theirs = inside[seat], inside[seen]
            return (own & theirs).any(1) | ~(own | theirs).any(1)

        def unless_hidden(part: features.Features, seen: list[int]) -> features.Features:
            def read(state: State) -> Tensor:
                return torch.where(visible(state, seen).repeat_interleave(2, dim=0), part.read(state), 0)

            return part if seat == LEADER else features.Features(part.names, read)

        others = features.others(seat, agents)
        surroundings = [features.own_velocity(seat), features.own_position(seat), *self._scenery(seat)]
        if view := self.agent_view(seat, None if seat == LEADER else lambda state: visible(state, others)):
            surroundings.append(view.offsets())
            if view.is_by_distance:
                surroundings.append(view.table(ROLES, [self._role(other) for other in others]))
            velocities = self.seen_prey_velocities(seat, view)
        else:
            surroundings.append(unless_hidden(features.agent_offsets(seat, agents), others))
            velocities = unless_hidden(features.prey_velocities(seat, agents), features.others(seat, agents, "good"))
        forest_names = features.symbol_names("in_forest", self.num_forests)
        cover = features.Features(forest_names, lambda state: in_forest(state)[seat] * 2.0 - 1)
        if seat >= self.num_adversaries:
            return [*surroundings, cover, velocities]
        return [*surroundings, velocities, cover, features.heard(0, agents[LEADER].name, self.symbols)]

    def _scenery(self, seat: int) -> list[Features]:
        """Slots by distance no longer tell what kind of landmark they hold, so mpe2 adds its colour."""
        view = self.landmark_view(seat)
        if not (view and view.is_by_distance):
            return [self.seen_landmarks(seat)]
        colours = [OBSTACLE_COLOUR] * self.num_obstacles + [FOOD_COLOUR] * self.num_food
        return [view.offsets(), view.table(features.RGB, colours + [FOREST_COLOUR] * self.num_forests)]

    def _role(self, seat: int) -> list[float]:
        is_prey, is_leader = seat >= self.num_adversaries, seat == LEADER
        return [float(is_prey), float(not (is_prey or is_leader)), float(is_leader)]

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        predators, prey = state.position.split([self.num_adversaries, self.num_good])
        distance = distances(predators, prey)
        touching = (distance < self.adversary_radius + self.agent_radius).to(distance.dtype)
        to_food = distances(prey, state.landmark_position[self.num_obstacles :][: self.num_food])
        hunting = TOUCH_REWARD * touching.sum((0, 1)) - PURSUIT_WEIGHT * distance.amin(1)
        fleeing = (
            FOOD_REWARD * (to_food < self.agent_radius + self.food_radius).sum(1)
            + rules.food_distance_weight * to_food.amin(1)
            - TOUCH_REWARD * touching.sum(0)
            - 2 * chase.straying(prey)
        )
        return {"reward": torch.cat([hunting, fleeing]), "collisions": chase.catches(touching)}
