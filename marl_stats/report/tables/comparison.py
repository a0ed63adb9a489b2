"""The rows of `compare`, as tables for people."""

from collections.abc import Iterator, Sequence

import pandas as pd

from marl_stats.analysis.cohorts import WORLD
from marl_stats.analysis.comparison import AGAINST_ITSELF
from marl_stats.analysis.entries import DIFFERENCE, IMPROVEMENT, LEARNING, PROFILE, SCORE
from marl_stats.analysis.groups import COMMON_OPPONENTS, SELF_PLAY
from marl_stats.analysis.learning import telling_curves
from marl_stats.analysis.verdicts import AHEAD, BEHIND, UNDECIDED, families
from marl_stats.interchange.text import records
from marl_stats.report import wording
from marl_stats.report.tables.summary import run_values_note
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row
from marl_stats.stats import aggregates

_TASK = (*WORLD, "mix_by", "metric", "agent", "side")
_SHOWN_THRESHOLDS = (0.25, 0.5, 0.75)


def comparison_tables(frame: pd.DataFrame, *, each_agent: bool = False) -> list[Table]:
    """A table for each task, then the scores across scenarios, then the learning curves."""
    rows = records(frame) if each_agent else wording.without_members(records(frame))
    single = [row for row in rows if row["scenario"] and row["statistic"] != LEARNING]
    # Where sides have opponents in common, the tables that say who is better come first.
    parts = sorted(families(single), key=lambda part: part[0]["group"] != COMMON_OPPONENTS)
    tables = [_contest(shown) for part in parts if (shown := _telling(part, single))]
    if overall := [row for row in rows if not row["scenario"]]:
        tables.append(_across_scenarios(overall))
    curves = telling_curves([row for row in rows if row["statistic"] == LEARNING])
    tables += [_curves(part) for part in wording.split_by(curves, _TASK)]
    return with_notes(tables, wording.interval_notes(rows))


def _telling(rows: Sequence[Row], everything: Sequence[Row]) -> list[Row]:
    """A side's play against itself gives no probability, and is left out where common opponents have settled it."""
    world = [row for row in everything if all(row[key] == rows[0][key] for key in WORLD)]
    is_settled = any(row["group"] == COMMON_OPPONENTS for row in world) and not any(row["advice"] for row in rows)
    if is_settled and rows[0]["group"] != COMMON_OPPONENTS:
        return []
    return [row for row in rows if row["note"] != AGAINST_ITSELF or row["statistic"] != IMPROVEMENT]


def _verdict(row: Row) -> str:
    if row["verdict"] in (AHEAD, BEHIND):
        return f"{row['model' if row['verdict'] == AHEAD else 'baseline']} ahead"
    return row["verdict"] or ""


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
    is_common = first["group"] == COMMON_OPPONENTS
    key, has_verdicts = "side" if is_common else "group", any(row["verdict"] for row in rows)
    body = [
        [row[key] if index == 0 else "", *_cells(row, decimals), *([_verdict(row)] if has_verdicts else [])]
        for part in wording.split_by(rows, [key])
        for index, row in enumerate(part)
    ]
    header = [key, "quantity", *wording.ESTIMATE_HEADER, *(["verdict"] if has_verdicts else [])]
    title = f"{first['scenario']}: {wording.metric_label(first)}"
    if is_common and len({row["side"] for row in rows}) > 1:
        title = f"{first['scenario']}: {first['metric']}"
    title += f" against {COMMON_OPPONENTS}" if is_common else ""
    notes = [*wording.doubt_notes(rows), *dict.fromkeys(_notes(rows, key, decimals))]
    return Table(title, wording.conditions_of(first), header, body, notes)


def _notes(rows: Sequence[Row], key: str, decimals: int) -> Iterator[str]:
    for row in rows:
        subject = f"{_quantity(row)} ({row[key]})"
        if row["run_values"] and row["runs"] and row["group"] in (SELF_PLAY, COMMON_OPPONENTS):
            yield run_values_note(subject if key == "side" else row["model"], row, decimals)
        yield from wording.failure_notes(subject, row, decimals)
    for row in rows:
        if row["group"] == COMMON_OPPONENTS and row["statistic"] == SCORE and row["runs"] and row["interval_over"]:
            yield f"The {row['side']} side is scored {row['note']}."
        if row["verdict"] == UNDECIDED:
            yield f"{_quantity(row)} ({row[key]}) is undecided. {row['advice']}"
    if (count := sum(bool(row["verdict"]) for row in rows)) > 1:
        yield f"The verdicts allow for the {count} comparisons in this table (Holm), and the intervals do not."
    if rows[0]["group"] != COMMON_OPPONENTS and rows[0]["side"] not in (None, "team"):
        yield "Each model plays against itself here, so these scores do not say which is better."
    yield from (row["advice"] for row in rows if row["advice"] and not row["verdict"])


def _across_scenarios(rows: Sequence[Row]) -> Table:
    shown = [row for row in rows if row["statistic"] != PROFILE or row["threshold"] in _SHOWN_THRESHOLDS]
    notes = [
        *wording.doubt_notes(shown),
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
    notes = wording.doubt_notes(rows)
    for row in rows:
        if row["group"] == COMMON_OPPONENTS and row["interval_over"]:
            notes.append(f"Every checkpoint is scored {row['note']}.")
        if row["best"]:
            notes.append(
                f"{row['model']} with each run at its best checkpoint ({row['best']}) scores "
                f"{wording.further_estimate(row, 'of_best', decimals)}, on other starts than those that chose it."
            )
        notes += filter(None, [row["advice"]])
    return Table(
        title, wording.conditions_of({**first, "checkpoint": "final"}), header, body, list(dict.fromkeys(notes))
    )
