"""`marl_stats.compare`: one model against another."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from marl_stats import defaults
from marl_stats.analysis import aggregates
from marl_stats.analysis.cohorts import Cohort, Conditions
from marl_stats.analysis.contrasts import Contrast
from marl_stats.analysis.episodes import Column
from marl_stats.analysis.evidence import Evidence
from marl_stats.analysis.groups import CROSS_PLAY, SELF_PLAY, Group, groups_of
from marl_stats.analysis.inputs import Stores
from marl_stats.analysis.intervals import Estimate
from marl_stats.analysis.metrics import metric_named
from marl_stats.analysis.metrics.metric import Metric
from marl_stats.analysis.summary import COLUMNS, frame_of, row_of
from marl_stats.arguments import Runs
from marl_stats.errors import MarlStatsError, NotComparable, Unavailable, warn
from marl_stats.naming import listed
from marl_stats.store.schema import DREAM_PREFIX

SCORE, DIFFERENCE, IMPROVEMENT = "score", "difference", "probability of improvement"
IQM, OPTIMALITY_GAP, PROFILE, LEARNING = "interquartile mean", "optimality gap", "profile", "learning curve"

_OWN_COLUMNS = ("statistic", "baseline", "threshold", "normalisation")
_THRESHOLDS = [step / 20 for step in range(21)]
_WHY_NOT_COMPARABLE = {
    "rules": "Rule sets move agents differently and pay different rewards for the same play",
    "steps": "Sums grow with an episode's length",
    "env_args": "These are different tasks",
    "action_mode": "How actions are chosen changes scores",
}


def compare(
    *stores: Stores,
    metric: str = "return",
    bounds: Mapping[str, tuple[float, float]] | None = None,
    seed: int = 0,
    scenario: str | None = None,
    model: str | Iterable[str] | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> pd.DataFrame:
    """Compare models over their training runs. The `statistic` column says what a row is.

    In each scenario: every model's "score", and for each pair the "difference" (`model` minus `baseline`) and the
    "probability of improvement". Across scenarios (`scenario` is None): the "interquartile mean", the "optimality
    gap" and the "profile". For those, scores run from 0 for a scenario's worst run to 1 for its best, unless
    `bounds` gives a scenario the values for 0 and 1; `seed` seeds their bootstrap. Incremental checkpoints give
    "learning curve" rows.
    """
    evidence = Evidence.of(
        stores, scenario=scenario, model=model, exclude_run=exclude_run, radius=radius, progress=progress
    )
    return comparison_of(evidence, metric, bounds or {}, seed)


@dataclass(frozen=True)
class _Entry:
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
    def run_scores(self) -> np.ndarray:
        return np.array([sample.series.mean for sample in self.group.contrast.added])

    def row(self, statistic: str) -> dict[str, Any]:
        return row_of(self.cohort, self.column, self.group) | {"statistic": statistic, "mix_by": self.task[0].mix_by}


def comparison_of(
    evidence: Evidence, name: str, bounds: Mapping[str, tuple[float, float]], seed: int = 0
) -> pd.DataFrame:
    metric = metric_named(name)
    evidence = evidence.of_single_models()
    evidence = evidence.only(map(_dream_as_a_model, evidence.cohorts))
    curves = learning_rows(evidence, metric.name) if evidence.cohorts else []
    latest = evidence.latest()
    _refuse_unlike(latest.cohorts)
    tasks: dict[tuple, list[_Entry]] = {}
    for entry in _entries(latest, metric.name) if latest.cohorts else ():
        entries = tasks.setdefault(entry.task, [])
        # Own teams can be in a store mixed by seat and in one mixed by side.
        twin = next((place for place, other in enumerate(entries) if other.model == entry.model), None)
        if twin is None:
            entries.append(entry)
        elif entry.group.contrast.episodes > entries[twin].group.contrast.episodes:
            entries[twin] = entry
    contests = [entries for entries in tasks.values() if len(entries) > 1]
    if not contests and not curves:
        there = (
            listed(dict.fromkeys(f"{c.conditions.scenario} {c.conditions.model}" for c in evidence.cohorts)) or "none"
        )
        raise Unavailable(
            f"compare needs two models' own teams in one scenario, and found: {there}. "
            "Collect another model, or --incremental all for learning curves."
        )
    rows = [row for entries in contests for row in _contest(entries, metric)]
    return frame_of([*rows, *_across_scenarios(contests, metric, bounds, seed), *curves], (*_OWN_COLUMNS, *COLUMNS))


def _dream_as_a_model(cohort: Cohort) -> Cohort:
    """A model's score in its own dream is there to be set beside its real one."""
    conditions = cohort.conditions
    if not conditions.rules.startswith(DREAM_PREFIX):
        return cohort
    words = ", ".join(["dream", *(f"{key}={value}" for key, value in json.loads(conditions.env_args).items())])
    awake = replace(
        conditions,
        model=f"{conditions.model} ({words})",
        rules=conditions.rules.removeprefix(DREAM_PREFIX),
        env_args="{}",
    )
    return replace(cohort, conditions=awake)


