"""A study's episode tables, read lineup by lineup."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from marl_stats.analysis.cohorts import Cohort, PlayedLineup, datasets_behind
from marl_stats.analysis.duplicates import warn_of_unlike_duplicates
from marl_stats.measures.choosing import chosen_metrics
from marl_stats.measures.chunks import reporting_tasks
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column, columns_of, episode_table
from marl_stats.progress import progress_bar
from marl_stats.stats.intervals import Series


class Scores:
    """The episode table of each dataset behind some cohorts. Every estimate is made from these."""

    def __init__(
        self,
        datasets: Sequence[xr.Dataset],
        cohorts: Sequence[Cohort],
        metrics: Sequence[MetricLike],
        radius: float,
        progress: bool,
    ) -> None:
        needed = datasets_behind(cohorts)
        chosen = chosen_metrics(metrics, [datasets[index] for index in needed])
        sizes = [datasets[index].sizes["lineup"] * datasets[index].sizes["episode"] for index in needed]
        self.tables: dict[int, xr.Dataset] = {}
        with progress_bar("Reading episodes", sum(sizes), shown=progress) as advance:
            for index, wanted, size in zip(needed, chosen, sizes, strict=True):
                with reporting_tasks(advance, size):
                    if wanted:
                        self.tables[index] = episode_table(datasets[index], wanted, radius)
        self._arrays = {
            index: {str(name): variable.values for name, variable in table.data_vars.variables.items()}
            for index, table in self.tables.items()
        }
        warn_of_unlike_duplicates(datasets, (one for cohort in cohorts for one in cohort.included), self._arrays)

    def columns(self, cohort: Cohort) -> list[Column]:
        """The columns that any of the cohort's tables gives."""
        tables = [self.tables[index] for index in datasets_behind([cohort]) if index in self.tables]
        attributes = {str(name): values.attrs for table in tables for name, values in table.items()}
        return [one for name, own in attributes.items() for one in columns_of(name, own, cohort.agents, cohort.sides)]

    def series(self, cohort: Cohort, column: Column) -> list[Series | None]:
        """For each lineup, its values and their starts; None where it is left out or has no value."""
        name = column.metric
        arrays = {index: own[name] for index, own in self._arrays.items() if name in own}

        def of(lineup: PlayedLineup) -> Series | None:
            parts = lineup.distinct_parts(lambda dataset: dataset in arrays)
            if lineup.excluded or not parts:
                return None
            pieces = [column.of(arrays[part.dataset][part.lineup, part.rows]) for part in parts]
            values, starts = _joined(pieces), _joined([part.starts for part in parts])
            if (missing := np.isnan(values)).any():
                return None if missing.all() else Series(starts[~missing], values[~missing], played=starts)
            return Series(starts, values)

        return [of(lineup) for lineup in cohort.lineups]


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
