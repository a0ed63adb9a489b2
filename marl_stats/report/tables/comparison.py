"""The rows of `compare`, as tables for people."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

import pandas as pd
from toolz import reduceby

from marl_stats.analysis.cohorts import WORLD
from marl_stats.analysis.comparison import AGAINST_ITSELF
from marl_stats.analysis.entries import DIFFERENCE, IMPROVEMENT, IQM, LEARNING, OPTIMALITY_GAP, PROFILE, SCORE
from marl_stats.analysis.groups import COMMON_OPPONENTS, SELF_PLAY
from marl_stats.analysis.learning import telling_curves
from marl_stats.analysis.verdicts import AHEAD, BEHIND, HIGHER, LOWER, UNDECIDED, families
from marl_stats.interchange.text import records
from marl_stats.naming import FINAL
from marl_stats.report import wording
from marl_stats.report.charts import Chart, Curve, Curves, Mark, Matrix, dots_of, mark_of
from marl_stats.report.tables.summary import run_values_note
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row
from marl_stats.stats import aggregates

_TASK = (*WORLD, "mix_by", "metric", "agent", "side")
_SHOWN_THRESHOLDS = (0.25, 0.5, 0.75)
_MOST_DIFFERENCES_AS_DOTS = 12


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
    rows = [row for part in wording.split_by(rows, [key]) for row in part]
    body = [[row[key], *_cells(row, decimals), *([_verdict(row)] if has_verdicts else [])] for row in rows]
    header = [key, "quantity", *wording.ESTIMATE_HEADER, *(["verdict"] if has_verdicts else [])]
    title = f"{first['scenario']}: {wording.metric_label(first)}"
    if is_common and len({row["side"] for row in rows}) > 1:
        title = f"{first['scenario']}: {first['metric']}"
    title += f" against {COMMON_OPPONENTS}" if is_common else ""
    notes = [*wording.doubt_notes(rows), *dict.fromkeys(_notes(rows, key, decimals))]
    charts = list(_charts(rows, key, decimals))
    table = Table(title, wording.conditions_of(first), header, body, notes, 1, rows, charts)
    return replace(table, brief=_brief(table, key, decimals)) if has_verdicts else table


def _brief(table: Table, key: str, decimals: int) -> Table:
    """Each model's score, with the number of its differences that are decided."""
    decided: Counter[tuple[str, str, bool]] = Counter()
    for row in table.source:
        if row["verdict"] not in (None, UNDECIDED):
            is_first = row["verdict"] in (AHEAD, HIGHER)
            decided.update([(row[key], row["model"], is_first), (row[key], row["baseline"], not is_first)])
    body = [
        [row[key], *_cells(row, decimals), *(str(decided[row[key], row["model"], leads]) for leads in (True, False))]
        for row in table.source
        if row["statistic"] == SCORE
    ]
    has_no_better = any(row["verdict"] in (HIGHER, LOWER) for row in table.source)
    counts = ("above", "below") if has_no_better else ("ahead of", "behind")
    note = "The last two columns count the other models from which a model clearly differs."
    return Table(table.title, table.subtitle, [key, "model", *wording.ESTIMATE_HEADER, *counts], body, [note], 1)


def _charts(rows: Sequence[Row], key: str, decimals: int) -> Iterator[Chart]:
    """The differences: as dots, or for many models as matrices. Scores are drawn where no summary has them."""
    parts = wording.split_by(rows, [key])
    axis = wording.axis_of({**rows[0], "agent": None, "side": None})

    def name(row: Row) -> str:
        return f"{_quantity(row)} ({row[key]})" if len(parts) > 1 else _quantity(row)

    if rows[0]["group"] == COMMON_OPPONENTS:
        for own in parts:
            scores = [row for row in own if row["statistic"] == SCORE]
            yield dots_of(scores, wording.axis_of(own[0]), _quantity, itemgetter(key), decimals)
    differences = [row for row in rows if row["statistic"] == DIFFERENCE]
    if 0 < len(differences) <= _MOST_DIFFERENCES_AS_DOTS:
        yield dots_of(differences, f"difference in {axis}", name, itemgetter(key), decimals, shows_zero=True)
    elif differences:
        yield from (_differences(own, name, decimals) for own in wording.split_by(differences, [key]))


