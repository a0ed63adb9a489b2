"""Self-play scores in the JSON that marl-eval reads."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from toolz import groupby

from marl_stats.analysis.cohorts import Cohort, Conditions
from marl_stats.analysis.groups import SELF_PLAY, group_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.errors import MarlStatsError, counted, note, warn
from marl_stats.measures.metric import SELECTIONS, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import FINAL, STOCK_SCENARIOS, as_unicode, listed, natural_key, plain_scenario

# The classic scenarios' own arguments. Any other setting is an edit, which makes another task.
_CLASSIC_SETTINGS = (
    *("N", "num_landmarks", "num_good", "num_adversaries", "num_obstacles", "num_food", "num_forests", "local_ratio"),
    *("max_cycles", "continuous_actions", "benchmark_data", "render_mode", "dynamic_rescaling"),
)


@dataclass(frozen=True)
class _Evaluation:
    """The episodes of a run's own team at one stage."""

    conditions: Conditions
    run: str
    values: Mapping[str, list[float]]  # By column.
    # The team's returns. There are none without rewards, or where sides are opposed.
    returns: np.ndarray | None


def write_marl_eval(study: Study, scores: Scores, file: Path, metrics: Sequence[MetricLike] = ()) -> None:
    """Write environment > task > algorithm > run > step_<k> or absolute_metrics > metric > episodes.

    `metrics` holds the names that were asked for.
    """
    if any(cohort.conditions.intervention or cohort.conditions.start for cohort in study.cohorts):
        raise MarlStatsError(
            "marl-eval cannot say that episodes were disturbed or had pinned starts. Give it only ordinary stores, or "
            "export these as CSV."
        )
    returns = _team_returns(study)
    evaluations = [one for cohort in study.cohorts for one in _own_teams(cohort, scores, returns)]
    if not evaluations:
        raise MarlStatsError("marl-eval takes runs' own teams, and these stores have none. Export them as CSV.")
    _refuse_two_settings(evaluations)

    nested: dict[str, Any] = {}
    evaluations.sort(key=lambda one: natural_key(one.run))
    for rules, own in groupby(lambda one: one.conditions.rules, evaluations).items():
        columns = _shared_columns(rules, own, metrics)
        by_run = groupby(lambda one: (_task_of(one.conditions), one.conditions.model, one.run), own)
        for (name, model, _), stages in by_run.items():
            # marl-eval refuses commas in an algorithm's name.
            environment, task, algorithm = map(as_unicode, (rules, name, model.replace(",", ";")))
            runs = nested.setdefault(environment, {}).setdefault(task, {}).setdefault(algorithm, {})
            # marl-eval looks up every algorithm's runs by the first one's names, so they are numbered alike.
            runs[f"run_{len(runs) + 1}"] = _run(stages, columns)
    _warn_of_unlike_tasks(nested)
    others = {id(one) for cohort in study.cohorts for one in cohort.included if group_of(one.seating) != SELF_PLAY}
    if others:
        note(f"marl-eval takes only runs' own teams, which leaves out {counted(len(others), 'lineup')}.")
    note(
        "For marl-eval, the rule set is the environment, runs are numbered in the order of their names, "
        "and step_count is in episodes."
    )
    file.write_text(json.dumps(nested), encoding="utf-8")


def _task_of(conditions: Conditions) -> str:
    """The file has no place for settings, so an edited stock scenario carries its edits in its name."""
    if plain_scenario(conditions.scenario) not in STOCK_SCENARIOS:
        return conditions.scenario
    settings = json.loads(conditions.env_args)
    edits = [f"{key}={settings[key]}" for key in sorted(settings) if key not in _CLASSIC_SETTINGS]
    return "_".join([conditions.scenario, *edits])


def _team_returns(study: Study) -> dict[int, np.ndarray]:
    """Each lineup's returns, by the lineup's id, even where the return is not among the exported metrics."""
    rewarded = study.having("reward")
    # With one stage there is nothing to choose from.
    if len({cohort.conditions.checkpoint for cohort in rewarded.cohorts}) < 2:
        return {}
    scores = rewarded.scores("return")
    return {
        id(lineup): series.values
        for cohort in study.cohorts
        for column in scores.columns(cohort)
        if column.label == "return"
        for lineup, series in zip(cohort.lineups, scores.series(cohort, column), strict=True)
        if series
    }


