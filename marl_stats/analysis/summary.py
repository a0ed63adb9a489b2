"""Estimates and intervals for each group of lineups."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from marl_stats.analysis.cohorts import Cohort, PlayedLineup
from marl_stats.analysis.contrasts import Contrast, Sample, units_of
from marl_stats.analysis.groups import Group, group_of, groups_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.measures.metric import SHARE
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.stats.intervals import Series

COLUMNS = (
    *("scenario", "model", "group", "metric", "unit", "agent", "estimate", "low", "high"),
    *("interval_over", "interval_method", "runs", "episodes"),
    *("rules", "steps", "action_mode", "env_args", "checkpoint", "focal_run", "lineup"),
    *("mix_by", "side", "standard_error", "run_values", "note"),
)
_NUMBERS = ("estimate", "low", "high", "standard_error")


def summary_of(study: Study, *metrics: MetricLike, by_lineup: bool = False) -> pd.DataFrame:
    """The rows of `summarize`."""
    return frame_of(_rows(study.cohorts, study.scores(*metrics), by_lineup), COLUMNS)


def _rows(cohorts: Sequence[Cohort], scores: Scores, by_lineup: bool) -> Iterator[dict[str, Any]]:
    for cohort in cohorts:
        for column in scores.columns(cohort):
            series = scores.series(cohort, column)
            if not by_lineup:
                yield from (row_of(cohort, column, group) for group in groups_of(cohort, series))
                continue
            for lineup, values in zip(cohort.lineups, series, strict=True):
                if values:
                    yield lineup_row(cohort, column, lineup, values)


def lineup_row(cohort: Cohort, column: Column, lineup: PlayedLineup, values: Series) -> dict[str, Any]:
    """The row of one lineup on its own."""
    group = Group(group_of(lineup.seating), Contrast([Sample(units_of(lineup.seating), values)]))
    return row_of(cohort, column, group) | {"lineup": lineup.label}


def row_of(cohort: Cohort, column: Column, group: Group) -> dict[str, Any]:
    """One row of a result: the estimate of a column for a group of lineups."""
    contrast, (low, high) = group.contrast, column.bounds
    bounds = (low - high, high - low) if contrast.subtracted else (low, high)
    # A share of steps is no count of episodes, even where it is all zeros and ones.
    estimate = contrast.estimate(share=column.bounds == SHARE and column.unit == "share").within(bounds)
    return {
        **cohort.conditions.as_row(),
        **vars(column),
        **vars(estimate),
        "note": estimate.note or group.remark,
        "group": group.name,
        "runs": len(contrast.units),
        "episodes": contrast.episodes,
        "focal_run": group.focal_run,
        "lineup": None,
        "run_values": contrast.run_values() if len(contrast.samples) > 1 else None,
    }


def frame_of(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Missing numbers are NaN, and missing text is None, whatever the version of pandas."""
    records = list(rows)

    def column(name: str) -> pd.Series:
        values = [record.get(name) for record in records]
        if name in _NUMBERS or any(isinstance(value, float) for value in values):
            return pd.Series(values, dtype=float)
        return pd.Series(values, dtype=int if values and all(type(value) is int for value in values) else object)

    return pd.DataFrame({name: column(name) for name in columns})
