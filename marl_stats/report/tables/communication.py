"""The result of `communication`, as tables for people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from toolz import groupby

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.communication import Communication
from marl_stats.analysis.signalling import CONSISTENCY, COORDINATION, GOAL_INFORMATION
from marl_stats.interchange.text import records
from marl_stats.naming import natural_key
from marl_stats.report import wording
from marl_stats.report.charts import Mark, Matrix
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row
from marl_stats.stats.ordering import clustered_order

_HEADINGS = {
    "entropy": "entropy",
    "switching_rate": "switching",
    GOAL_INFORMATION: "goal",
    CONSISTENCY: "own move",
    COORDINATION: "next move",
}
_PARTS = ("signalling", "frequencies", "codes", "agreement", "listening")
UNTESTED = (
    "Counts cannot show whether messages are listened to. In the built-in scenarios, `collect --listening` tests that."
)


def as_one_frame(result: Communication) -> pd.DataFrame:
    """All parts in one frame, whose `table` column says which a row is from."""
    rows = [{"table": part} | row for part in _PARTS for row in records(getattr(result, part))]
    rows += [{"table": "findings", "finding": sentence} for sentence in result.findings]
    columns = dict.fromkeys(key for row in rows for key in row)
    return pd.DataFrame({key: pd.Series([row.get(key) for row in rows], dtype=object) for key in columns})


def communication_tables(result: Communication, *, by_lineup: bool = False) -> list[Table]:
    """The tables of each speaker, and then those of the listening tests."""
    tables = speaker_tables(result, by_lineup=by_lineup)
    if len(result.listening):
        return [*tables, *summary_tables(result.listening)]
    return with_notes(tables, [UNTESTED])


def speaker_tables(result: Communication, *, by_lineup: bool = False) -> list[Table]:
    """Tables of each speaker's signalling, symbols and agreement."""
    key = "lineup" if by_lineup else "run"
    tables: list[Table] = []
    signalling, frequencies, codes, agreement = (
        groupby(lambda row: repr([row[name] for name in (*CONDITIONS, "speaker")]), records(frame))
        for frame in (result.signalling, result.frequencies, result.codes, result.agreement)
    )
    for speaker, rows in signalling.items():
        tables += [_signalling(rows, key), _symbols(frequencies[speaker], codes.get(speaker, []), key)]
        if speaker in agreement:
            tables.append(_agreement(agreement[speaker]))
    return tables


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
        if key == "run" and _runs_in(own[0]) != {own[0]["run"]}:
            borrowed.append(own[0]["lineup"])
    notes = [
        "Entropy is how varied the symbols are, in bits. Switching is the share of steps at which the symbol changes. "
        "Each other column is what the symbol says, in bits, about the goal, the speaker's own move or a listener's "
        "next one. The brackets hold what chance alone gives, found by shuffling whole episodes."
    ]
    if borrowed:
        notes.append(f"Runs without their own team here were measured in: {', '.join(borrowed)}.")
    return Table(
        *_title(rows[0], "signalling by"), [key, *header], body, [*wording.doubt_notes(rows), *notes], source=rows
    )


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
    marks = {}
    for row in codes or frequencies:
        column = f"goal {row['goal']}, symbol {name(row)}" if codes else f"symbol {name(row)}"
        marks[row[key], column] = Mark(row["share"], text=f"{row[key]}, {column}\n{row['share']:.1%} of steps")
    speakers, columns = [line[0] for line in body], sorted({column for _, column in marks}, key=natural_key)
    cells = [[marks.get((who, column), Mark(None)) for column in columns] for who in speakers]
    chart = Matrix(key, "", "share of steps", speakers, columns, cells)
    title, notes = _title(frequencies[0], "symbols sent by"), wording.doubt_notes(frequencies)
    return Table(*title, header, body, notes, source=frequencies, charts=[chart])


def _agreement(pairs: Sequence[Row]) -> Table:
    both_ways = {(row["run"], row["other_run"]): row for row in pairs}
    both_ways |= {(row["other_run"], row["run"]): row for row in pairs}
    runs = list(dict.fromkeys(name for row in pairs for name in (row["run"], row["other_run"])))
    as_sent = np.array([[both_ways.get((one, other), {}).get("agreement") for other in runs] for one in runs], float)
    runs = [runs[place] for place in clustered_order(1 - as_sent)]

    def mark(down: int, across: int) -> Mark:
        if (row := both_ways.get((runs[down], runs[across]))) is None:
            return Mark(None)
        key, words = ("agreement", "as sent") if across > down else ("relabelled_agreement", "after relabelling")
        return Mark(row[key], text=f"{runs[down]} and {runs[across]}\n{row[key]:.2f} {words}")

    marks = [[mark(down, across) for across in range(len(runs))] for down in range(len(runs))]
    body = [[run, *(wording.number(one.value, 2) for one in line)] for run, line in zip(runs, marks, strict=True)]
    note = (
        "A cell is the share of goals for which two runs send the same symbol. Above the diagonal, symbols count as "
        "sent. Below it, one run's symbols are first relabelled to suit the other's best."
    )
    title, notes = _title(pairs[0], "agreement between runs'"), [*wording.doubt_notes(pairs), note]
    chart = Matrix("run", "run", "share of goals", runs, runs, marks)
    return Table(*title, ["run", *runs], body, notes, source=pairs, charts=[chart])


def _runs_in(row: Row) -> set[str]:
    """The names of the runs in a row's lineup, without their model and stage."""
    return {seat.partition("@")[0] for seat in row["lineup"].replace(f"{row['model']}/", "").split("+")}
