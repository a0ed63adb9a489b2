"""The episode table: a Dataset over lineup, episode and agent, with a variable for each metric."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.errors import MarlStatsError
from marl_stats.measures.chunks import chunked_inputs, episodes_last, facts_of, slabs_of
from marl_stats.measures.kernels import Chunk, Unread, WorldFacts
from marl_stats.measures.metric import Direction, Metric, Recipe
from marl_stats.store.datasets import compute, manifest_of
from marl_stats.store.schema import EPISODE


@dataclass(frozen=True)
class Column:
    """A metric of one agent, of a side (named in `agent`), or of the whole team or world (None)."""

    metric: str
    unit: str
    direction: Direction
    bounds: tuple[float, ...]
    agent: str | None = None
    side: str | None = None
    # The seats that it averages, or None for a metric of the whole world.
    seats: tuple[int, ...] | None = None

    @property
    def label(self) -> str:
        return f"{self.metric}.{self.agent}" if self.agent else self.metric

    def of(self, values: np.ndarray) -> np.ndarray:
        """This column, from the metric's values (episode) or (episode, agent)."""
        if self.seats is not None:
            members = values.T[list(self.seats)]
            # An agent that never took part in an episode does not count in its team's mean.
            known = (~np.isnan(members)).sum(axis=0)
            values = np.nansum(members, axis=0) / np.where(known, known, np.nan)
        return values.astype(np.float32)


@dataclass(frozen=True)
class Slab:
    """A rectangle of a table, with each metric's values (lineup, episode) or (lineup, episode, agent)."""

    lineups: slice
    episodes: slice
    values: Mapping[str, np.ndarray]


class LazyTable:
    """One dataset's table, computed a slab at a time. Each chunk that the metrics need is read once, and no other."""

    def __init__(self, dataset: xr.Dataset, metrics: Sequence[Metric], radius: float) -> None:
        self._dataset, self.world = dataset, facts_of(dataset, radius)
        self._metrics = [metric for metric in metrics if metric.recipe_for(dataset)]
        self._widths = [len(self.world.agents) if metric.seats else 1 for metric in self._metrics]
        scenario = manifest_of(dataset).scenario
        self.attributes = {metric.name: attributes_of(metric, scenario, self.world) for metric in self._metrics}
        self.shape = dataset.sizes["lineup"], dataset.sizes["episode"]
        self.size = math.prod(self.shape)

    def slabs(self, advance: Callable[[int], None]) -> Iterator[Slab]:
        """`advance` is told of each slab's episodes."""
        lazy = self._lazy()
        for lineups, episodes in slabs_of(lazy):
            while True:
                try:
                    (measured,) = compute(self._dataset, lazy.data[lineups, episodes])
                    break
                except Unread as unread:
                    # A user's function can read more in some episodes than in those that it was tried on.
                    self._metrics = [
                        one.needing(unread.variable) if one.name == unread.metric else one for one in self._metrics
                    ]
                    lazy = self._lazy()
            split = zip(self._metrics, np.split(measured, np.cumsum(self._widths)[:-1], axis=-1), strict=True)
            yield Slab(lineups, episodes, {metric.name: own if metric.seats else own[..., 0] for metric, own in split})
            advance(math.prod(measured.shape[: len(EPISODE)]))

    def load(self, advance: Callable[[int], None] = lambda episodes: None) -> xr.Dataset:
        """The whole table, in memory."""
        variables = {}
        for metric, width in zip(self._metrics, self._widths, strict=True):
            dims, shape = ((*EPISODE, "agent"), (*self.shape, width)) if metric.seats else (EPISODE, self.shape)
            variables[metric.name] = xr.Variable(dims, np.empty(shape), self.attributes[metric.name])
        for slab in self.slabs(advance):
            for name, values in slab.values.items():
                variables[name].values[slab.lineups, slab.episodes] = values
        return xr.Dataset(variables)

    def _lazy(self) -> xr.DataArray:
        """(lineup, episode, column), in the chunks of the dataset."""
        world = self.world
        recipes = {metric: recipe for metric in self._metrics if (recipe := metric.recipe_for(self._dataset))}
        arrays = chunked_inputs(self._dataset, world, [name for recipe in recipes.values() for name in recipe.needs])
        names = list(arrays)
        return xr.apply_ufunc(
            lambda *chunks: _measure(recipes, world, dict(zip(names, chunks, strict=True))),
            *arrays.values(),
            input_core_dims=[array.dims[len(EPISODE) :] for array in arrays.values()],
            output_core_dims=[["column"]],
            dask="parallelized",
            output_dtypes=[np.float64],
            dask_gufunc_kwargs={"output_sizes": {"column": sum(self._widths)}, "allow_rechunk": True},
        )


def episode_table(dataset: xr.Dataset, metrics: Sequence[Metric], radius: float) -> xr.Dataset:
    """One dataset's table, in memory."""
    return LazyTable(dataset, metrics, radius).load()


def attributes_of(metric: Metric, scenario: str, world: WorldFacts) -> dict[str, Any]:
    """What the table says of a metric, in plain values that can be saved with it."""
    direction = str(metric.direction_in.get(scenario, metric.direction))
    attributes = {"unit": metric.unit, "direction": direction, "bounds": metric.bounds, "definition": metric.definition}
    if metric.seats:
        attributes["agents"] = json.dumps(np.compress(metric.seats(world), world.agents).tolist())
    return attributes


def columns_of(name: str, attributes: Mapping[Any, Any], agents: Sequence[str], sides: Sequence[str]) -> list[Column]:
    """The columns that a variable of the table gives: each team or side, followed by its agents."""
    column = partial(Column, name, attributes["unit"], Direction(attributes["direction"]), tuple(attributes["bounds"]))
    if "agents" not in attributes:
        return [column()]
    columns, having = [], json.loads(attributes["agents"])
    for side in dict.fromkeys(sides):
        members = tuple(seat for seat, agent in enumerate(agents) if sides[seat] == side and agent in having)
        if len(set(sides)) == 1:
            columns.append(column(None, side, members))
        elif len(members) > 1:
            columns.append(column(side, side, members))
        columns += [column(agents[seat], side, (seat,)) for seat in members]
    return columns


def _measure(recipes: Mapping[Metric, Recipe], world: WorldFacts, stored: Mapping[str, np.ndarray]) -> np.ndarray:
    """One chunk's (lineup, episode, column): each metric's column, or its column for each agent."""
    rows, episodes = [], stored["length"].size
    chunk = Chunk(world, {name: episodes_last(one.reshape(episodes, *one.shape[2:])) for name, one in stored.items()})
    for metric, recipe in recipes.items():
        wanted = (len(world.agents), episodes) if metric.seats else (episodes,)
        try:
            values = np.asarray(recipe.kernel(chunk), float)
        except (Unread, MarlStatsError):
            raise
        except Exception as error:
            raise MarlStatsError(f"The metric {metric.name} raised {error!r}. Check its recipe.") from error
        if values.shape != wanted:
            raise MarlStatsError(f"The metric {metric.name} gave the shape {values.shape}, and should give {wanted}.")
        rows.append(np.where(metric.seats(world)[:, None], values, np.nan) if metric.seats else values)
    # An episode that `where` has masked has no length, and gives nothing.
    return np.where(np.isnan(chunk["length"]), np.nan, np.vstack(rows)).T.reshape(*stored["length"].shape, -1)