def learning_rows(evidence: Evidence, metric: str) -> list[dict[str, Any]]:
    """Each stage's score, for the models that have more than one stage."""
    courses: dict[Conditions, list[Cohort]] = {}
    for cohort in evidence.cohorts:
        courses.setdefault(replace(cohort.conditions, checkpoint=""), []).append(cohort)
    staged = evidence.only(cohort for cohorts in courses.values() if len(cohorts) > 1 for cohort in cohorts)
    entries = list(_entries(staged, metric)) if staged.cohorts else []
    points = Counter((entry.task, entry.model) for entry in entries)
    return [entry.row(LEARNING) for entry in entries if points[entry.task, entry.model] > 1]


def _entries(evidence: Evidence, metric: str) -> Iterator[_Entry]:
    scores = evidence.scores(metric)
    for cohort in evidence.cohorts:
        for column in scores.columns(cohort):
            groups = list(groups_of(cohort, scores.series(cohort, column)))
            # A focal run's own team stands for the model only where there is no other.
            own = [group for group in groups if group.name == SELF_PLAY][:1]
            cross = [group for group in groups if group.name == CROSS_PLAY and not group.focal_run]
            yield from (_Entry(cohort, column, group) for group in [*own, *cross])


def _refuse_unlike(cohorts: Sequence[Cohort]) -> None:
    """Two models of a scenario must have been played alike at least once."""
    played: dict[tuple[str, str], list[Conditions]] = {}
    for cohort in cohorts:
        played.setdefault((cohort.conditions.scenario, cohort.conditions.model), []).append(cohort.conditions)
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
                "would not be the models'. Collect both alike, or choose others with --model."
            )


def _direction(metric: Metric) -> int:
    return -1 if metric.better.startswith("lower") else 1


def _contest(entries: list[_Entry], metric: Metric) -> Iterator[dict[str, Any]]:
    yield from (entry.row(SCORE) for entry in entries)
    for ours, theirs in itertools.combinations(entries, 2):
        stages = [entry.cohort.conditions.checkpoint for entry in (ours, theirs)]
        if stages[0] != stages[1]:
            warn(f"{ours.model} at checkpoint {stages[0]} is compared with {theirs.model} at {stages[1]}.")
        first, second = ours.group.contrast, theirs.group.contrast
        if first.units == second.units and len(first.units) > 1:
            continue  # The same runs awake and dreaming are no two samples.
        difference = Contrast(first.added, second.added, mixes_runs=first.mixes_runs)
        pair = row_of(ours.cohort, ours.column, Group(ours.group.name, difference))
        pair |= {"baseline": theirs.model, "run_values": None, "mix_by": ours.task[0].mix_by}
        yield pair | {"statistic": DIFFERENCE}
        # Cross-play lineups share runs, so they are no sample to rank.
        if ours.group.name == SELF_PLAY and metric.better != "neither":
            sign = _direction(metric)
            chance = aggregates.probability_of_improvement(sign * ours.run_scores, sign * theirs.run_scores)
            yield pair | vars(chance) | {"statistic": IMPROVEMENT, "unit": "probability"}


