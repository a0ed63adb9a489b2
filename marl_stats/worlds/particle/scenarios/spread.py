"""Agents cover all landmarks without bumping into each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.edits import Curriculum, MovingAgents, radius_edit
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import numbered_agents, numbered_landmarks, shared
from marl_stats.worlds.particle.settings import setting
from marl_stats.worlds.particle.sight import LimitedSight
from marl_stats.worlds.particle.state import Agent, Landmark, State, squared_distances

OCCUPIED_WITHIN = 0.1
UNUSED_SYMBOLS = 2


@dataclass(frozen=True)
class Spread(LimitedSight, Curriculum, MovingAgents):
    """simple_spread: `N` cooperating agents, and landmarks to cover."""

    N: int = setting(3, low=1)
    num_landmarks: int = setting(3, low=1)
    local_ratio: float = setting(0.5, low=0, high=1)
    agent_radius: float = radius_edit(0.15)
    landmark_radius: float = radius_edit(0.05)

    name = "simple_spread"
    mpe2_module = "simple_spread_v4"
    narrow_landmark_range = 0.8
    benchmark_names = ("benchmark_reward", "collisions", "min_dists", "occupied_landmarks")

    @classmethod
    def counts_for(cls, widths: Sequence[int]) -> Iterator[dict[str, int]]:
        yield {"N": len(widths), "num_landmarks": widths[0] // 2 - 2 * len(widths)}

    @classmethod
    def teams_of(cls, agents: int) -> Iterator[dict[str, int]]:
        yield {"N": agents, "num_landmarks": agents}

    @property
    def agents(self) -> tuple[Agent, ...]:
        return numbered_agents(self.N, solid=True, **self.agent_body)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return numbered_landmarks(self.num_landmarks, radius=self.landmark_radius)

    def features(self, seat: int) -> list[features.Features]:
        agents, view = self.agents, self.agent_view(seat)
        others = view.slots if view else [agents[other].name for other in features.others(seat, agents)]
        # Nobody can speak here, but the observation keeps a channel for each of the others.
        silence = [name for other in others for name in features.symbol_names(f"{other}_symbol", UNUSED_SYMBOLS)]
        return [
            features.own_velocity(seat),
            features.own_position(seat),
            self.seen_landmarks(seat),
            self.seen_agents(seat),
            features.constant(silence, [0.0] * len(silence)),
        ]

    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        nearest = squared_distances(state.position, state.landmark_position).amin(0).sqrt_()
        min_dists = nearest.sum(0)
        touching = squared_distances(state.position, state.position).lt_((2 * self.agent_radius) ** 2).sum(0)
        collisions = touching - 1
        penalty = touching if rules.penalises_self_contact else collisions
        if self.curriculum:
            penalty = torch.zeros_like(penalty)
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
