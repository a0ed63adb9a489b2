"""What a scenario defines: bodies, goals, observations, rewards and benchmark data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from marl_stats.registry import Registry
from marl_stats.worlds.particle.features import Features
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.state import Agent, Landmark, Obstacle, State

DAMPING = 0.25


class Scenario(ABC):
    """A particle world's bodies, observations and rewards.

    Subclasses are frozen dataclasses whose fields are their settings, named as in mpe2.
    """

    name: ClassVar[str]
    # The rule set that it is played under unless the user names another. Without one, the checkpoints decide.
    rule_set: ClassVar[str | None] = None
    symbols: ClassVar[int] = 0
    # The share of its velocity that an agent loses in each step.
    damping: float = DAMPING
    landmark_range: ClassVar[float] = 1.0
    # Under rules that narrow the range, where they do so in this scenario.
    narrow_landmark_range: ClassVar[float | None] = None
    has_goals: ClassVar[bool] = False
    has_key: ClassVar[bool] = False
    benchmark_names: ClassVar[tuple[str, ...]] = ()
    # Further results of `score`, each (agent, episode), with what they mean. They are stored as info_NAME.
    own_benchmarks: ClassVar[Mapping[str, str]] = {}
    # The last version in PettingZoo 1.22, as in simple_spread_v2.
    version_in_1_22: ClassVar[int] = 2

    @classmethod
    def counts_for(cls, widths: Sequence[int]) -> Iterator[dict[str, int]]:
        """Settings that may give these observation widths. The caller checks each of them."""
        yield {}

    def untrained_widths(self, widths: Sequence[int]) -> list[int]:
        """Given the observation widths of the seats that were trained, those of a last side that was not."""
        return []

    @property
    @abstractmethod
    def agents(self) -> tuple[Agent, ...]: ...

    @property
    @abstractmethod
    def landmarks(self) -> tuple[Landmark, ...]: ...

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Bodies that are kept apart from the landmarks. They start anywhere in `landmark_range`."""
        return ()

    @abstractmethod
    def features(self, seat: int) -> list[Features]:
        """The agent's observation, in order."""

    @abstractmethod
    def score(self, state: State, rules: Rules) -> dict[str, Tensor]:
        """`reward` (agent, ...) and the benchmark data, for the state after a step."""

    def assign_goals(self, picks: Tensor) -> Tensor:
        """The simulator's own goal of each agent, given a landmark drawn for each (agent, episode)."""
        return torch.full_like(picks, -1)

    def scored_goals(self, assigned: Tensor) -> Tensor:
        """The landmark that each agent is scored on reaching, or -1."""
        return assigned

    def start(self, state: State) -> State:
        """The first state, given the usual one: bodies anywhere and at rest, with their goals."""
        return state

    def forces(self, state: State, force: Tensor) -> Tensor:
        """The force (agent, xy, episode) on each agent apart from contacts, given that of its own move."""
        return force

    def after_step(self, state: State) -> State:
        """The state that is observed and scored, given the one that the physics led to."""
        return state

    def read_original(self, world: Any) -> dict[str, Any]:
        """For `check_port`: `assigned_goal`, `key` or entries of `extra`, as one original world has them now."""
        return {}


def _is_scenario(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Scenario) and hasattr(value, "name")


SCENARIOS: Registry[type[Scenario]] = Registry("scenario", "marl_stats.worlds.particle.scenarios", _is_scenario)


def numbered_landmarks(count: int, stem: str = "landmark", **traits: Any) -> tuple[Landmark, ...]:
    """Landmarks that differ only in their names: landmark_0, landmark_1 and so on."""
    return tuple(Landmark(f"{stem}_{index}", **traits) for index in range(count))


def numbered_obstacles(count: int, stem: str = "obstacle", **traits: Any) -> tuple[Obstacle, ...]:
    """Obstacles that differ only in their names: obstacle_0, obstacle_1 and so on."""
    return tuple(Obstacle(f"{stem}_{index}", **traits) for index in range(count))


def numbered_agents(count: int, stem: str = "agent", **traits: Any) -> tuple[Agent, ...]:
    """Agents that differ only in their names: agent_0, agent_1 and so on."""
    return tuple(Agent(f"{stem}_{index}", **traits) for index in range(count))


def shared(reward: Tensor, rules: Rules) -> Tensor:
    """What cooperating agents are paid, given each one's own reward."""
    return reward.sum(0, keepdim=True).expand_as(reward) if rules.sums_team_reward else reward
