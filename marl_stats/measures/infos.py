"""One column of an environment's info as a metric, spelt [NAME=]info_KEY[.COLUMN][@AGENT][:HOW[:BETTER]]."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import xarray as xr

from marl_stats.errors import MarlStatsError, unknown, warn
from marl_stats.measures.chunks import in_order
from marl_stats.measures.kernels import Chunk
from marl_stats.naming import listed
from marl_stats.store.datasets import compute
from marl_stats.store.schema import STEP

_SPELLING = re.compile(
    r"(?:(?P<name>[^=]*)=)?(?P<variable>info_\w+)(?:\.(?P<column>[^:@]*))?(?:@(?P<agent>[^:]*))?(?::(?P<words>.*))?"
)
_BETTER = ("higher", "lower")


def _is_module(name: str) -> bool:
    """The MODULE of a user's MODULE:NAME may begin with info_ too."""
    return bool(name in sys.modules or find_spec(name) or Path(name).is_dir() or Path(f"{name}.py").is_file())


def _last(e: Chunk, values: np.ndarray) -> np.ndarray:
    """An agent can leave early, and an entry can be given at only some steps."""
    from_the_end = (~np.isnan(values[::-1])).argmax(axis=0)
    return np.take_along_axis(values[::-1], from_the_end[None], axis=0)[0]


# How the values (step, agent, episode) become one for each episode, and that in words.
REDUCTIONS: dict[str, tuple[Callable[[Chunk, np.ndarray], np.ndarray], str]] = {
    "sum": (Chunk.total, "The sum over the steps of {}."),
    "mean": (Chunk.mean, "The mean over the steps of {}."),
    "last": (_last, "The last value that was given for {}."),
    "any": (lambda e, values: (np.abs(values) > 0).any(axis=0), "Whether {} was ever other than 0."),
    "max": (lambda e, values: np.fmax.reduce(values, axis=0), "The largest value at any step of {}."),
}


@dataclass(frozen=True)
class InfoColumn:
    """What a user asks of an info. Without a `column`, the entry must be a single number."""

    name: str
    variable: str
    column: int | None
    agent: str | None
    how: str
    direction: str

    @staticmethod
    def spelt(text: str) -> "InfoColumn | None":
        """None where the text is not about an info.

        >>> InfoColumn.spelt("hits=info_benchmark_data.3@agent_1:any:lower")
        InfoColumn(name='hits', variable='info_benchmark_data', column=3, agent='agent_1', how='any', direction='lower')
        """
        if not (match := _SPELLING.fullmatch(text)):
            return None
        name, variable, column, agent, words = match.groups()
        how, colon, better = ("sum" if words is None else words).partition(":")
        if how not in REDUCTIONS:
            if name is None and _is_module(variable):
                return None
            raise unknown(f"way to reduce {variable}", how, REDUCTIONS)
        if colon and better not in _BETTER:
            raise unknown(f"direction for {variable}", better, _BETTER)
        if column is not None and not column.isdecimal():
            raise MarlStatsError(f"{text} has no column number after its dot. Count from 0, as in {variable}.0.")
        if name is not None and not name.isidentifier():
            raise MarlStatsError(f"{name!r} is no name for a metric. Use letters, digits and underscores.")
        number = None if column is None else int(column)
        return InfoColumn(name or text, variable, number, agent, how, better or "neither")

    @property
    def definition(self) -> str:
        entry = self.variable if self.column is None else f"column {self.column} of {self.variable}"
        return REDUCTIONS[self.how][1].format(entry if self.agent is None else f"{entry} of {self.agent}")

    def kernel(self, e: Chunk) -> np.ndarray:
        values = e[self.variable]
        return REDUCTIONS[self.how][0](e, values[:, :, self.column or 0] if values.ndim > 3 else values)

    def misfit(self, dataset: xr.Dataset) -> str | None:
        """The reason that a dataset cannot give this column, if there is one."""
        if self.variable not in dataset:
            there = listed((name for name in map(str, dataset) if name.startswith("info_")), most=12)
            return f"it needs {self.variable}, which was not stored" + (f" (there is {there})" if there else "")
        width = dataset.sizes.get(f"{self.variable}_index", 1)
        if self.column is None and width > 1:
            return (
                f"{self.variable} has {width} columns, which are never added together. Choose one from 0 to "
                f"{width - 1}, as in `metric='cost={self.variable}.0:sum'`"
            )
        if (self.column or 0) >= width:
            return f"the last column of {self.variable} is {width - 1}"
        if self.agent is not None and self.agent not in dataset["agent"].values:
            return f"it has no agent {self.agent!r}, only {listed(dataset['agent'].values)}"
        return None

    def seats(self, dataset: xr.Dataset) -> np.ndarray:
        """The agents that have this metric. It warns where a team's mean would be diluted by a placeholder."""
        agents, sides = dataset["agent"].values, dataset["side"].values
        if self.agent is not None:
            return agents == self.agent
        if len(set(sides)) == len(sides) and self.how != "any":
            return np.ones(len(agents), bool)
        values = in_order(dataset, self.variable)
        column = values[..., self.column or 0] if values.ndim > len(STEP) + 1 else values
        lowest, highest = compute(dataset, column.fillna(np.inf).min(STEP).data, column.fillna(-np.inf).max(STEP).data)
        given, varies = lowest <= highest, lowest < highest
        for seat in np.flatnonzero(given & ~varies):
            if others := agents[varies & (sides == sides[seat])].tolist():
                warn(
                    f"{self.name} is always {lowest[seat]:g} for {agents[seat]}, which counts in its side's mean. For "
                    f"{others[0]} alone, give `metric='{self._spelt_for(others[0])}'`."
                )
                break
        # A flag that is left out counts as a no, but not for an agent that never has one.
        return given if self.how == "any" and given.any() else np.ones(len(agents), bool)

    def _spelt_for(self, agent: str) -> str:
        column = "" if self.column is None else f".{self.column}"
        return f"{self.variable}{column}@{agent}:{self.how}"
