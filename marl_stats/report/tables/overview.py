"""The rows of a summary as a report shows them: one metric in each table, and all models side by side."""

from collections.abc import Sequence

import pandas as pd

from marl_stats.analysis.cohorts import WORLD
from marl_stats.analysis.groups import CROSS_MODEL, CROSS_MODEL_MIXED, GAP
from marl_stats.interchange.text import records
from marl_stats.naming import FINAL
from marl_stats.report import wording
from marl_stats.report.charts import dots_of
from marl_stats.report.tables.table import Table
from marl_stats.report.wording import Row

# A tournament has a meeting for each pair of models, and its matrix shows those better.
_MOST_MEETINGS_DRAWN = 12


def overview_tables(summary: pd.DataFrame, *, shows_zero: bool = False) -> list[Table]:
    """A table for each world, metric and side."""
    rows = wording.without_members(records(summary))
    return [_table(part, shows_zero) for part in wording.split_by(rows, [*WORLD, "metric", "agent"])]


def subject_of(row: Row) -> str:
    """A row's model, with whatever else sets it apart in its world."""
    words = [row["model"] if row["checkpoint"] == FINAL else f"{row['model']}@{row['checkpoint']}"]
    if row["focal_run"]:
        words.append(row["focal_run"])
    return ", ".join(words)


def _table(rows: Sequence[Row], shows_zero: bool) -> Table:
    first, decimals = rows[0], wording.decimals_for(rows)
    is_mixed_both_ways = len({row["mix_by"] for row in rows if row["group"] == GAP}) > 1

    def group(row: Row) -> str:
        return f"{row['group']}, by {row['mix_by']}" if is_mixed_both_ways else row["group"]

    def name(row: Row) -> str:
        return subject_of(row) if row["group"] in (row["model"], CROSS_MODEL) else f"{subject_of(row)}: {group(row)}"

    body = [
        [subject_of(row), group(row), *wording.estimate_cells(row, decimals), str(row["runs"]), f"{row['episodes']:,}"]
        for row in rows
    ]
    notes = wording.doubt_notes(rows)
    for row in rows:
        subject = f"The {row['group']} {wording.metric_label(row)} of {subject_of(row)}"
        notes += wording.failure_notes(subject, row, decimals)
        if row["note"] and row["interval_over"]:
            notes.append(f"{subject} {row['note']}.")
    drawn = [row for row in rows if row["group"] != GAP]
    own = [row for row in drawn if row["group"] not in (CROSS_MODEL, CROSS_MODEL_MIXED)]
    if own and len(drawn) - len(own) > _MOST_MEETINGS_DRAWN:
        drawn = own
        notes.append("The figure leaves out the meetings of models, which the table has.")
    title = f"{first['scenario']}: {wording.metric_label(first)}"
    return Table(
        title,
        wording.conditions_of({**first, "checkpoint": FINAL, "mix_by": None}),
        ["model", "group", *wording.ESTIMATE_HEADER, "runs", "episodes"],
        body,
        notes,
        grouped_by=1,
        source=rows,
        brief=_brief(rows, title, decimals),
        charts=[
            dots_of(drawn, wording.axis_of(first), name, lambda row: row["group"], decimals, shows_zero=shows_zero)
        ],
    )


def _brief(rows: Sequence[Row], title: str, decimals: int) -> Table:
    """A line for each model, with its estimates side by side. Meetings are left out."""
    shown = [row for row in rows if row["group"] not in (CROSS_MODEL, CROSS_MODEL_MIXED)]
    groups, body = list(dict.fromkeys(row["group"] for row in shown)), []
    for own in wording.split_by(shown, ["model", "checkpoint", "focal_run", "mix_by"]):
        cells = {row["group"]: wording.number(row["estimate"], decimals) for row in own}
        name = wording.marked(subject_of(own[0]), max(own, key=lambda row: bool(row["doubts"])))
        body.append([name, *(cells.get(group, "") for group in groups)])
    return Table(title, "", ["model", *groups], body, ["The figure and the whole table have the intervals."])
