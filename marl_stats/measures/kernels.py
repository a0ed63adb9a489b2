"""What a metric's kernel is given, and the arithmetic that kernels share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

POSITIONS = ("position", "final_position")
# What any recipe can need in order to know its episodes: each one's index along the lineups, and along the episodes.
PLACES = ("lineup_place", "episode_place")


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


class Unread(Exception):
    """A metric wants a variable that its recipe does not list yet."""

    def __init__(self, metric: str, variable: str) -> None:
        super().__init__(metric, variable)
        self.metric, self.variable = metric, variable


class Chunk:
    """A chunk of a dataset as NumPy arrays whose last axis is the episode."""

    def __init__(self, world: WorldFacts, arrays: Mapping[str, np.ndarray]) -> None:
        self.world, self._arrays = world, arrays

    def __getitem__(self, name: str) -> np.ndarray:
        return _read_only(self._arrays[name])

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    @cached_property
    def played(self) -> np.ndarray:
        """(step, episode)"""
        return np.arange(self.world.steps)[:, None] < self["length"]

    @cached_property
    def position_after(self) -> np.ndarray:
        """(step, agent, xy, episode): where each step led. NaN for steps that were not played."""
        after = np.concatenate([self["position"][1:], np.full_like(self["position"][:1], np.nan)])
        after[self._last_step, ..., np.arange(after.shape[-1])] = np.moveaxis(self["final_position"], -1, 0)
        return _read_only(after)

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


def _read_only(values: np.ndarray) -> np.ndarray:
    """All metrics of a chunk are given the same arrays, so none may change them."""
    return np.broadcast_to(values, values.shape)