def _differences(rows: Sequence[Row], name: Callable[[Row], str], decimals: int) -> Matrix:
    marks = {}
    for row in rows:
        for one in (row, wording.mirrored(row)):
            subject = f"{name(one)}: {_verdict(row)}" if row["verdict"] else name(one)
            marks[one["model"], one["baseline"]] = mark_of(one, subject, decimals)
    leads = reduceby(lambda pair: pair[0], lambda total, pair: total + (marks[pair].value or 0), marks, 0)
    models = sorted(leads, key=leads.get, reverse=True)
    cells = [[marks.get((ours, theirs), Mark(None)) for theirs in models] for ours in models]
    quantity = f"{wording.metric_label(rows[0])}, {rows[0]['group']}"
    return Matrix("this model", "minus this model", quantity, models, models, cells, is_centred=True)


def _notes(rows: Sequence[Row], key: str, decimals: int) -> Iterator[str]:
    for row in rows:
        subject = f"{_quantity(row)} ({row[key]})"
        if row["run_values"] and row["runs"] and row["group"] in (SELF_PLAY, COMMON_OPPONENTS):
            yield run_values_note(f"score for {subject if key == 'side' else row['model']}", row, decimals)
        yield from wording.failure_notes(subject, row, decimals)
    for row in rows:
        if row["group"] == COMMON_OPPONENTS and row["statistic"] == SCORE and row["runs"] and row["interval_over"]:
            yield f"The {row['side']} side is scored {row['note']}."
        if row["verdict"] == UNDECIDED:
            yield f"{_quantity(row)} ({row[key]}) is undecided. {row['advice']}"
    if (count := sum(bool(row["verdict"]) for row in rows)) > 1:
        yield f"The verdicts allow for the {count} comparisons in this table, by Holm's method. The intervals do not."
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
    curves = [
        Curve(
            own[0]["model"],
            [row["threshold"] for row in own],
            [mark_of(row, _quantity(row), 2) for row in own],
        )
        for own in wording.split_by([row for row in rows if row["statistic"] == PROFILE], ["model"])
    ]
    overall = [row for row in rows if row["statistic"] in (IQM, OPTIMALITY_GAP)]
    charts: list[Chart] = [
        Curves("normalised score", "share of runs above", curves),
        dots_of(overall, "normalised score", _quantity, itemgetter("statistic"), 2),
    ]
    return Table(title, "self-play", header, [_cells(row, 2) for row in shown], notes, source=rows, charts=charts)


def _curves(rows: Sequence[Row]) -> Table:
    first, decimals = rows[0], wording.decimals_for(rows)
    body = []
    for curve in wording.split_by(rows, ["model", "group"]):
        for row in curve:
            name = [row["model"], row["group"]]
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
    conditions = wording.conditions_of({**first, "checkpoint": FINAL})
    return Table(title, conditions, header, body, list(dict.fromkeys(notes)), 2, rows, _learning_charts(rows, decimals))


def _learning_charts(rows: Sequence[Row], decimals: int) -> list[Chart]:
    stages = [int(row["checkpoint"]) for row in rows if row["checkpoint"].isdecimal()]
    if not stages:
        return []
    end, curves = place_of_final(stages), []
    for own in wording.split_by(rows, ["model", "group"]):
        name = f"{own[0]['model']} {own[0]['group']}"
        marks = {row["checkpoint"]: mark_of(row, f"{name} at {row['checkpoint']}", decimals) for row in own}
        points = {float(stage): mark for stage, mark in marks.items() if stage.isdecimal()}
        if FINAL in marks:
            points |= {(max(stages) + end) / 2: Mark(None), end: marks[FINAL]}
        curves.append(Curve(name, list(points), list(points.values())))
    ticks = ticks_of_stages(stages, with_final=any(row["checkpoint"] == FINAL for row in rows))
    return [Curves("stage of training", wording.axis_of(rows[0]), curves, ticks)]


def place_of_final(stages: Sequence[int]) -> float:
    """A final checkpoint does not say how long it was trained, so it stands apart from the curve."""
    return max(stages) + 0.18 * (max(stages) or 1)


def ticks_of_stages(stages: Sequence[int], *, with_final: bool) -> dict[float, str]:
    """Round numbers for an axis of stages.

    >>> ticks_of_stages([500, 16000], with_final=True)
    {0: '0', 5000: '5k', 10000: '10k', 15000: '15k', 18880.0: 'final'}
    """
    last = max(stages)
    step = next(
        factor * 10**power for power in itertools.count() for factor in (1, 2, 5) if 4 * factor * 10**power >= last
    )
    scale, suffix = next(pair for pair in ((10**6, "M"), (10**3, "k"), (1, "")) if step >= pair[0])
    ticks: dict[float, str] = {tick: f"{tick // scale}{suffix if tick else ''}" for tick in range(0, last + 1, step)}
    return ticks | {place_of_final(stages): FINAL} if with_final else ticks
