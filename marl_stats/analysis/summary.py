"""Estimates and intervals for each group of lineups."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from marl_stats.analysis.cohorts import DEPARTURES, Cohort, PlayedLineup
from marl_stats.analysis.contrasts import Contrast, in_order, sample_of
from marl_stats.analysis.doubts import in_words
from marl_stats.analysis.failed_runs import with_failed_runs
from marl_stats.analysis.groups import Group, group_of, groups_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.measures.metric import SHARE
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.stats.intervals import Estimate
from marl_stats.stats.series import Series

COLUMNS = (
    *("scenario", "model", "group", "metric", "unit", "agent", "estimate", "low", "high"),
    *("interval_over", "interval_method", "runs", "episodes"),
    *("rules", "steps", "action_mode", "env_args", "checkpoint", "focal_run", "lineup"),
    *("mix_by", "side", "standard_error", "run_values", "note"),
    *("start_share", "doubts", "failed_runs", "estimate_without_failed", "low_without_failed", "high_without_failed"),
    *DEPARTURES,
)
# The best of several runs or checkpoints, and its score on other starts than it was chosen on.
BEST_COLUMNS = ("best", "estimate_of_best", "low_of_best", "high_of_best")
_ENDS = ("estimate", "low", "high")
_NUMBERS = (
    *_ENDS,
    "standard_error",
    "start_share",
    "p_value",
    "corrected_p_value",
    "nash_weight",
    "random",
    "half_level",
)
_COUNTS = ("rank", "rank_low", "rank_high", "wins", "draws", "losses", "runs_needed", "level")


def summary_of(study: Study, *metrics: MetricLike, by_lineup: bool = False) -> pd.DataFrame:
    """The rows of `summarize`."""
    return frame_of(_rows(study.cohorts, study.scores(*metrics), by_lineup), COLUMNS)


def _rows(cohorts: Sequence[Cohort], scores: Scores, by_lineup: bool) -> Iterator[dict[str, Any]]:
    for cohort in cohorts:
        for column in scores.columns(cohort):
            series = scores.series(cohort, column)
            if not by_lineup:
                groups = with_failed_runs(groups_of(cohort, series), column.direction)
                yield from (row_of(cohort, column, group) for group in groups)
                continue
            for lineup, values in zip(cohort.lineups, series, strict=True):
                if values:
                    yield lineup_row(cohort, column, lineup, values)


def lineup_row(cohort: Cohort, column: Column, lineup: PlayedLineup, values: Series) -> dict[str, Any]:
    """The row of one lineup on its own."""
    group = Group(group_of(lineup.seating), Contrast([sample_of(lineup, values)]))
    return row_of(cohort, column, group) | {"lineup": lineup.label}


def row_of(cohort: Cohort, column: Column, group: Group, *, with_run_values: bool = True) -> dict[str, Any]:
    """One row of a result: the estimate of a column for a group of lineups."""
    contrast, (low, high) = group.contrast, column.bounds
    bounds = (low - high, high - low) if contrast.subtracted else (low, high)
    # A share of steps is no count of episodes, even where it is all zeros and ones.
    is_share = column.bounds == SHARE and column.unit == "share"
    estimate = contrast.estimate(share=is_share).within(bounds)
    row = {
        **cohort.conditions.as_row(),
        **vars(column),
        **vars(estimate),
        "note": estimate.note or group.remark,
        "group": group.name,
        "runs": contrast.runs,
        "episodes": contrast.episodes,
        "focal_run": group.focal_run,
        "lineup": None,
        "run_values": contrast.run_values() if with_run_values and len(contrast.samples) > 1 else None,
        "doubts": in_words(contrast.doubts),
    }
    if group.failed and (rest := contrast.without(group.failed)):
        row["failed_runs"] = ["/".join(unit) for unit in in_order(group.failed)]
        row |= ends_of(rest.estimate(share=is_share).within(bounds), "without_failed")
    return row


def ends_of(estimate: Estimate, which: str) -> dict[str, Any]:
    """A second estimate in a row, under names such as `low_without_failed`."""
    return {f"{end}_{which}": getattr(estimate, end) for end in _ENDS}


def frame_of(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Missing numbers are NaN, and missing text is None, whatever the version of pandas."""
    records = list(rows)

    def column(name: str) -> pd.Series:
        values = [record.get(name) for record in records]
        if any(isinstance(value, str | bool) for value in values):  # A setting's level need not be a number.
            return pd.Series(values, dtype=bool if all(isinstance(value, bool) for value in values) else object)
        if name in _COUNTS and None in values:
            return pd.Series(values, dtype=float)
        if name in _NUMBERS or name.partition("_")[0] in _ENDS or any(isinstance(value, float) for value in values):
            return pd.Series(values, dtype=float)
        return pd.Series(values, dtype=int if values and all(type(value) is int for value in values) else object)

    return pd.DataFrame({name: column(name) for name in columns})
