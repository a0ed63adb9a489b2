"""Who does well with whom."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from marl_stats.analysis.cohorts import Cohort, PlayedLineup
from marl_stats.analysis.contrasts import Contrast, Sample, units_of
from marl_stats.analysis.groups import GAP, Group, group_of, groups_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import COLUMNS, frame_of, row_of
from marl_stats.errors import Unavailable, warn
from marl_stats.measures.table import Column
from marl_stats.naming import natural_key
from marl_stats.stats.intervals import Estimate, Series, share_their_starts, start_variance, t_interval

MATRIX, DISTINCT_RUNS, SEAT_EFFECT = "matrix", "distinct runs", "seat effect"
OVER_LINEUPS = "t, with the choice of lineups"
_OWN_COLUMNS = ("view", "row_seat", "row_run", "column_seat", "column_run", "distinct_runs", "seat", "run")


def cross_play_of(study: Study, metric: str) -> pd.DataFrame:
    study = study.only(cohort for cohort in study.cohorts if len(places_of(cohort)) > 1)
    if not study.cohorts:
        raise Unavailable(
            "These stores have no mixed lineups. "
            "Collect with `mixed=True` or `seats`, in a world with two seats or more."
        )
    scores = study.scores(metric)
    rows: list[dict[str, Any]] = []
    for cohort in study.cohorts:
        places = places_of(cohort)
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
    return frame_of(rows, (*_OWN_COLUMNS, *COLUMNS))


def _of_mixing_runs(cohort: Cohort, series: Sequence[Series | None]) -> list[Series | None]:
    """A run that played only in its own team has no effect that could be told from its company's."""
    mixing = {seated for lineup in cohort.included if len(set(lineup.seating)) > 1 for seated in lineup.seating}
    return [
        values if lineup.seating[0] in mixing else None for lineup, values in zip(cohort.lineups, series, strict=True)
    ]


def places_of(cohort: Cohort) -> dict[str, int]:
    """The seats that are filled apart from each other. Seats that always go together are one place."""
    together: dict[tuple, list[int]] = {}
    for seat in range(len(cohort.agents)):
        together.setdefault(tuple(lineup.seating[seat] for lineup in cohort.included), []).append(seat)

    def name(seats: list[int]) -> str:
        side = cohort.sides[seats[0]]
        whole_side = len(seats) > 1 and seats == [seat for seat, own in enumerate(cohort.sides) if own == side]
        return side if whole_side else "+".join(cohort.agents[seat] for seat in seats)

    return {name(seats): seats[0] for seats in together.values()}


def _cells(
    cohort: Cohort, column: Column, places: dict[str, int], played: Sequence[tuple[PlayedLineup, Series]]
) -> Iterator[dict[str, Any]]:
    (row_seat, first), (column_seat, second) = places.items()
    for lineup, values in played:
        group = Group(group_of(lineup.seating), Contrast([Sample(units_of(lineup.seating), values)]))
        yield row_of(cohort, column, group) | {
            "view": MATRIX,
            "lineup": lineup.label,
            "row_seat": row_seat,
            "row_run": lineup.seating[first].run,
            "column_seat": column_seat,
            "column_run": lineup.seating[second].run,
        }


def _by_distinct_runs(cohort: Cohort, column: Column, series: Sequence[Series | None]) -> Iterator[dict[str, Any]]:
    for group in groups_of(cohort, series):
        if group.name == GAP:
            continue
        for count in sorted({len(sample.units) for sample in group.contrast.added}):
            alike = replace(
                group.contrast, added=[sample for sample in group.contrast.added if len(sample.units) == count]
            )
            yield row_of(cohort, column, replace(group, contrast=alike)) | {
                "view": DISTINCT_RUNS,
                "distinct_runs": count,
            }


def _seat_effects(
    cohort: Cohort, column: Column, places: dict[str, int], played: Sequence[tuple[PlayedLineup, Series]]
) -> Iterator[dict[str, Any]]:
    everything = Contrast([Sample(units_of(lineup.seating), values) for lineup, values in played])
    template = row_of(cohort, column, Group("all lineups", everything)) | {"view": SEAT_EFFECT, "run_values": None}
    placed = [[lineup.seating[seat].run for seat in places.values()] for lineup, _ in played]
    distinct = [len(sample.units) for sample in everything.added]
    for (place, run), estimate in seat_effects(placed, distinct, [values for _, values in played]).items():
        yield template | vars(estimate) | {"seat": list(places)[place], "run": run}


def seat_effects(
    seated: Sequence[Sequence[str]], distinct: Sequence[int], series: Sequence[Series]
) -> dict[tuple[int, str], Estimate]:
    """How much each run adds in each place, against the mean run there.

    This is a least-squares fit with a term for each run in each place, and one for each number of distinct runs,
    so that a run is not credited with its company. In a whole design it is the mean of the lineups that have the
    run in the place, minus the mean of all. In a part of one, the interval also allows for which lineups were played.
    """
    terms = [
        (place, run)
        for place, runs in enumerate(zip(*seated, strict=True))
        for run in sorted(set(runs), key=natural_key)
    ]
    counts = sorted(set(distinct))
    design = np.array(
        [
            [runs[place] == run for place, run in terms] + [own == count for count in counts]
            for runs, own in zip(seated, distinct, strict=True)
        ],
        dtype=float,
    )
    inverse, means = np.linalg.pinv(design, rcond=1e-10), np.array([one.mean for one in series])
    possible = math.prod(len(set(runs)) for runs in zip(*seated, strict=True))
    unplayed = 1 - len(set(map(tuple, seated))) / possible
    residuals, spare = means - design @ (inverse @ means), len(means) - round(float(np.sum(inverse.T * design)))
    effects = {}
    for index, (place, run) in enumerate(terms):
        peers = np.array([other == place for other, _ in terms] + [False] * len(counts))
        if peers.sum() < 2:
            continue
        question = (np.arange(len(peers)) == index) - peers / peers.sum()
        weights = question @ inverse
        if not np.allclose(weights @ design, question, atol=1e-8):
            effects[place, run] = Estimate(np.nan, note="these lineups cannot tell it from its company")
            continue
        value, variance = float(weights @ means), start_variance(series, weights.tolist())
        freedom = min(len(one.values) for one in series) - 1
        if not unplayed:
            effects[place, run] = t_interval(value, variance, freedom, "episodes", "t")
        elif min(spare, freedom) < 1:
            effects[place, run] = Estimate(value, note="too few lineups for an interval")
        else:
            # What the fit cannot explain of these lineups stands for what the others would have added.
            variance += unplayed * float(weights @ weights) * float(residuals @ residuals) / spare
            effects[place, run] = t_interval(value, variance, min(spare, freedom), "episodes", OVER_LINEUPS)
    return effects
