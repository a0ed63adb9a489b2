"""A model's score in one task, and the names of what a comparison makes of such scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from marl_stats.analysis.arenas import Arena, arenas_of
from marl_stats.analysis.cohorts import Cohort, Conditions
from marl_stats.analysis.failed_runs import with_failed_runs
from marl_stats.analysis.groups import CROSS_PLAY, SELF_PLAY, STRANGERS, Group, groups_of
from marl_stats.analysis.identities import Unit
from marl_stats.analysis.leagues import League
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import row_of
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.stats.series import Series

SCORE, DIFFERENCE, IMPROVEMENT = "score", "difference", "probability of improvement"
IQM, OPTIMALITY_GAP, PROFILE, LEARNING = "interquartile mean", "optimality gap", "profile", "learning curve"


@dataclass(frozen=True)
class Entry:
    """A model's score in one task."""

    cohort: Cohort
    column: Column
    group: Group

    @property
    def model(self) -> str:
        return self.cohort.conditions.model

    @property
    def task(self) -> tuple[Conditions, Column, str]:
        mix_by = "seat" if self.group.name == SELF_PLAY else self.cohort.conditions.mix_by
        return replace(self.cohort.conditions, model="", checkpoint="", mix_by=mix_by), self.column, self.group.name

    @property
    def is_baseline(self) -> bool:
        return not self.group.contrast.runs

    @cached_property
    def by_run(self) -> dict[Unit, float]:
        return {unit: own.value() for unit, own in self.group.contrast.by_run().items()}

    @property
    def run_scores(self) -> np.ndarray:
        return np.array(list(self.by_run.values()))

    def row(self, statistic: str) -> dict[str, Any]:
        return row_of(self.cohort, self.column, self.group) | {"statistic": statistic, "mix_by": self.task[0].mix_by}


def own_entries(study: Study, metric: MetricLike) -> Iterator[Entry]:
    """Each model's scores among its own runs."""
    if not study.cohorts:
        return
    scores = study.scores(metric)
    for cohort in study.cohorts:
        for column in scores.columns(cohort):
            groups = with_failed_runs(groups_of(cohort, scores.series(cohort, column)), column.direction)
            # A focal run's own team stands for the model only where there is no other.
            own = [group for group in groups if group.name == SELF_PLAY][:1]
            mixed = [group for group in groups if group.name in (CROSS_PLAY, STRANGERS) and not group.focal_run]
            yield from (Entry(cohort, column, group) for group in [*own, *mixed])


def league_entries(league: League, column: Column) -> list[Entry]:
    """The score of each model at each stage, and of each baseline, against a league's opponents."""
    return [
        Entry(league.arena.cohort_of(players[0]), column, group)
        for players in league.entrants
        for group in with_failed_runs([league.group(players)], column.direction)
    ]


def with_failed_opponents(entries: Sequence[Entry]) -> list[Entry]:
    """Every model meets a failed run, so every score gets an estimate without it, as their differences do."""
    failed = frozenset(unit for entry in entries for unit in entry.group.failed)
    return [
        replace(entry, group=replace(entry.group, failed=failed.intersection(entry.group.contrast.units)))
        for entry in entries
    ]


def sides_of(
    study: Study, metric: MetricLike, arenas: Sequence[Arena] | None = None
) -> Iterator[tuple[Arena, Column, list[Series | None]]]:
    """Each side's columns with their values, in these arenas or else in those that have opponents."""
    if arenas is None:
        arenas = [arena for arena in arenas_of(study) if arena.cohort.has_opponents]
    if not arenas:
        return
    scores = study.only(arena.cohort for arena in arenas).scores(metric)
    for arena in arenas:
        for column in scores.columns(arena.cohort):
            series = scores.series(arena.cohort, column)
            yield from ((arena, own, series) for own in arena.for_each_side(column))
