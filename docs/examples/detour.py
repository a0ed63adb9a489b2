"""The scenario of make_env.py, ported to the built-in simulator. Episodes are the last axis of every tensor."""

from dataclasses import dataclass, replace

import torch

from marl_stats.particle import Agent, Scenario, distances, features, numbered_landmarks, numbered_obstacles, setting

SPEAKER, LISTENER = 0, 1
COLOURS = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 0, 1)]


@dataclass(frozen=True)
class Detour(Scenario):
    """A speaker with five symbols sends a listener to one of six landmarks, around four obstacles."""

    hit_cost: float = setting(0.5, low=0, high=10)  # --env-arg hit_cost=1

    name = "detour"
    rule_set = "openai"
    symbols = 5
    has_goals = True
    own_benchmarks = {"hits": "obstacles that the agent touches"}

    agents = (Agent("agent_0", radius=0.075, movable=False, speaks=True), Agent("agent_1", radius=0.075, solid=True))
    landmarks = numbered_landmarks(6, radius=0.04)
    obstacles = numbered_obstacles(4, radius=0.12)

    def start(self, state):
        return replace(state, obstacle_position=0.7 * state.obstacle_position)

    def assign_goals(self, picks):
        # The speaker is told a landmark, and the listener none.
        return torch.stack([picks[SPEAKER], torch.full_like(picks[LISTENER], -1)])

    def scored_goals(self, assigned):
        # It is the listener that has to get there.
        return assigned.flip(0)

    def features(self, seat):
        if seat == SPEAKER:
            return [features.goal_colour(SPEAKER, COLOURS)]
        return [
            features.own_velocity(seat),
            features.landmark_offsets(seat, self.landmarks),
            features.obstacle_offsets(seat, self.obstacles),
            features.heard(0, "agent_0", self.symbols),
        ]

    def score(self, state, rules):
        listener = state.position[LISTENER]
        miss = (listener - state.landmark_at(state.assigned_goal[SPEAKER])).square().sum(0)
        reach = self.agents[LISTENER].radius + self.obstacles[0].radius
        hits = (distances(listener[None], state.obstacle_position)[0] < reach).sum(0).double()
        reward = -miss - self.hit_cost * hits
        return {"reward": torch.stack([reward, reward]), "hits": torch.stack([torch.full_like(hits, torch.nan), hits])}
