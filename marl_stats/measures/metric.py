"""How a metric is declared, and the episodes that its kernel is given."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from typing import Any

import numpy as np

from marl_stats.registry import Registry

SHARE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)
POSITIONS = ("position", "final_position")


@dataclass(frozen=True)
class WorldFacts:
    """What is the same in every episode of a dataset."""

    agents: tuple[str, ...]
    sides: np.ndarray
    movable: np.ndarray
    radii: np.ndarray
    speakers: tuple[str, ...]
    hears: np.ndarray  # speaker, agent
    steps: int
    reach_radius: float

    @property
    def adversaries(self) -> np.ndarray:
        return self.sides == "adversary"

    @property
    def good(self) -> np.ndarray:
        return self.sides == "good"


class Chunk:
    """A chunk of a dataset as NumPy arrays whose last axis is the episode."""

    def __init__(self, world: WorldFacts, arrays: Mapping[str, np.ndarray]) -> None:
        self.world, self._arrays = world, arrays

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    @cached_property
    def played(self) -> np.ndarray:
        """(step, episode)"""
        return np.arange(self.world.steps)[:, None] < self["length"]

    @cached_property
    def position_after(self) -> np.ndarray:
        """(step, agent, xy, episode): where each step led. NaN for steps that were not played."""
        after = np.concatenate([self["position"][1:], np.full_like(self["position"][:1], np.nan)])
        after[self._last_step, ..., np.arange(after.shape[-1])] = np.moveaxis(self["final_position"], -1, 0)
        return after

    def total(self, by_step: np.ndarray) -> np.ndarray:
        """The sum over the steps that have a value, or NaN where none has."""
        total = by_step.sum(axis=0, dtype=np.float64)
        if np.isnan(total).any():
            total = np.where(np.isnan(by_step).all(axis=0), np.nan, np.nansum(by_step, axis=0, dtype=np.float64))
        return total

    def mean(self, by_step: np.ndarray) -> np.ndarray:
        return self.total(by_step) / np.maximum((~np.isnan(by_step)).sum(axis=0), 1)

    def last(self, by_step: np.ndarray) -> np.ndarray:
        return np.moveaxis(by_step[self._last_step, ..., np.arange(by_step.shape[-1])], 0, -1)

    @property
    def _last_step(self) -> np.ndarray:
        return np.nan_to_num(self["length"], nan=1).astype(int) - 1


@dataclass(frozen=True)
class Recipe:
    """One way to a metric. The kernel gives (episode), or (agent, episode) for a metric of agents."""

    needs: tuple[str, ...]
    kernel: Callable[[Chunk], np.ndarray]


@dataclass(frozen=True)
class Curve:
    """What a metric is made of, step by step. Its recipe keeps the step as a first axis."""

    label: str
    recipe: Recipe
    # Whether an episode that has ended keeps its last value. Otherwise the curve shows only those still running.
    persists: bool = False


class Direction(StrEnum):
    """Which values of a metric are the better ones."""

    HIGHER = "higher"
    LOWER = "lower"
    NEITHER = "neither"

    @property
    def sign(self) -> int:
        """The factor that puts better values above worse ones."""
        return -1 if self is Direction.LOWER else 1


HIGHER, LOWER, NEITHER = Direction


@dataclass(frozen=True, eq=False)
class Metric:
    """One number for each episode, or for each agent in each episode."""

    name: str
    unit: str
    direction: Direction
    definition: str
    # The first recipe whose variables a store has is used.
    recipes: tuple[Recipe, ...]
    # None is every scenario.
    scenarios: tuple[str, ...] | None = None
    headline_in: tuple[str, ...] | None = ()
    # The agents that have this metric, or None for a metric of the whole world.
    seats: Callable[[WorldFacts], np.ndarray] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # The side whose view the direction takes, where the sides disagree.
    side: str | None = None
    # The direction in scenarios that have that side, where it differs from a team's.
    direction_in: Mapping[str, Direction] = field(default_factory=dict)
    curve: Curve | None = None
    needs_discrete_actions: bool = False
    # What to do about a store that lacks the variables.
    hint: str = ""

    @property
    def better(self) -> str:
        """The direction in words."""
        whom = {"adversary": "predators", "good": "the good side"}.get(self.side or "", self.side)
        if self.direction_in:
            return f"{self.direction} in a team, {next(iter(self.direction_in.values()))} for {whom}"
        return f"{self.direction} for {whom}" if whom else str(self.direction)

    def recipe_for(self, variables: Container[Any]) -> Recipe | None:
        return next((recipe for recipe in self.recipes if all(name in variables for name in recipe.needs)), None)

    def applies_to(self, scenario: str) -> bool:
        return self.scenarios is None or scenario in self.scenarios

    def is_headline_in(self, scenario: str) -> bool:
        return self.headline_in is None or scenario in self.headline_in


METRICS: Registry[Metric] = Registry("metric", "marl_stats.measures.metrics", lambda value: isinstance(value, Metric))


def metric_named(name: str) -> Metric:
    """A registered metric, one that MODULE:NAME stands for, or the sum of an environment's info_KEY."""
    return _info_metric(name) if name.startswith("info_") and ":" not in name else METRICS.named(name)


@cache
def _info_metric(name: str) -> Metric:
    definition = "This entry of the environment's info, summed over the steps, and over its parts if it has several."

    def kernel(e: Chunk) -> np.ndarray:
        values = e[name]
        if values.ndim > 3:
            values = np.moveaxis(values, 2, 0).reshape(-1, values.shape[1], values.shape[-1])
        return e.total(values)

    return Metric(name, "sum", NEITHER, definition, (Recipe((name,), kernel),), seats=every_agent)


def every_agent(world: WorldFacts) -> np.ndarray:
    """For `Metric.seats`: all agents have the metric."""
    return np.ones(len(world.agents), dtype=bool)


def movable_agents(world: WorldFacts) -> np.ndarray:
    """For `Metric.seats`: the agents that can move have the metric."""
    return world.movable


def norm(vectors: np.ndarray) -> np.ndarray:
    """Lengths of (..., xy, episode)."""
    return np.sqrt(np.square(vectors[..., 0, :]) + np.square(vectors[..., 1, :]))


def below(values: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    """1 or 0, and NaN where the value is not known."""
    return np.where(np.isnan(values), np.float32(np.nan), values < limit)
