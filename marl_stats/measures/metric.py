"""How a metric is declared, and how one is found by its name."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.measures import own_metric
from marl_stats.measures.infos import InfoColumn
from marl_stats.measures.kernels import PLACES, Chunk, WorldFacts, every_agent
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import STOCK_SCENARIOS, namesake_of
from marl_stats.options import refusal
from marl_stats.registry import Registry, importable

SHARE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)
# The words that stand for several metrics.
SELECTIONS = ("headline", "all")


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
    # Recipes that take its place in a store that has their variables.
    preferred: tuple[Recipe, ...] = ()


@dataclass(frozen=True)
class Elsewhere:
    """The worlds beyond the stock scenarios in which a metric keeps its meaning."""

    # It completes "a world with".
    words: str
    holds: Callable[[WorldFacts], bool] = lambda world: True
    is_headline: bool = False
    # Where such a world cannot be trusted with all of the metric's recipes: those that it can.
    recipes: tuple[Recipe, ...] = ()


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
    """One number for each episode, or for each agent in each episode.

    This is what the analyses compute. Users write the plainer `own_metric.Metric`, which `metric_named` turns into one.
    """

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
    # Whether "all" leaves it out, as it does a metric that only restates another.
    only_by_name: bool = False
    # A user's function of a Dataset. The metric gets its recipe when it meets a dataset.
    function: Callable[[Any], Any] | None = None
    elsewhere: Elsewhere | None = None
    info: InfoColumn | None = None

    @property
    def better(self) -> str:
        """The direction in words."""
        whom = {"adversary": "predators", "good": "the good side"}.get(self.side or "", self.side)
        if self.direction_in:
            return f"{self.direction} in a team, {next(iter(self.direction_in.values()))} for {whom}"
        return f"{self.direction} for {whom}" if whom else str(self.direction)

    def recipe_for(self, variables: Container[Any]) -> Recipe | None:
        possible = (one for one in self.recipes if all(name in variables or name in PLACES for name in one.needs))
        return next(possible, None)

    def needing(self, variable: str) -> "Metric":
        return replace(self, recipes=tuple(replace(one, needs=(*one.needs, variable)) for one in self.recipes))

    def applies_to(self, scenario: str, world: WorldFacts | None = None) -> bool:
        if self.scenarios is None or scenario in self.scenarios:
            return True
        return bool(self.elsewhere and world and scenario not in STOCK_SCENARIOS and self.elsewhere.holds(world))

    def is_headline_in(self, scenario: str) -> bool:
        if self.headline_in is None or scenario in self.headline_in:
            return True
        if not self.elsewhere or scenario in STOCK_SCENARIOS:
            return False
        return self.elsewhere.is_headline or namesake_of(scenario) in self.headline_in


def _as_metric(value: Any) -> Any:
    if isinstance(value, own_metric.Metric):
        return Metric(value.name, value.unit, Direction(value.direction), value.definition, (), function=value.function)
    return value


def _is_own(value: Any) -> bool:
    return isinstance(value, own_metric.Metric) or (callable(value) and not isinstance(value, type))


METRICS: Registry[Metric] = Registry(
    "metric", "marl_stats.measures.metrics", lambda value: isinstance(value, Metric), _as_metric
)


def metric_named(name: MetricLike | Metric) -> Metric:
    """A user's own metric, a registered one, one that MODULE:NAME stands for, or one of an environment's info."""
    if isinstance(name, str) and (info := InfoColumn.spelt(name)):
        return _info_metric(info)
    if isinstance(name, str) and ":" in name and _is_own(found := importable("The metric", name)):
        name = found
    if _is_own(name):
        return _as_metric(name if isinstance(name, own_metric.Metric) else own_metric.Metric(name))  # type: ignore[arg-type]
    if isinstance(name, Metric):
        return name
    if not isinstance(name, str):
        raise refusal("metric", "a name, MODULE:NAME, a function or a `Metric`", name)
    if name in SELECTIONS:
        raise MarlStatsError(f"`metric={name!r}` stands for several metrics, and this takes one. Name it instead.")
    return METRICS.named(name)


def _info_metric(info: InfoColumn) -> Metric:
    recipes, direction = (Recipe((info.variable,), info.kernel),), Direction(info.direction)
    metric = Metric(info.name, info.how, direction, info.definition, recipes, seats=every_agent, info=info)
    return replace(metric, unit="share", bounds=SHARE) if info.how == "any" else metric
