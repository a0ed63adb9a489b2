"""All that a scenario of your own is written with. docs/scenarios.md explains it."""

from marl_stats.worlds.particle import features
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import (
    SCENARIOS,
    Scenario,
    numbered_agents,
    numbered_landmarks,
    numbered_obstacles,
    shared,
)
from marl_stats.worlds.particle.settings import setting
from marl_stats.worlds.particle.state import (
    Agent,
    Landmark,
    Obstacle,
    State,
    distances,
    squared_distances,
    squared_length,
)

__all__ = [
    "SCENARIOS",
    "Agent",
    "Features",
    "Landmark",
    "Obstacle",
    "Rules",
    "Scenario",
    "State",
    "distances",
    "features",
    "numbered_agents",
    "numbered_landmarks",
    "numbered_obstacles",
    "setting",
    "shared",
    "squared_distances",
    "squared_length",
]