def _across_scenarios(
    contests: list[list[_Entry]], metric: Metric, bounds: Mapping[str, tuple[float, float]], seed: int
) -> Iterator[dict[str, Any]]:
    # Where sides are opposed, a model's score against itself does not say how good it is.
    tasks: dict[Conditions, list[_Entry]] = {}
    for entries in contests:
        conditions, column, group = entries[0].task
        if group == SELF_PLAY and column.agent is None and len(set(entries[0].cohort.sides)) == 1:
            tasks.setdefault(replace(conditions, mix_by=""), entries)
    scenarios = [conditions.scenario for conditions in tasks]
    if absent := set(bounds) - set(scenarios):
        raise MarlStatsError(f"--bounds names {min(absent)}, which is not among the compared: {listed(scenarios)}.")
    models = [entry.model for entry in next(iter(tasks.values()), [])]
    models = [
        model for model in models if all(model in [entry.model for entry in entries] for entries in tasks.values())
    ]
    if len(set(scenarios)) < 2 or metric.better == "neither":
        return
    if len(models) < 2 or len(set(scenarios)) < len(scenarios):
        warn("Nothing is aggregated across scenarios: that needs two models in all of them, and one setting of each.")
        return

    scores: dict[str, list[np.ndarray]] = {model: [] for model in models}
    scales = []
    for conditions, entries in tasks.items():
        runs = {entry.model: entry.run_scores for entry in entries if entry.model in models}
        pooled = np.concatenate(list(runs.values()))
        zero, one = bounds.get(conditions.scenario, (pooled.min(), pooled.max())[:: _direction(metric)])
        if not math.isfinite(one - zero) or (one - zero) * _direction(metric) <= 0:
            if conditions.scenario in bounds:
                raise MarlStatsError(f"--bounds {conditions.scenario} takes the worse value, then the better one.")
            warn(f"Nothing is aggregated: all runs score alike in {conditions.scenario}. Give it --bounds.")
            return
        for model in models:
            scores[model].append((runs[model] - zero) / (one - zero))
        source = "given" if conditions.scenario in bounds else "worst and best run"
        scales.append(f"{conditions.scenario} {zero:.4g} to {one:.4g} ({source})")

    def row(statistic: str, estimate: Estimate, unit: str, *names: str, **more: Any) -> dict[str, Any]:
        entries = [entry for entries in tasks.values() for entry in entries if entry.model in names]
        return vars(estimate) | {
            "statistic": statistic,
            "model": names[0],
            "group": SELF_PLAY,
            "metric": metric.name,
            "unit": unit,
            "runs": sum(len(entry.run_scores) for entry in entries),
            "episodes": sum(entry.group.contrast.episodes for entry in entries),
            "normalisation": "; ".join(scales),
            **more,
        }

    for model, own in scores.items():
        for statistic, function in ((IQM, aggregates.interquartile_mean), (OPTIMALITY_GAP, aggregates.optimality_gap)):
            yield row(statistic, aggregates.bootstrap(function, own, seed), "normalised score", model)
        for threshold in _THRESHOLDS:
            share = aggregates.bootstrap(aggregates.share_above(threshold), own, seed)
            yield row(PROFILE, share, "share of runs", model, threshold=threshold)
    for first, second in itertools.combinations(models, 2):
        chance = aggregates.bootstrap(aggregates.mean_improvement, [*scores[first], *scores[second]], seed)
        yield row(IMPROVEMENT, chance, "probability", first, second, baseline=second)
