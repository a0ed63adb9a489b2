"""One model against another."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from toolz import groupby

from marl_stats.analysis.across_scenarios import across_scenarios
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.contrasts import Contrast
from marl_stats.analysis.entries import DIFFERENCE, IMPROVEMENT, LEARNING, SCORE, Entry
from marl_stats.analysis.groups import CROSS_PLAY, SELF_PLAY, Group, groups_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import COLUMNS, frame_of, row_of
from marl_stats.errors import NotComparable, Unavailable, warn
from marl_stats.measures.metric import NEITHER, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import listed
from marl_stats.stats import aggregates
from marl_stats.store.manifest import WorldKind

_OWN_COLUMNS = ("statistic", "baseline", "threshold", "normalisation")
_WHY_NOT_COMPARABLE = {
    "rules": "Rule sets move agents differently and pay different rewards for the same play",
    "steps": "Sums grow with an episode's length",
    "env_args": "These are different tasks",
    "action_mode": "How actions are chosen changes scores",
}


def comparison_of(
    study: Study, metric: MetricLike, bounds: Mapping[str, tuple[float, float]], seed: int = 0
) -> pd.DataFrame:
    """The rows of `compare`."""
    metric_named(metric)  # Refuses "all" and "headline".
    study = study.of_single_models()
    study = study.only(map(_dream_as_a_model, study.cohorts))
    curves = learning_rows(study, metric)
    latest = study.latest()
    _refuse_unlike(latest.cohorts)
    tasks: dict[tuple, list[Entry]] = {}
    for entry in _entries(latest, metric):
        entries = tasks.setdefault(entry.task, [])
        # The cohorts mixed by seat and by side hold the same own teams.
        if all(other.model != entry.model for other in entries):
            entries.append(entry)
    contests = [entries for entries in tasks.values() if len(entries) > 1]
    if not contests and not curves:
        there = listed(dict.fromkeys(f"{c.conditions.scenario} {c.conditions.model}" for c in study.cohorts)) or "none"
        raise Unavailable(
            f"compare needs two models' own teams in one scenario, and found: {there}. "
            "Collect another model, or `incremental='all'` for learning curves. "
            "Random players and guests are no model's own team: summarize shows them."
        )
    rows = [row for entries in contests for row in _contest(entries)]
    return frame_of([*rows, *across_scenarios(contests, bounds, seed), *curves], (*_OWN_COLUMNS, *COLUMNS))


def _dream_as_a_model(cohort: Cohort) -> Cohort:
    """A model's score in its own dream is there to be set beside its real one."""
    conditions = cohort.conditions
    if WorldKind.of(conditions.rules) is not WorldKind.DREAM:
        return cohort
    words = ", ".join(["dream", *(f"{key}={value}" for key, value in json.loads(conditions.env_args).items())])
    model, rules = f"{conditions.model} ({words})", WorldKind.DREAM.name_in(conditions.rules)
    return replace(cohort, conditions=replace(conditions, model=model, rules=rules, env_args="{}"))


def learning_rows(study: Study, metric: MetricLike) -> list[dict[str, Any]]:
    """Each stage's score, for the models that have more than one stage."""
    staged = study.only(cohort for cohorts in study.courses if len(cohorts) > 1 for cohort in cohorts)
    entries = list(_entries(staged, metric))
    points = Counter((entry.task, entry.model) for entry in entries)
    return [entry.row(LEARNING) for entry in entries if points[entry.task, entry.model] > 1]


def _entries(study: Study, metric: MetricLike) -> Iterator[Entry]:
    if not study.cohorts:
        return
    scores = study.scores(metric)
    for cohort in study.cohorts:
        for column in scores.columns(cohort):
            groups = list(groups_of(cohort, scores.series(cohort, column)))
            # A focal run's own team stands for the model only where there is no other.
            own = [group for group in groups if group.name == SELF_PLAY][:1]
            cross = [group for group in groups if group.name == CROSS_PLAY and not group.focal_run]
            yield from (Entry(cohort, column, group) for group in [*own, *cross])


def _refuse_unlike(cohorts: Sequence[Cohort]) -> None:
    """Two models of a scenario must have been played alike at least once."""
    played = groupby(lambda one: (one.scenario, one.model), [cohort.conditions for cohort in cohorts])
    for ours, theirs in itertools.combinations(played.values(), 2):
        pairs = [
            (first, second, [key for key in _WHY_NOT_COMPARABLE if getattr(first, key) != getattr(second, key)])
            for first, second in itertools.product(ours, theirs)
        ]
        first, second, keys = min(pairs, key=lambda pair: len(pair[2]))
        if first.scenario == second.scenario and keys:
            raise NotComparable(
                f"In {first.scenario}, {first.model} was played with {keys[0]} {getattr(first, keys[0])} and "
                f"{second.model} with {getattr(second, keys[0])}. {_WHY_NOT_COMPARABLE[keys[0]]}, so the difference "
                "would not be the models'. Collect both alike, or choose others with `model`."
            )


def _contest(entries: list[Entry]) -> Iterator[dict[str, Any]]:
    yield from (entry.row(SCORE) for entry in entries)
    for ours, theirs in itertools.combinations(entries, 2):
        stages = [entry.cohort.conditions.checkpoint for entry in (ours, theirs)]
        if stages[0] != stages[1]:
            warn(f"{ours.model} at checkpoint {stages[0]} is compared with {theirs.model} at {stages[1]}.")
        first, second = ours.group.contrast, theirs.group.contrast
        if first.units == second.units and len(first.units) > 1:
            warn(
                f"{ours.model} and {theirs.model} are the same runs and no two samples, so only their scores are given."
            )
            continue
        difference = Contrast(first.added, second.added, mixes_runs=first.mixes_runs)
        pair = row_of(ours.cohort, ours.column, Group(ours.group.name, difference))
        pair |= {"baseline": theirs.model, "run_values": None, "mix_by": ours.task[0].mix_by}
        yield pair | {"statistic": DIFFERENCE}
        # Cross-play lineups share runs, so they are no sample to rank.
        if ours.group.name == SELF_PLAY and ours.column.direction is not NEITHER:
            sign = ours.column.direction.sign
            chance = aggregates.probability_of_improvement(sign * ours.run_scores, sign * theirs.run_scores)
            yield pair | vars(chance) | {"statistic": IMPROVEMENT, "unit": "probability"}
