"""Per-episode metrics, arranged by cohort."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from marl_stats import defaults
from marl_stats.analysis.cohorts import Cohort, PlayedLineup, datasets_behind
from marl_stats.measures.chunks import reporting_tasks
from marl_stats.measures.table import Column, chosen_metrics, episode_table
from marl_stats.progress import progress_bar
from marl_stats.stats.intervals import Series
from marl_stats.store.datasets import compute


class Scores:
    """Per-episode metrics of some datasets. They take 4 bytes for each episode and column, and are in memory."""

    def __init__(
        self,
        datasets: Sequence[xr.Dataset],
        cohorts: Sequence[Cohort],
        metrics: Sequence[str],
        radius: float = defaults.REACH_RADIUS,
        *,
        progress: bool = False,
    ) -> None:
        needed = datasets_behind(cohorts)
        chosen = chosen_metrics(metrics, [datasets[index] for index in needed])
        sizes = [datasets[index].sizes["lineup"] * datasets[index].sizes["episode"] for index in needed]
        self._tables: dict[int, tuple[list[Column], np.ndarray]] = {}
        with progress_bar("Reading episodes", sum(sizes), shown=progress) as advance:
            for index, wanted, size in zip(needed, chosen, sizes, strict=True):
                if wanted:
                    columns, table = episode_table(datasets[index], wanted, radius)
                    with reporting_tasks(advance, size):
                        self._tables[index] = columns, compute(datasets[index], table.data)[0]

    def columns(self, cohort: Cohort) -> list[Column]:
        used = datasets_behind([cohort])
        return list(
            dict.fromkeys(column for index in used if index in self._tables for column in self._tables[index][0])
        )

    def series(self, cohort: Cohort, column: Column) -> list[Series | None]:
        """For each lineup, its values and their starts; None where it is left out or has no value."""
        places = {index: columns.index(column) for index, (columns, _) in self._tables.items() if column in columns}

        def of(lineup: PlayedLineup) -> Series | None:
            parts = lineup.distinct_parts(lambda dataset: dataset in places)
            if lineup.excluded or not parts:
                return None
            pieces = [self._tables[part.dataset][1][part.lineup, part.rows, places[part.dataset]] for part in parts]
            values, starts = _joined(pieces), _joined([part.starts for part in parts])
            if (missing := np.isnan(values)).any():
                return None if missing.all() else Series(starts[~missing], values[~missing], played=starts)
            return Series(starts, values)

        return [of(lineup) for lineup in cohort.lineups]


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
