"""How a metric is declared, and the episodes that its kernel is given."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

SHARE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)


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
class Metric:
    name: str
    unit: str
    better: str  # "higher", "lower", or in words where the sides disagree
    definition: str
    # The first recipe whose variables a store has is used.
    recipes: tuple[Recipe, ...]
    scenarios: tuple[str, ...] | None = None
    headline_in: tuple[str, ...] | None = ()
    # The agents that have this metric, or None for a metric of the whole world.
    seats: Callable[[WorldFacts], np.ndarray] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)

    # What to do about a store that lacks the variables.
    hint: str = ""
    # The scenarios in which higher is better, although `better` begins with "lower".
    higher_in: tuple[str, ...] = ()

    def direction(self, scenario: str) -> int:
        return -1 if self.better.startswith("lower") and scenario not in self.higher_in else 1

    def applies_to(self, scenario: str) -> bool:
        return self.scenarios is None or scenario in self.scenarios

    def is_headline_in(self, scenario: str) -> bool:
        return self.headline_in is None or scenario in self.headline_in


def every_agent(world: WorldFacts) -> np.ndarray:
    return np.ones(len(world.agents), dtype=bool)


def movable_agents(world: WorldFacts) -> np.ndarray:
    return world.movable


def norm(vectors: np.ndarray) -> np.ndarray:
    """Lengths of (..., xy, episode)."""
    return np.sqrt(np.square(vectors[..., 0, :]) + np.square(vectors[..., 1, :]))


def below(values: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    """1 or 0, and NaN where the value is not known."""
    return np.where(np.isnan(values), np.float32(np.nan), values < limit)
