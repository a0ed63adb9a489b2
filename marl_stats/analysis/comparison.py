"""One model against another."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

import pandas as pd
from toolz import groupby

from marl_stats.analysis.across_scenarios import across_scenarios
from marl_stats.analysis.advice import advice_for_absent
from marl_stats.analysis.arenas import age_of
from marl_stats.analysis.cohorts import Cohort, Conditions
from marl_stats.analysis.entries import (
    DIFFERENCE,
    IMPROVEMENT,
    SCORE,
    Entry,
    league_entries,
    own_entries,
    sides_of,
    with_failed_opponents,
)
from marl_stats.analysis.groups import COMMON_OPPONENTS, SELF_PLAY, Group
from marl_stats.analysis.leagues import side_league
from marl_stats.analysis.learning import learning_rows
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import BEST_COLUMNS, COLUMNS, frame_of, row_of
from marl_stats.analysis.verdicts import evidence_of, give_verdicts
from marl_stats.errors import NotComparable, Unavailable, warn
from marl_stats.measures.metric import NEITHER, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import listed
from marl_stats.stats import aggregates
from marl_stats.store.manifest import WorldKind

_OWN_COLUMNS = ("statistic", "baseline", "threshold", "normalisation")
_VERDICT_COLUMNS = ("p_value", "corrected_p_value", "verdict", "runs_needed", "advice")
AGAINST_ITSELF = "each model plays against itself, so this does not say which is better"
NOT_COMPARED, PARTLY_COMPARED = "Models are not compared.", "Only models that were played alike are compared."
# For a world and a side: why some models cannot be compared there, and the command that would change that.
Unsettled = Mapping[tuple[Conditions, str], str]
_WHY_NOT_COMPARABLE = {
    "rules": "Rule sets move agents differently and pay different rewards for the same play",
    "steps": "Sums grow with an episode's length",
    "env_args": "These are different tasks",
    "start": "Pinned starts make another task",
    "intervention": "They were disturbed in different ways",
    "level": "They were disturbed in different ways",
    "action_mode": "How actions are chosen changes scores",
}


def comparison_of(
    study: Study, metric: MetricLike, bounds: Mapping[str, tuple[float, float]], seed: int = 0
) -> pd.DataFrame:
    """The rows of `compare`."""
    metric_named(metric)  # Refuses "all" and "headline".
    dreamt = study.only(map(_dream_as_a_model, study.cohorts))
    curves = learning_rows(dreamt, metric, seed)
    latest = dreamt.of_single_models().latest()
    _refuse_unlike(latest.cohorts)
    tasks = groupby(attrgetter("task"), own_entries(latest, metric)).values()
    contests = [entries for entries in map(_one_for_each_model, tasks) if len(entries) > 1]
    tournaments, unsettled = _tournaments(study, metric)
    if not (contests or tournaments or curves):
        raise _nothing_to_compare(dreamt.of_single_models(), unsettled)
    rows = contest_rows([*contests, *tournaments], unsettled)
    misleading = (row for row in rows if row["note"] == AGAINST_ITSELF and row["advice"])
    for scenario in dict.fromkeys(row["scenario"] for row in misleading):
        warn(
            f"In {scenario}, the models have no opponents in common, so a side's difference does not say which is "
            "better. The result's advice has the command that would settle it."
        )
    columns = (*_OWN_COLUMNS, *COLUMNS, *_VERDICT_COLUMNS, *BEST_COLUMNS)
    return frame_of([*rows, *across_scenarios(contests, bounds, seed), *curves], columns)


def comparison_where_alike(study: Study, metric: MetricLike) -> pd.DataFrame:
    """Like `comparison_of`, but where some models were played differently, it compares the others and warns."""
    try:
        return comparison_of(study, metric, {})
    except NotComparable as refusal:
        frames = []
        for cohorts in groupby(lambda cohort: cohort.conditions.world, study.cohorts).values():
            with suppress(Unavailable):
                frames.append(comparison_of(study.only(cohorts), metric, {}))
        warn(f"{PARTLY_COMPARED if frames else NOT_COMPARED} {refusal}")
        if not frames:
            raise
        return frame_of((row for frame in frames for row in _without_nan(frame)), list(frames[0]))


def _without_nan(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _one_for_each_model(entries: Sequence[Entry]) -> list[Entry]:
    """The cohorts mixed by seat and by side can both hold a model's own teams. The later stage stands for it."""
    models = groupby(attrgetter("model"), entries).values()
    return [max(own, key=lambda entry: age_of(entry.cohort.included[0].seating[0])) for own in models]


