"""The result of `communication`, as tables for people."""

from collections.abc import Sequence

import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.communication import Communication
from marl_stats.analysis.signalling import CONSISTENCY, COORDINATION, GOAL_INFORMATION
from marl_stats.interchange.text import records
from marl_stats.report import wording
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row

_HEADINGS = {
    "entropy": "entropy",
    "switching_rate": "switching",
    GOAL_INFORMATION: "goal",
    CONSISTENCY: "own move",
    COORDINATION: "next move",
}
_PARTS = ("signalling", "frequencies", "codes", "agreement", "listening")


def as_one_frame(result: Communication) -> pd.DataFrame:
    """All parts in one frame, whose `table` column says which a row is from."""
    rows = [{"table": part} | row for part in _PARTS for row in records(getattr(result, part))]
    rows += [{"table": "findings", "finding": sentence} for sentence in result.findings]
    columns = dict.fromkeys(key for row in rows for key in row)
    return pd.DataFrame({key: pd.Series([row.get(key) for row in rows], dtype=object) for key in columns})


def communication_tables(result: Communication, *, by_lineup: bool = False) -> list[Table]:
    """Tables of each speaker's signalling, symbols and agreement, then those of the listening tests."""
    key = "lineup" if by_lineup else "run"
    tables: list[Table] = []
    for rows in wording.split_by(records(result.signalling), [*CONDITIONS, "speaker"]):

        def alike(frame: pd.DataFrame, first: Row = rows[0]) -> list[Row]:
            return [row for row in records(frame) if all(row[name] == first[name] for name in (*CONDITIONS, "speaker"))]

        tables += [_signalling(rows, key), _symbols(alike(result.frequencies), alike(result.codes), key)]
        if pairs := alike(result.agreement):
            tables.append(_agreement(pairs))
    if len(result.listening):
        return [*tables, *summary_tables(result.listening)]
    note = (
        "Counts cannot show whether messages are listened to. In the built-in scenarios, "
        "`collect --listening` tests that."
    )
    return with_notes(tables, [note])


def _title(row: Row, what: str) -> tuple[str, str]:
    return f"{wording.title_of(row)}, {what} {row['speaker']}", wording.conditions_of(row)


def _signalling(rows: Sequence[Row], key: str) -> Table:
    def cell(row: Row | None) -> str:
        if row is None:
            return ""
        return f"{row['value']:.3f}" + ("" if row["chance"] is None else f" ({row['chance']:.3f})")

    listeners = list(dict.fromkeys(row["listener"] for row in rows if row["listener"]))
    columns = list(dict.fromkeys((row["measure"], row["listener"]) for row in rows))
    header = [
        f"{listener} next" if len(listeners) > 1 and listener else _HEADINGS[measure] for measure, listener in columns
    ]
    body, borrowed = [], []
    for own in wording.split_by(rows, [key]):
        cells = {(row["measure"], row["listener"]): row for row in own}
        body.append([own[0][key], *(cell(cells.get(column)) for column in columns)])
        if key == "run" and own[0]["lineup"].partition("@")[0] != own[0]["run"]:
            borrowed.append(own[0]["lineup"])
    notes = [
        "In bits, but for the share of steps with a switch of symbol. After those two: the information between the "
        "symbol and the goal, the speaker's own move, or a listener's next action. In brackets: the chance level, "
        "from shuffling whole episodes."
    ]
    if borrowed:
        notes.append(f"Runs without their own team here were measured in: {', '.join(borrowed)}.")
    return Table(*_title(rows[0], "signalling by"), [key, *header], body, [*wording.doubt_notes(rows), *notes])


def _symbols(frequencies: Sequence[Row], codes: Sequence[Row], key: str) -> Table:
    def name(row: Row) -> str:
        return str(row["symbol"]) if row["symbol"] >= 0 else "none"

    def commonest(rows: Sequence[Row], most: int) -> str:
        used = sorted((row for row in rows if row["share"] >= 0.005), key=lambda row: -row["share"])
        if len(used) == 1:
            return name(used[0])
        shown = ", ".join(f"{name(row)} ({row['share']:.0%})" for row in used[:most])
        return f"{shown}, ..." if len(used) > most else shown

    goals = sorted({row["goal"] for row in codes})
    body = []
    for own in wording.split_by(frequencies, [key]):
        who = own[0][key]
        by_goal = [commonest([row for row in codes if (row[key], row["goal"]) == (who, goal)], 2) for goal in goals]
        body.append([who, *by_goal, commonest(own, 4)])
    header = [key, *(f"goal {goal}" for goal in goals), "over all steps"]
    return Table(*_title(frequencies[0], "symbols sent by"), header, body, wording.doubt_notes(frequencies))


def _agreement(pairs: Sequence[Row]) -> Table:
    cells = {(row["run"], row["other_run"]): row["agreement"] for row in pairs}
    cells |= {(row["other_run"], row["run"]): row["relabelled_agreement"] for row in pairs}
    runs = list(dict.fromkeys(name for row in pairs for name in (row["run"], row["other_run"])))
    body = [[first, *(wording.number(cells.get((first, second)), 2) for second in runs)] for first in runs]
    note = "The share of goals with the same symbol: as sent above the diagonal, and after the best relabelling below."
    return Table(
        *_title(pairs[0], "agreement between runs'"), ["run", *runs], body, [*wording.doubt_notes(pairs), note]
    )
