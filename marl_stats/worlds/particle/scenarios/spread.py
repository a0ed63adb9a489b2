"""Agents cover all landmarks without bumping into each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario, numbered_agents, numbered_landmarks, setting, shared
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_distances

RADIUS = 0.15
OCCUPIED_WITHIN = 0.1
UNUSED_SYMBOLS = 2


@dataclass(frozen=True)
class Spread(Scenario):
    """simple_spread: `N` cooperating agents, and landmarks to cover."""

    N: int = setting(3, low=1)
    num_landmarks: int = setting(3, low=1)
    local_ratio: float = setting(0.5, low=0, high=1)

    name = "simple_spread"
    narrow_landmark_range = 0.8
    benchmark_names = ("benchmark_reward", "collisions", "min_dists", "occupied_landmarks")

    @classmethod
    def counts_for(cls, widths: Sequence[int]) -> Iterator[dict[str, int]]:
        yield {"N": len(widths), "num_landmarks": widths[0] // 2 - 2 * len(widths)}

    @property
    def agents(self) -> tuple[Agent, ...]:
        return numbered_agents(self.N, radius=RADIUS, solid=True)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(self.num_landmarks)

    def features(self, seat: int) -> list[features.Features]:
        agents = self.agents
        # Nobody can speak here, but the observation keeps a channel for each of the others.
        silence = [
            name
            for other in features.others(seat, agents)
            for name in features.symbol_names(f"{agents[other].name}_symbol", UNUSED_SYMBOLS)
        ]
        return [
            features.own_velocity(seat),
            features.own_position(seat),
            features.landmark_offsets(seat, self.landmarks),
            features.agent_offsets(seat, agents),
            features.constant(silence, [0.0] * len(silence)),
        ]

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        nearest = squared_distances(state.position, state.landmark_position).amin(0).sqrt_()
        min_dists = nearest.sum(0)
        touching = squared_distances(state.position, state.position).lt_((2 * RADIUS) ** 2).sum(0)
        collisions = touching - 1
        penalty = touching if rules.penalises_self_contact else collisions
        if rules.blends_team_reward:
            reward = -(1 - self.local_ratio) * min_dists - self.local_ratio * penalty
        else:
            reward = -min_dists - penalty
        return {
            "reward": shared(reward, rules),
            "benchmark_reward": -min_dists - collisions,
            "collisions": collisions,
            "min_dists": min_dists,
            "occupied_landmarks": nearest.lt_(OCCUPIED_WITHIN).sum(0),
        }
