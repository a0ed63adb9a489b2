"""A user's own metric, as the public functions are given it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from marl_stats.errors import MarlStatsError, unknown

_DIRECTIONS = ("higher", "lower", "neither")


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric of your own, with its unit and its direction. A plain function can stand for one that has neither.

    Parameters
    ----------
    function
        It is given an xarray Dataset with some of a store's lineups and episodes, in memory. It returns a DataArray
        over lineup and episode, and also over agent if agents have their own values. NaN is no value.
    unit
        What tables and axes show beside its name.
    direction : {'higher', 'lower', 'neither'}
        Which values are better. With 'neither', no model is said to be ahead.
    name
        Its name in the results. Default: the function's name.
    definition
        What a report says of it. Default: the function's docstring.

    Examples
    --------
    >>> import marl_stats
    >>> def top_speed(data):
    ...     return ((data.velocity**2).sum("xy") ** 0.5).max("step")
    >>> metric = marl_stats.Metric(top_speed, unit="distance/s", direction="lower")
    >>> marl_stats.summarize(marl_stats.collect(run=1, episodes=10), metric=metric).unit[0]
    'distance/s'
    """

    function: Callable[[Any], Any]
    unit: str = ""
    direction: str = "neither"
    name: str = ""
    definition: str = ""

    def __post_init__(self) -> None:
        if not callable(self.function) or isinstance(self.function, type):
            raise MarlStatsError(f"A `Metric` takes a function of a Dataset first, and not {self.function!r}.")
        if self.direction not in _DIRECTIONS:
            raise unknown("direction", str(self.direction), _DIRECTIONS)
        if not all(isinstance(text, str) for text in (self.unit, self.name, self.definition)):
            raise MarlStatsError("A `Metric` takes its unit, its name and its definition as text.")
        if not self.name:
            inner = getattr(self.function, "func", self.function)  # A partial has no name of its own.
            object.__setattr__(self, "name", getattr(inner, "__name__", type(inner).__name__).strip("<>"))
        if "." in self.name:
            raise MarlStatsError(f"Exports put a dot between a metric and an agent, so rename {self.name} without one.")

    def __str__(self) -> str:
        return self.name


# A name, MODULE:NAME, or the user's own.
MetricLike = str | Metric | Callable[[Any], Any]
MetricsLike = MetricLike | Iterable[MetricLike]
