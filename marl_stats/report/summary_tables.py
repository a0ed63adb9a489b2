"""The rows of a summary, as tables for people."""

import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.groups import CROSS_PLAY, GAP
from marl_stats.errors import counted
from marl_stats.report import wording
from marl_stats.report.records import records
from marl_stats.report.table import Table, with_notes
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
    for part in wording.split_by(rows, ["metric", "agent"]):
        decimals = wording.decimals_for(part)
        for index, row in enumerate(part):
            name = [wording.metric_label(row), row["unit"]] if index == 0 else ["", ""]
            who = row["lineup"] if by_lineup else row["group"]
            estimate = wording.number(row["estimate"], decimals)
            cells.append([*name, who, estimate, wording.interval(row, decimals), wording.interval_kind(row)])
            if row["note"] and row["interval_over"]:
                notes.append(f"The {row['group']} in {wording.metric_label(row)} {row['note']}.")
            # An interval over a few runs hides one that failed, so their own values stand beside it.
            if row["run_values"] and row["group"] not in (CROSS_PLAY, GAP):
                notes.append(run_values_note(f"{wording.metric_label(row)}, {row['group']}", row, decimals))
    if not by_lineup:
        sizes = {row["group"]: row for row in rows if row["group"] != GAP}
        counts = "; ".join(
            f"{group} {counted(row['episodes'], 'episode')}" + f" of {counted(row['runs'], 'run')}" * bool(row["runs"])
            for group, row in sizes.items()
        )
        gap = " The gap is self-play minus cross-play." if any(row["group"] == GAP for row in rows) else ""
        notes.append(f"From: {counts}.{gap}")
    title = wording.title_of(first) + (f", {first['focal_run']} and its partners" if first["focal_run"] else "")
    header = ["metric", "unit", "lineup" if by_lineup else "group", "estimate", "95% interval", "over"]
    return Table(title, wording.conditions_of(first), header, cells, notes)


def run_values_note(subject: str, row: Row, decimals: int) -> str:
    values = ", ".join(f"{run} {wording.number(value, decimals)}" for run, value in row["run_values"].items())
    return f"{subject}: {values}."
