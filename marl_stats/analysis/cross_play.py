"""Who does well with whom."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import pandas as pd
from toolz import groupby, unique

from marl_stats.analysis.cohorts import Cohort, PlayedLineup
from marl_stats.analysis.contrasts import Contrast, sample_of
from marl_stats.analysis.groups import GAP, STRANGERS, Group, groups_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import COLUMNS, frame_of, lineup_row, row_of
from marl_stats.errors import Unavailable, warn
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.naming import RANDOM, listed, natural_key
from marl_stats.stats.seat_effects import seat_effects
from marl_stats.stats.series import Series, share_their_starts

MATRIX, DISTINCT_RUNS, SEAT_EFFECT = "matrix", "distinct runs", "seat effect"
_OWN_COLUMNS = ("view", "row_seat", "row_run", "column_seat", "column_run", "distinct_runs", "seat", "run")


def cross_play_of(study: Study, *metrics: MetricLike) -> pd.DataFrame:
    """The rows of `crossplay`."""
    study = study.only(cohort for cohort in study.cohorts if len(cohort.places) > 1)
    if not study.cohorts:
        raise Unavailable(
            "These stores have no mixed lineups. "
            "Collect with `mixed=True` or `seats`, in a world with two seats or more."
        )
    scores = study.scores(*metrics)
    rows: list[dict[str, Any]] = []
    for cohort in study.cohorts:
        places = cohort.places
        for column in scores.columns(cohort):
            series = scores.series(cohort, column)
            series = series if len(places) == 2 else _of_mixing_runs(cohort, series)
            played = [(lineup, values) for lineup, values in zip(cohort.lineups, series, strict=True) if values]
            if not share_their_starts([values for _, values in played]):
                warn(
                    f"The lineups of {cohort.conditions.model} played different starts, so some of the differences "
                    "between them are luck. Give only stores with the same `seed` and `episodes`."
                )
            if len(places) == 2:
                rows += _cells(cohort, column, places, played)
            elif played:
                rows += [*_by_distinct_runs(cohort, column, series), *_seat_effects(cohort, column, places, played)]
    return frame_of(rows, (*_OWN_COLUMNS, *COLUMNS, "row_model", "column_model"))


def with_meetings_joined(study: Study) -> Study:
    """The study with one cohort for the models that met in two seats or sides, so that they share a matrix."""
    cohorts: list[Cohort] = []
    for own in groupby(lambda cohort: (cohort.conditions.world, cohort.agents), study.cohorts).values():
        # A checkpoint's meetings with the final ones are for learning curves.
        own = [cohort for cohort in own if "+" not in cohort.conditions.checkpoint]
        paired = [cohort for cohort in own if _is_paired(cohort)]
        met = {model for cohort in paired if len(_models_in(cohort)) > 1 for model in _models_in(cohort)}
        members = [cohort for cohort in paired if _models_in(cohort) <= met]
        if len(met - {RANDOM}) < 2 and not (met and own[0].has_opponents):
            cohorts += own
            continue
        lineups = unique((one for cohort in members for one in cohort.included), key=attrgetter("seating"))
        conditions = replace(members[0].conditions, model=listed(sorted(met, key=natural_key), most=4))
        cohorts.append(replace(members[0], conditions=conditions, lineups=list(lineups)))
        cohorts += [cohort for cohort in own if all(cohort is not member for member in members)]
    return study.only(cohorts)


def _models_in(cohort: Cohort) -> set[str]:
    return {seated.model for seated in cohort.included[0].seating}


def _is_paired(cohort: Cohort) -> bool:
    """Whether its lineups are those of a world's two seats, or of its two whole sides."""
    if len(cohort.agents) == 2:
        return True
    players = (set(zip(cohort.sides, lineup.seating, strict=True)) for lineup in cohort.included)
    return len(set(cohort.sides)) == 2 and all(len(own) == 2 for own in players)


def _of_mixing_runs(cohort: Cohort, series: Sequence[Series | None]) -> list[Series | None]:
    """A run that played only in its own team has no effect that could be told from its company's."""
    mixing = {seated for lineup in cohort.included if len(set(lineup.seating)) > 1 for seated in lineup.seating}
    return [
        values if lineup.seating[0] in mixing else None for lineup, values in zip(cohort.lineups, series, strict=True)
    ]


def _cells(
    cohort: Cohort, column: Column, places: dict[str, int], played: Sequence[tuple[PlayedLineup, Series]]
) -> Iterator[dict[str, Any]]:
    (row_seat, first), (column_seat, second) = places.items()
    for lineup, values in played:
        yield lineup_row(cohort, column, lineup, values) | {
            "view": MATRIX,
            "row_seat": row_seat,
            "row_run": lineup.seating[first].run,
            "column_seat": column_seat,
            "column_run": lineup.seating[second].run,
            "row_model": lineup.seating[first].model,
            "column_model": lineup.seating[second].model,
        }


def _by_distinct_runs(cohort: Cohort, column: Column, series: Sequence[Series | None]) -> Iterator[dict[str, Any]]:
    for group in groups_of(cohort, series):
        if group.name in (GAP, STRANGERS):
            continue
        for count in sorted({len(sample.units) for sample in group.contrast.added}):
            alike = replace(group.contrast, added=[one for one in group.contrast.added if len(one.units) == count])
            row = row_of(cohort, column, replace(group, contrast=alike))
            yield row | {"view": DISTINCT_RUNS, "distinct_runs": count}


def _seat_effects(
    cohort: Cohort, column: Column, places: dict[str, int], played: Sequence[tuple[PlayedLineup, Series]]
) -> Iterator[dict[str, Any]]:
    everything = Contrast([sample_of(lineup, values) for lineup, values in played])
    template = row_of(cohort, column, Group("all lineups", everything)) | {"view": SEAT_EFFECT, "run_values": None}
    placed = [[lineup.seating[seat].run for seat in places.values()] for lineup, _ in played]
    distinct = [len(sample.units) for sample in everything.added]
    for (place, run), estimate in seat_effects(placed, distinct, [values for _, values in played]).items():
        yield template | vars(estimate) | {"seat": list(places)[place], "run": run}
