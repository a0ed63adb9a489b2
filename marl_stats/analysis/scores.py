"""A study's episode tables, read lineup by lineup."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.analysis.cohorts import Cohort, Part, PlayedLineup, datasets_behind
from marl_stats.analysis.duplicates import warn_of_unlike_duplicates
from marl_stats.measures.choosing import chosen_metrics
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.scratch import Scratch, ScratchArray
from marl_stats.measures.table import Column, LazyTable, Slab, columns_of
from marl_stats.progress import progress_bar
from marl_stats.stats.series import Piece, Series


def lazy_tables(
    datasets: Sequence[xr.Dataset], cohorts: Sequence[Cohort], metrics: Sequence[MetricLike], radius: float
) -> dict[int, LazyTable]:
    """The table of each dataset behind the cohorts that can give any of the metrics, by the dataset's index."""
    needed = datasets_behind(cohorts)
    chosen = zip(needed, chosen_metrics(metrics, [datasets[index] for index in needed]), strict=True)
    return {index: LazyTable(datasets[index], wanted, radius) for index, wanted in chosen if wanted}


class Scores:
    """The columns of the episode table of each dataset behind some cohorts. Every estimate is made from these."""

    def __init__(
        self,
        datasets: Sequence[xr.Dataset],
        cohorts: Sequence[Cohort],
        metrics: Sequence[MetricLike],
        radius: float,
        progress: bool,
    ) -> None:
        tables, scratch = lazy_tables(datasets, cohorts, metrics, radius), Scratch()
        # What each dataset's table says of each metric.
        self.attributes: dict[int, Mapping[str, Any]] = {index: table.attributes for index, table in tables.items()}
        self._kept: dict[int, dict[str, _Kept]] = {}
        columns = _columns_by_agents(tables.values())
        with progress_bar("Reading episodes", sum(table.size for table in tables.values()), shown=progress) as advance:
            for index, table in tables.items():
                kept = self._kept[index] = {
                    name: _Kept.of(columns[table.world.agents, name], scratch, table.shape) for name in table.attributes
                }
                for slab in table.slabs(advance):
                    for name, values in slab.values.items():
                        kept[name].write(slab, values)
        warn_of_unlike_duplicates(datasets, (one for cohort in cohorts for one in cohort.included), self._kept)

    def only(self, metric: str) -> "Scores":
        """The columns of one metric, which share these values."""
        narrowed = copy.copy(self)
        narrowed.attributes = {index: {metric: own[metric]} for index, own in self.attributes.items() if metric in own}
        return narrowed

    def columns(self, cohort: Cohort) -> list[Column]:
        """The columns that any of the cohort's tables gives."""
        tables = [self.attributes.get(index, {}) for index in datasets_behind([cohort])]
        attributes = {name: own for table in tables for name, own in table.items()}
        return [one for name, own in attributes.items() for one in columns_of(name, own, cohort.agents, cohort.sides)]

    def series(self, cohort: Cohort, column: Column) -> list[Series | None]:
        """For each lineup, its values and their starts; None where it is left out or has no value."""
        every = (Series.of([] if lineup.excluded else self._pieces(lineup, column)) for lineup in cohort.lineups)
        return [series if series.count else None for series in every]

    def values(self, lineup: PlayedLineup, part: Part, column: Column) -> np.ndarray:
        """A column on the starts of one of a lineup's distinct parts, with NaN where there is no value."""
        if self._has(column, part.dataset):
            return self._read(column, part)
        # Another store may hold the same episodes with more variables.
        values = np.full(len(part.starts), np.nan, np.float32)
        for piece in self._pieces(lineup, column):
            if part.overlaps(piece.starts):
                _, ours, theirs = np.intersect1d(part.starts, piece.starts, assume_unique=True, return_indices=True)
                values[ours] = piece.read()[theirs]
        return values

    def _pieces(self, lineup: PlayedLineup, column: Column) -> list[Piece]:
        parts = lineup.distinct_parts(partial(self._has, column))
        return [Piece(part.starts, partial(self._read, column, part)) for part in parts]

    def _has(self, column: Column, dataset: int) -> bool:
        return column.metric in self._kept.get(dataset, ())

    def _read(self, column: Column, part: Part) -> np.ndarray:
        return self._kept[part.dataset][column.metric].arrays[column.seats].read(part.lineup, part.rows)


@dataclass(frozen=True)
class _Kept:
    """One dataset's columns of one metric, by the seats that they average."""

    columns: Sequence[Column]
    arrays: Mapping[tuple[int, ...] | None, ScratchArray]

    @staticmethod
    def of(columns: Sequence[Column], scratch: Scratch, shape: tuple[int, int]) -> "_Kept":
        distinct = {column.seats: column for column in columns}
        return _Kept(list(distinct.values()), {seats: scratch.array(*shape) for seats in distinct})

    def write(self, slab: Slab, values: np.ndarray) -> None:
        rows = values.reshape(-1, *values.shape[2:])
        for column in self.columns:
            rectangle = column.of(rows).reshape(values.shape[:2])
            self.arrays[column.seats].write(slab.lineups.start, slab.episodes.start, rectangle)

    def __getitem__(self, place: tuple[int, np.ndarray]) -> np.ndarray:
        """Every column of some episodes of a lineup."""
        return np.array([array.read(*place) for array in self.arrays.values()])


def _columns_by_agents(tables: Iterable[LazyTable]) -> dict[tuple[tuple[str, ...], str], list[Column]]:
    """Each metric's columns in any table of the same agents, as one table's column may be asked of another."""
    columns: dict[tuple[tuple[str, ...], str], list[Column]] = {}
    for table in tables:
        agents, sides = table.world.agents, table.world.sides.tolist()
        for name, attributes in table.attributes.items():
            columns.setdefault((agents, name), []).extend(columns_of(name, attributes, agents, sides))
    return columns