def _own_teams(cohort: Cohort, scores: Scores, returns: Mapping[int, np.ndarray]) -> Iterator[_Evaluation]:
    series = {column.label: scores.series(cohort, column) for column in scores.columns(cohort)}
    for place, lineup in enumerate(cohort.lineups):
        if group_of(lineup.seating) == SELF_PLAY and not lineup.excluded:
            values = {name: one.values.tolist() for name, all_ in series.items() if (one := all_[place])}
            yield _Evaluation(cohort.conditions, lineup.seating[0].run, values, returns.get(id(lineup)))


def _refuse_two_settings(evaluations: Sequence[_Evaluation]) -> None:
    tasks = groupby(lambda one: (one.rules, _task_of(one)), [one.conditions for one in evaluations])
    for (_, task), played in tasks.items():
        if len({(one.steps, one.action_mode, one.env_args) for one in played}) > 1:
            raise MarlStatsError(
                f"{task} was played in two settings, which marl-eval would pool. Export their stores apart."
            )


def _shared_columns(rules: str, evaluations: Sequence[_Evaluation], metrics: Sequence[MetricLike]) -> list[str]:
    """marl-eval looks for its first run's metrics in every task, run and step of an environment."""
    columns = dict.fromkeys(name for one in evaluations for name in one.values)
    shared = [name for name in columns if all(name in one.values for one in evaluations)]
    reason = f"marl-eval needs the same metrics in every scenario and run of {rules}"
    way_out = "Export them apart, with `scenario` or `model`."
    if not shared:
        raise MarlStatsError(f"{reason}, and these stores share none. {way_out}")
    if dropped := [name for name in columns if name not in shared]:
        kept = {name.partition(".")[0] for name in shared}
        lost = {name.partition(".")[0] for name in dropped} - kept
        say = (
            note
            if lost.isdisjoint(name if name in SELECTIONS else metric_named(name).name for name in metrics)
            else warn
        )
        say(f"{reason}, which leaves out {listed(dropped)}. {way_out}")
    return shared


def _run(evaluations: Sequence[_Evaluation], columns: Sequence[str]) -> dict[str, Any]:
    """A run's steps, and as its absolute metrics those of its best checkpoint."""
    by_stage = {one.conditions.checkpoint: one for one in evaluations}
    counts = sorted(int(stage) for stage in by_stage if stage != FINAL)
    latest_first = [by_stage[stage] for stage in (FINAL, *map(str, reversed(counts))) if stage in by_stage]
    best = _best(latest_first, columns)

    def values(evaluation: _Evaluation) -> dict[str, Any]:
        return {name: evaluation.values[name] for name in columns}

    # marl-eval needs at least one step, even where there is only a final checkpoint.
    steps = {count: values(by_stage[str(count)]) for count in counts} or {0: best}
    numbered = {f"step_{k}": {"step_count": count} | steps[count] for k, count in enumerate(steps, 1)}
    return numbered | {"absolute_metrics": best}


def _best(latest_first: Sequence[_Evaluation], columns: Sequence[str]) -> dict[str, list[float]]:
    """The even episodes of the checkpoint that is best on the odd ones, and the other way round."""
    last = latest_first[0]
    returns = [one.returns for one in latest_first if one.returns is not None and len(one.returns) > 1]
    if len(returns) < len(latest_first):
        if len(latest_first) > 1:
            scenario = last.conditions.scenario
            note(f"{scenario} has no team's return to choose by, so absolute_metrics is the last stage's.")
        return {name: last.values[name] for name in columns}
    halves = [latest_first[int(np.argmax([own[1 - half :: 2].mean() for own in returns]))] for half in (0, 1)]

    def interleaved(name: str) -> list[float]:
        pairs = itertools.zip_longest(halves[0].values[name][0::2], halves[1].values[name][1::2])
        return [value for pair in pairs for value in pair if value is not None]

    return {name: interleaved(name) for name in columns}


def _warn_of_unlike_tasks(nested: Mapping[str, Any]) -> None:
    for rules, tasks in nested.items():
        every_model = dict.fromkeys(model for models in tasks.values() for model in models)
        if absent := [f"{model} in {task}" for task in tasks for model in every_model if model not in tasks[task]]:
            warn(
                f"marl-eval expects every model in every scenario of {rules}, and these stores lack {listed(absent)}. "
                "Choose what they share with `model` or `scenario`."
            )
    shapes = {
        (len(runs), *(tuple(step.get("step_count") for step in run.values()) for run in runs.values()))
        for tasks in nested.values()
        for models in tasks.values()
        for runs in models.values()
    }
    if len(shapes) > 1:
        warn("marl-eval expects the same number of runs and the same checkpoints everywhere, and these stores differ.")
