"""Self-play scores in the JSON that marl-eval reads."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.groups import SELF_PLAY, group_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import natural_key
from marl_stats.store.schema import FINAL


def write_marl_eval(study: Study, scores: Scores, file: Path) -> None:
    """Write environment > task > algorithm > run > step_<k> or absolute_metrics > metric > episodes."""
    stages: dict[tuple[str, str, str, str], dict[str, Any]] = {}
    settings: dict[tuple[str, str], set[tuple]] = {}
    for cohort in study.cohorts:
        conditions = cohort.conditions
        for run, values in _own_teams(cohort, scores):
            # marl-eval refuses commas in an algorithm's name.
            algorithm = conditions.model.replace(",", ";")
            by_stage = stages.setdefault((conditions.rules, conditions.scenario, algorithm, run), {})
            by_stage[conditions.checkpoint] = values
            played = settings.setdefault((conditions.rules, conditions.scenario), set())
            played.add((conditions.steps, conditions.action_mode, conditions.env_args))
            if len(played) > 1:
                raise MarlStatsError(
                    f"{conditions.scenario} was played in two settings, which marl-eval would pool. "
                    "Export their stores apart."
                )
    if not stages:
        raise MarlStatsError("marl-eval takes runs' own teams, and these stores have none. Export them as CSV.")

    nested: dict[str, Any] = {}
    for (rules, scenario, model, _), by_stage in sorted(stages.items(), key=lambda item: natural_key(item[0][-1])):
        counts = sorted(int(stage) for stage in by_stage if stage != FINAL)
        last = by_stage.get(FINAL) or by_stage[str(counts[-1])]
        # marl-eval needs at least one step, even where there is only a final checkpoint.
        steps = [{"step_count": count} | by_stage[str(count)] for count in counts] or [{"step_count": 0} | last]
        runs = nested.setdefault(rules, {}).setdefault(scenario, {}).setdefault(model, {})
        # marl-eval looks up every algorithm's runs by the first one's names, so they are numbered alike.
        numbered_steps = {f"step_{k}": step for k, step in enumerate(steps, 1)}
        runs[f"run_{len(runs) + 1}"] = numbered_steps | {"absolute_metrics": last}
    shapes = {
        (len(runs), *(tuple(step.get("step_count") for step in run.values()) for run in runs.values()))
        for tasks in nested.values()
        for models in tasks.values()
        for runs in models.values()
    }
    if len(shapes) > 1:
        warn("marl-eval expects the same number of runs and the same checkpoints everywhere, and these stores differ.")
    note(
        "For marl-eval, the rule set is the environment, runs are numbered in the order of their names, "
        "and step_count is in episodes."
    )
    file.write_text(json.dumps(nested), encoding="utf-8")


def _own_teams(cohort: Cohort, scores: Scores) -> Iterator[tuple[str, dict[str, list[float]]]]:
    series = {column.label: scores.series(cohort, column) for column in scores.columns(cohort)}
    for place, lineup in enumerate(cohort.lineups):
        if group_of(lineup.seating) == SELF_PLAY and not lineup.excluded:
            values = {name: one.values.tolist() for name, all_ in series.items() if (one := all_[place])}
            yield lineup.seating[0].run, values
