"""Scores over the stages of training, and the score of each run's best checkpoint."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from toolz import groupby

from marl_stats.analysis.advice import how_to_mix
from marl_stats.analysis.arenas import Arena
from marl_stats.analysis.contrasts import Contrast, resampled
from marl_stats.analysis.entries import LEARNING, Entry, league_entries, own_entries, sides_of
from marl_stats.analysis.groups import COMMON_OPPONENTS, SELF_PLAY
from marl_stats.analysis.identities import Unit
from marl_stats.analysis.leagues import side_league
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import ends_of
from marl_stats.analysis.verdicts import AnyRow
from marl_stats.measures.metric import NEITHER
from marl_stats.measures.own_metric import MetricLike

AGAINST_ITSELF = "against its own opponents, which learn too"


def learning_rows(study: Study, metric: MetricLike, seed: int = 0) -> list[dict[str, Any]]:
    """Each stage's score, for the models that have more than one stage."""
    single = study.of_single_models()
    staged = single.only(cohort for cohorts in single.courses if len(cohorts) > 1 for cohort in cohorts)
    entries, arenas = list(own_entries(staged, metric)), {}
    if len({one.stage for cohort in study.surrounding for one in cohort.included[0].seating}) > 1:
        for arena, column, series in sides_of(study, metric):
            arenas[arena.cohort.conditions] = arena
            if league := side_league(arena, column.side or "", series, all_stages=True):
                entries += league_entries(league, column)
    curves = [own for own in groupby(lambda entry: (entry.task, entry.model), entries).values() if len(own) > 1]
    settled = {_subject(own[0]) for own in curves if own[0].group.name == COMMON_OPPONENTS}
    rows: dict[int, dict[str, Any]] = {}
    for curve in curves:
        first = curve[0]
        rows |= {id(entry): entry.row(LEARNING) for entry in curve}
        if first.cohort.has_opponents and first.group.name != COMMON_OPPONENTS:
            world, model, side = _subject(first)
            is_settled = any(one[:2] == (world, model) and side in (None, one[2]) for one in settled)
            advice = None if is_settled else _advice(arenas[world])
            for entry in curve:
                rows[id(entry)] |= {"note": AGAINST_ITSELF, "advice": advice}
        elif first.group.name in (SELF_PLAY, COMMON_OPPONENTS) and first.column.direction is not NEITHER:
            rows[id(curve[-1])] |= at_their_best(curve, seed)
    return [rows[id(entry)] for entry in entries if id(entry) in rows]


def telling_curves(rows: Sequence[AnyRow]) -> list[AnyRow]:
    """Without the curves against opponents that learn too, where there is one against fixed opponents."""
    return [row for row in rows if row["note"] != AGAINST_ITSELF or row["advice"]]


def _subject(entry: Entry) -> tuple:
    return entry.cohort.conditions.world, entry.model, entry.column.side


def _advice(arena: Arena) -> str:
    return (
        "The opponents learn too, so this curve can fall while the side improves. To score every stage against the "
        f"final checkpoints, {how_to_mix(arena, '--incremental', 'all', '--incremental', 'final')}"
    )


def at_their_best(curve: Sequence[Entry], seed: int) -> dict[str, Any]:
    """The mean over runs of each run's best checkpoint, which is chosen on other starts than it is scored on."""
    points = list(_points(curve))
    means, sign = resampled([contrast for *_, contrast in points], seed), curve[0].column.direction.sign
    names, replicates = [], []
    for (_, run), places in groupby(lambda place: points[place][0], range(len(points))).items():
        own = means.only(places)
        names.append(f"{run}@{points[places[np.argmax(sign * own.whole[:, 0])]][1]}")
        replicates.append(own.extreme(sign))
    return {"best": ", ".join(names)} | ends_of(means.over_runs(np.array(replicates)), "of_best")


def _points(curve: Sequence[Entry]) -> Iterator[tuple[Unit, str, Contrast]]:
    for entry in curve:
        for unit, contrast in entry.group.contrast.by_run().items():
            yield unit, entry.cohort.conditions.checkpoint, contrast
