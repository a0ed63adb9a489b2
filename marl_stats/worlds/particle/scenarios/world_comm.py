"""Tag with food, forests to hide in, and a lead predator that sees all and can speak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario, numbered_landmarks, setting
from marl_stats.worlds.particle.scenarios import chase
from marl_stats.worlds.particle.state import Agent, Landmark, State, distances

LEADER = 0
PREY_RADIUS = 0.045
FOOD_RADIUS = 0.03
FOREST_RADIUS = 0.3
TOUCH_REWARD = 5
FOOD_REWARD = 2
PURSUIT_WEIGHT = 0.1


@dataclass(frozen=True)
class WorldComm(Scenario):
    """simple_world_comm: predators with a leader, and prey, among obstacles, food and forests."""

    num_good: int = setting(2, low=1)
    num_adversaries: int = setting(4, low=1)
    num_obstacles: int = setting(1, low=0)
    num_food: int = setting(2, low=1)
    num_forests: int = setting(2, low=0)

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
        followers = [chase.predator(f"adversary_{index}") for index in range(self.num_adversaries - 1)]
        leader = chase.predator("leadadversary_0", speaks=True)
        return (leader, *followers, *chase.prey(self.num_good, PREY_RADIUS))

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return (
            *chase.obstacles(self.num_obstacles),
            *numbered_landmarks(self.num_food, "food", radius=FOOD_RADIUS),
            *numbered_landmarks(self.num_forests, "forest", radius=FOREST_RADIUS),
        )

    def features(self, seat: int) -> list[features.Features]:
        agents = self.agents
        reach = torch.tensor([[[agent.radius + FOREST_RADIUS]] for agent in agents], dtype=torch.float64)

        def in_forest(state: State) -> Tensor:
            forests = state.landmark_position[self.num_obstacles + self.num_food :]
            return distances(state.position, forests) < reach

        def unless_hidden(part: features.Features, seen: list[int]) -> features.Features:
            def read(state: State) -> Tensor:
                inside = in_forest(state)
                own, theirs = inside[seat], inside[seen]
                visible = (own & theirs).any(1) | ~(own | theirs).any(1)
                return torch.where(visible.repeat_interleave(2, dim=0), part.read(state), 0)

            return part if seat == LEADER else features.Features(part.names, read)

        surroundings = [
            features.own_velocity(seat),
            features.own_position(seat),
            features.landmark_offsets(seat, self.landmarks),
            unless_hidden(features.agent_offsets(seat, agents), features.others(seat, agents)),
        ]
        velocities = unless_hidden(features.prey_velocities(seat, agents), features.others(seat, agents, "good"))
        forest_names = features.symbol_names("in_forest", self.num_forests)
        cover = features.Features(forest_names, lambda state: in_forest(state)[seat] * 2.0 - 1)
        if seat >= self.num_adversaries:
            return [*surroundings, cover, velocities]
        return [*surroundings, velocities, cover, features.heard(0, agents[LEADER].name, self.symbols)]

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        predators, prey = state.position.split([self.num_adversaries, self.num_good])
        distance = distances(predators, prey)
        touching = (distance < chase.PREDATOR_RADIUS + PREY_RADIUS).to(distance.dtype)
        to_food = distances(prey, state.landmark_position[self.num_obstacles :][: self.num_food])
        hunting = TOUCH_REWARD * touching.sum((0, 1)) - PURSUIT_WEIGHT * distance.amin(1)
        fleeing = (
            FOOD_REWARD * (to_food < PREY_RADIUS + FOOD_RADIUS).sum(1)
            + rules.food_distance_weight * to_food.amin(1)
            - TOUCH_REWARD * touching.sum(0)
            - 2 * chase.straying(prey)
        )
        return {"reward": torch.cat([hunting, fleeing]), "collisions": chase.catches(touching)}
