"""`marl_stats.summarize`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from marl_stats import defaults
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.contrasts import Contrast, Sample, units_of
from marl_stats.analysis.groups import Group, group_of, groups_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.arguments import Runs, as_list
from marl_stats.cluster import client_for
from marl_stats.errors import unknown
from marl_stats.measures.metric import SHARE
from marl_stats.measures.metrics import metric_named
from marl_stats.measures.table import Column
from marl_stats.store.datasets import Stores

COLUMNS = (
    *("scenario", "model", "group", "metric", "unit", "agent", "estimate", "low", "high"),
    *("interval_over", "interval_method", "runs", "episodes"),
    *("rules", "steps", "action_mode", "env_args", "checkpoint", "focal_run", "lineup"),
    *("mix_by", "side", "standard_error", "run_values", "note"),
)
_NUMBERS = ("estimate", "low", "high", "standard_error")


def summarize(
    *stores: Stores,
    metric: str | Iterable[str] = "all",
    by: str | None = None,
    scenario: str | None = None,
    model: str | Iterable[str] | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    scheduler: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Estimate each metric, with a 95% interval, for self-play, cross-play and their gap.

    `stores` are paths of stores or of folders that hold them (`outputs/` by default), or open datasets.
    `metric` names metrics, or "headline" or "all". With `by="lineup"` each lineup has rows of its own.
    `scenario` and `model` narrow the stores, `exclude_run` leaves runs out, and `radius` is how near to a
    landmark counts as on it. The other analyses take these arguments too. Chunks are read on the cluster at
    `scheduler`; all analyses use that of an active `distributed.Client`.
    """
    if by not in (None, "lineup"):
        raise unknown("--by", by, ["lineup"])
    with client_for(scheduler):
        study = Study.of(
            stores, scenario=scenario, model=model, exclude_run=exclude_run, radius=radius, progress=progress
        )
        return summary_of(study, *as_list(metric), by_lineup=by == "lineup")


def summary_of(study: Study, *metrics: str, by_lineup: bool = False) -> pd.DataFrame:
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
                    group = Group(group_of(lineup.seating), Contrast([Sample(units_of(lineup.seating), values)]))
                    yield row_of(cohort, column, group) | {"lineup": lineup.label}


def row_of(cohort: Cohort, column: Column, group: Group) -> dict[str, Any]:
    metric, contrast = metric_named(column.metric), group.contrast
    low, high = metric.bounds
    bounds = (low - high, high - low) if contrast.subtracted else metric.bounds
    # A share of steps is no count of episodes, even where it is all zeros and ones.
    estimate = contrast.estimate(share=metric.bounds == SHARE and metric.unit == "share").within(bounds)
    return {
        **cohort.conditions.as_row(),
        **vars(column),
        **vars(estimate),
        "note": estimate.note or group.remark,
        "group": group.name,
        "unit": metric.unit,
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
