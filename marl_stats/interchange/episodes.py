"""`marl_stats.export`: per-episode metrics for other tools."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from marl_stats import defaults
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.groups import SELF_PLAY, group_of
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.arguments import Runs, as_list, choice_option
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.interchange.files import replacing
from marl_stats.interchange.npy.writing import export_arrays
from marl_stats.interchange.text import to_csv
from marl_stats.measures.table import Column
from marl_stats.naming import PathLike, natural_key, user_path
from marl_stats.store.datasets import Stores, datasets_of, manifest_of
from marl_stats.store.opening import DEFAULT_FOLDER
from marl_stats.store.schema import FINAL

_FILES = {"csv": "episodes.csv", "parquet": "episodes.parquet", "marl-eval": "marl_eval.json"}
_ROWS_AT_ONCE = 100_000


def export(
    *stores: Stores,
    format: str | None = None,
    out: PathLike | None = None,
    metric: str | Iterable[str] = "all",
    scenario: str | None = None,
    model: str | Iterable[str] | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> Path:
    """Write a row for each episode as "csv" or "parquet", or self-play for "marl-eval", and return the path.

    "npy" writes the five arrays of the older evaluation scripts, in a folder for each lineup beside the store.
    Without `format`, the name of `out` decides; without either, it is CSV.
    """
    by_suffix = {Path(name).suffix: kind for kind, name in _FILES.items()}
    implied = "csv" if out is None else by_suffix.get(user_path(out).suffix.lower())
    if not (format or implied):
        raise MarlStatsError(f"The name {out} does not say which format to write. Give --format.")
    kind = choice_option("format", format or implied, defaults.EXPORT_FORMATS)
    if kind == "npy":
        if scenario or model or exclude_run:
            raise MarlStatsError("The .npy format holds whole stores. Drop --scenario, --model and --exclude-run.")
        return export_arrays(datasets_of(*stores), None if out is None else user_path(out))
    target = DEFAULT_FOLDER / _FILES[kind] if out is None else user_path(out)
    study = Study.of(stores, scenario=scenario, model=model, exclude_run=exclude_run, radius=radius, progress=progress)
    scores = study.scores(*as_list(metric))
    nested = json.dumps(_for_marl_eval(study, scores)) if kind == "marl-eval" else ""
    with replacing(target) as draft:
        if kind == "marl-eval":
            draft.write_text(nested, encoding="utf-8")
        elif kind == "csv":
            with draft.open("w", encoding="utf-8", newline="") as file:
                for index, frame in enumerate(_episode_frames(study, scores)):
                    file.write(to_csv(frame, header=index == 0))
        else:
            tables = (
                pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in _episode_frames(study, scores)
            )
            first = next(tables)
            with pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(table)
    return target


def _name(column: Column) -> str:
    return f"{column.metric}.{column.agent}" if column.agent else column.metric


def _episode_frames(study: Study, scores: Scores) -> Iterator[pd.DataFrame]:
    """Frames with the same columns, each of a bounded size."""
    names = list(dict.fromkeys(_name(column) for cohort in study.cohorts for column in scores.columns(cohort)))
    agents = list(dict.fromkeys(agent for cohort in study.cohorts for agent in cohort.agents))
    written: set[int] = set()
    for cohort in study.cohorts:
        series = {_name(column): scores.series(cohort, column) for column in scores.columns(cohort)}
        for place, lineup in enumerate(cohort.lineups):
            # The cohorts mixed by seat and by side hold the same own teams.
            if id(lineup) in written:
                continue
            written.add(id(lineup))
            runs = {agent: seated.run for agent, seated in zip(cohort.agents, lineup.seating, strict=True)}
            labels = vars(cohort.conditions) | {"group": group_of(lineup.seating), "lineup": lineup.label}
            labels |= {f"run.{agent}": runs.get(agent, "") for agent in agents}
            own = {name: pd.Series(one.values, one.starts) for name, all_ in series.items() if (one := all_[place])}
            for part in [] if lineup.excluded else lineup.distinct_parts():
                for first in range(0, len(part.starts), _ROWS_AT_ONCE):
                    rows = slice(first, first + _ROWS_AT_ONCE)
                    index = {"seed": manifest_of(study.datasets[part.dataset]).seed, "episode": part.episodes[rows]}
                    values = {
                        name: own[name].reindex(part.starts[rows]).to_numpy() if name in own else np.float32("nan")
                        for name in names
                    }
                    yield pd.DataFrame(labels | index | values)


def _for_marl_eval(study: Study, scores: Scores) -> dict[str, Any]:
    """environment > task > algorithm > run > step_<k> or absolute_metrics > metric > episodes."""
    stages: dict[tuple[str, str, str, str], dict[str, Any]] = {}
    settings: dict[tuple[str, str], set[tuple]] = {}
    for cohort in study.cohorts:
        conditions = cohort.conditions
        for run, values in _own_teams(cohort, scores):
            # marl-eval refuses commas in an algorithm's name.
            stages.setdefault((conditions.rules, conditions.scenario, conditions.model.replace(",", ";"), run), {})[
                conditions.checkpoint
            ] = values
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
        # It needs at least one step, even where there is only a final checkpoint.
        steps = [{"step_count": count} | by_stage[str(count)] for count in counts] or [{"step_count": 0} | last]
        runs = nested.setdefault(rules, {}).setdefault(scenario, {}).setdefault(model, {})
        # It looks up every algorithm's runs by the first one's names, so they are numbered alike.
        runs[f"run_{len(runs) + 1}"] = {f"step_{k}": step for k, step in enumerate(steps, 1)} | {
            "absolute_metrics": last
        }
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
    return nested


def _own_teams(cohort: Cohort, scores: Scores) -> Iterator[tuple[str, dict[str, list[float]]]]:
    series = {_name(column): scores.series(cohort, column) for column in scores.columns(cohort)}
    for place, lineup in enumerate(cohort.lineups):
        if group_of(lineup.seating) == SELF_PLAY and not lineup.excluded:
            yield (
                lineup.seating[0].run,
                {name: one.values.tolist() for name, all_ in series.items() if (one := all_[place])},
            )
