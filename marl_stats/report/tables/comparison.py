"""The rows of `compare`, as tables for people."""

from collections.abc import Sequence

import pandas as pd

from marl_stats.analysis.entries import DIFFERENCE, IMPROVEMENT, LEARNING, PROFILE, SCORE
from marl_stats.analysis.groups import SELF_PLAY
from marl_stats.interchange.text import records
from marl_stats.report import wording
from marl_stats.report.tables.summary import run_values_note
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row
from marl_stats.stats import aggregates

_TASK = ("scenario", "rules", "steps", "action_mode", "env_args", "mix_by", "metric", "agent")
_SHOWN_THRESHOLDS = (0.25, 0.5, 0.75)


def comparison_tables(frame: pd.DataFrame, *, each_agent: bool = False) -> list[Table]:
    """A table for each task, then the scores across scenarios, then the learning curves."""
    rows = records(frame) if each_agent else wording.without_members(records(frame))
    single = [row for row in rows if row["scenario"] and row["statistic"] != LEARNING]
    tables = [_contest(part) for part in wording.split_by(single, _TASK)]
    if overall := [row for row in rows if not row["scenario"]]:
        tables.append(_across_scenarios(overall))
    tables += [_curves(part) for part in wording.split_by([row for row in rows if row["statistic"] == LEARNING], _TASK)]
    return with_notes(tables, wording.interval_notes(rows))


def _quantity(row: Row) -> str:
    if row["statistic"] == DIFFERENCE:
        return f"{row['model']} minus {row['baseline']}"
    if row["statistic"] == IMPROVEMENT:
        return f"P({row['model']} beats {row['baseline']})"
    if row["statistic"] == PROFILE:
        return f"{row['model']}, share of runs above {row['threshold']}"
    return row["model"] if row["statistic"] == SCORE else f"{row['model']}, {row['statistic']}"


def _cells(row: Row, decimals: int) -> list[str]:
    decimals = 2 if row["statistic"] in (IMPROVEMENT, PROFILE) else decimals
    return [_quantity(row), *wording.estimate_cells(row, decimals)]


def _contest(rows: Sequence[Row]) -> Table:
    first = rows[0]
    decimals = wording.decimals_for(row for row in rows if row["statistic"] != IMPROVEMENT)
    body = [
        [row["group"] if index == 0 else "", *_cells(row, decimals)]
        for part in wording.split_by(rows, ["group"])
        for index, row in enumerate(part)
    ]
    notes = [
        run_values_note(row["model"], row, decimals) for row in rows if row["run_values"] and row["group"] == SELF_PLAY
    ]
    if first["side"] not in (None, "team"):
        notes.append("Each model plays against itself here. To have the models meet, collect with --seat.")
    title = f"{first['scenario']}: {wording.metric_label(first)}"
    return Table(title, wording.conditions_of(first), ["group", "quantity", *wording.ESTIMATE_HEADER], body, notes)


def _across_scenarios(rows: Sequence[Row]) -> Table:
    shown = [row for row in rows if row["statistic"] != PROFILE or row["threshold"] in _SHOWN_THRESHOLDS]
    notes = [
        f"Scores run from 0 to 1 over: {rows[0]['normalisation']}.",
        f"In simulations with 5 and 10 runs, these bootstrap intervals covered {aggregates.BOOTSTRAP_COVERAGE}.",
    ]
    title, header = f"Across scenarios: {rows[0]['metric']}", ["quantity", *wording.ESTIMATE_HEADER]
    return Table(title, "self-play", header, [_cells(row, 2) for row in shown], notes)


def _curves(rows: Sequence[Row]) -> Table:
    first, decimals = rows[0], wording.decimals_for(rows)
    body = []
    for curve in wording.split_by(rows, ["model", "group"]):
        for index, row in enumerate(curve):
            name = [row["model"], row["group"]] if index == 0 else ["", ""]
            body.append([*name, row["checkpoint"], *wording.estimate_cells(row, decimals), str(row["runs"])])
    header = ["model", "group", "checkpoint", *wording.ESTIMATE_HEADER, "runs"]
    title = f"{first['scenario']}: {wording.metric_label(first)} during training"
    return Table(title, wording.conditions_of({**first, "checkpoint": "final"}), header, body)
