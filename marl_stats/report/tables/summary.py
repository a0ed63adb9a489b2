"""The rows of a summary, as tables for people."""

import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.groups import GAP, STRANGERS
from marl_stats.errors import counted
from marl_stats.interchange.text import records
from marl_stats.naming import joined
from marl_stats.report import wording
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row


def summary_tables(summary: pd.DataFrame, *, each_agent: bool = False) -> list[Table]:
    """A table for each model under each set of conditions, and for each focal run."""
    parts = wording.split_by(records(summary), [*CONDITIONS, "focal_run"])
    parts = [rows if each_agent else wording.without_members(rows) for rows in parts]
    return with_notes([_table(rows) for rows in parts], wording.interval_notes([row for rows in parts for row in rows]))


def _table(rows: list[Row]) -> Table:
    first = rows[0]
    by_lineup = first["lineup"] is not None
    cells, notes = [], []
    remarks: dict[tuple[str, str], list[str]] = {}
    for part in wording.split_by(rows, ["metric", "agent"]):
        decimals = wording.decimals_for(part)
        for row in part:
            name = [wording.metric_label(row), row["unit"]]
            who = row["lineup"] if by_lineup else row["group"]
            cells.append([*name, who, *wording.estimate_cells(row, decimals)])
            if row["note"] and row["interval_over"]:
                remarks.setdefault((row["group"], row["note"]), []).append(wording.metric_label(row))
            # An interval over a few runs hides one that failed, so their own values stand beside it.
            if row["run_values"] and row["group"] not in wording.WITHOUT_RUN_VALUES:
                notes.append(run_values_note(f"{row['group']} {wording.metric_label(row)}", row, decimals))
            notes += wording.failure_notes(f"The {row['group']} {wording.metric_label(row)}", row, decimals)
    notes += [f"The {group} in {', '.join(names)} {remark}." for (group, remark), names in remarks.items()]
    if not by_lineup:
        notes += _sources(rows)
    title = wording.title_of(first) + (f", {first['focal_run']} and its partners" if first["focal_run"] else "")
    header = ["metric", "unit", "lineup" if by_lineup else "group", *wording.ESTIMATE_HEADER]
    return Table(title, wording.conditions_of(first), header, cells, [*wording.doubt_notes(rows), *notes], grouped_by=2)


def _source(row: Row) -> str:
    episodes = counted(row["episodes"], "episode")
    runs = f" of {counted(row['runs'], 'run')}" if row["runs"] else ""
    return f"{episodes}{runs} for {row['group']}"


def _sources(rows: list[Row]) -> list[str]:
    """Notes on how many episodes and runs the first metric rests on, and on each metric where that differs."""
    metrics: dict[str, list[str]] = {}
    for part in wording.split_by(rows, ["metric", "agent"]):
        counts = joined(_source(row) for row in part if row["group"] != GAP)
        metrics.setdefault(counts, []).append(wording.metric_label(part[0]))
    usual, *others = metrics
    gap = " The gap is self-play minus cross-play." if any(row["group"] == GAP for row in rows) else ""
    if any(row["group"] == STRANGERS for row in rows):
        gap += " Strangers are the lineups with another run in every seat."
    return [
        f"The estimates rest on {usual}.{gap}",
        *(f"But those of {', '.join(metrics[counts])} rest on {counts}." for counts in others),
    ]


def run_values_note(subject: str, row: Row, decimals: int) -> str:
    """A note that lists each run's own value."""
    values = ", ".join(f"{run} {wording.number(value, decimals)}" for run, value in row["run_values"].items())
    return f"Each run's {subject}: {values}."