def _tournaments(study: Study, metric: MetricLike) -> tuple[list[list[Entry]], Unsettled]:
    """Each side's entries against common opponents, and advice for the sides in which models have none."""
    tournaments, unsettled = [], {}
    for arena, column, series in sides_of(study, metric):
        side = column.side or ""
        league = side_league(arena, side, series)
        entries = league_entries(league, column) if league else []
        if sum(not entry.is_baseline for entry in entries) > 1:
            tournaments.append(with_failed_opponents(entries))
        if advice := advice_for_absent(arena, side, series, league, whole_models=True):
            unsettled[arena.cohort.conditions, side] = advice
    return tournaments, unsettled


def _nothing_to_compare(study: Study, unsettled: Unsettled) -> Unavailable:
    if unsettled:
        return Unavailable(next(iter(unsettled.values())))
    there = listed(dict.fromkeys(f"{c.conditions.scenario} {c.conditions.model}" for c in study.cohorts)) or "none"
    return Unavailable(
        f"compare needs two models' own teams in one scenario, and found: {there}. "
        "Collect another model, or `incremental='all'` for learning curves. "
        "Random players and guests are no model's own team: summarize shows them."
    )


def _dream_as_a_model(cohort: Cohort) -> Cohort:
    """A model's score in its own dream is there to be set beside its real one."""
    conditions = cohort.conditions
    if WorldKind.of(conditions.rules) is not WorldKind.DREAM:
        return cohort
    words = ", ".join(["dream", *(f"{key}={value}" for key, value in json.loads(conditions.env_args).items())])
    model, rules = f"{conditions.model} ({words})", WorldKind.DREAM.name_in(conditions.rules)
    return replace(cohort, conditions=replace(conditions, model=model, rules=rules, env_args="{}"))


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
                f"In {first.scenario}, {first.model} was played with {keys[0]} {getattr(first, keys[0]) or 'none'} and "
                f"{second.model} with {getattr(second, keys[0]) or 'none'}. {_WHY_NOT_COMPARABLE[keys[0]]}, so the "
                "difference would not be the models'. Collect both alike, or choose others with `model`."
            )


def contest_rows(contests: Sequence[list[Entry]], unsettled: Unsettled) -> list[dict[str, Any]]:
    """Each contest's scores, and its pairs of models with their verdicts."""
    rows = [row for entries in contests for row in _contest(entries, unsettled)]
    give_verdicts(rows)
    return rows


def _contest(entries: list[Entry], unsettled: Unsettled) -> Iterator[dict[str, Any]]:
    first = entries[0]
    world, side = first.cohort.conditions.world, first.column.side
    advice = next((text for key, text in unsettled.items() if key[0] == world and side in (None, key[1])), None)
    yield from (entry.row(SCORE) | {"advice": advice} for entry in entries)
    for ours, theirs in itertools.combinations([entry for entry in entries if not entry.is_baseline], 2):
        stages = [entry.cohort.conditions.checkpoint for entry in (ours, theirs)]
        if stages[0] != stages[1]:
            warn(f"{ours.model} at checkpoint {stages[0]} is compared with {theirs.model} at {stages[1]}.")
        units = [list(entry.by_run) for entry in (ours, theirs)]
        if units[0] == units[1] and len(units[0]) > 1:
            warn(
                f"{ours.model} and {theirs.model} are the same runs and no two samples, so only their scores are given."
            )
        elif first.cohort.has_opponents and first.group.name != COMMON_OPPONENTS:
            yield from (row | {"note": AGAINST_ITSELF, "advice": advice} for row in _pair(ours, theirs))
        else:
            difference, *others = _pair(ours, theirs)
            yield from [difference | evidence_of(difference, (len(units[0]), len(units[1]))), *others]


def difference_of(ours: Group, theirs: Group) -> Group:
    """One model's score minus another's."""
    remark = max(ours.remark or "", theirs.remark or "", key=len) or None
    return Group(ours.name, ours.contrast.minus(theirs.contrast), remark=remark, failed=ours.failed | theirs.failed)


def _pair(ours: Entry, theirs: Entry) -> Iterator[dict[str, Any]]:
    """The difference, and where it has a meaning the probability of improvement."""
    pair = row_of(ours.cohort, ours.column, difference_of(ours.group, theirs.group), with_run_values=False)
    pair |= {"baseline": theirs.model, "mix_by": ours.task[0].mix_by}
    yield pair | {"statistic": DIFFERENCE}
    # Cross-play lineups share runs, so they are no sample to rank.
    if ours.group.name in (SELF_PLAY, COMMON_OPPONENTS) and ours.column.direction is not NEITHER:
        sign = ours.column.direction.sign
        chance = aggregates.probability_of_improvement(sign * ours.run_scores, sign * theirs.run_scores)
        unmarked = {key: value for key, value in pair.items() if "failed" not in key}
        yield unmarked | vars(chance) | {"statistic": IMPROVEMENT, "unit": "probability"}
