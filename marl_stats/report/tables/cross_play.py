"""The rows of `crossplay`, as tables for people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.cross_play import DISTINCT_RUNS, MATRIX, SEAT_EFFECT
from marl_stats.analysis.groups import SELF_PLAY
from marl_stats.errors import counted
from marl_stats.interchange.text import records
from marl_stats.naming import RANDOM, natural_key
from marl_stats.report import wording
from marl_stats.report.charts import Matrix, dots_of, mark_of
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row
from marl_stats.stats.ordering import partner_order
from marl_stats.stats.seat_effects import OVER_LINEUPS

_EXTREMES = 4


@dataclass(frozen=True)
class Grid:
    """The rows of a matrix or of seat effects, arranged by their names. A cell is None where it was not played."""

    down: Sequence[str]
    across: Sequence[str]
    cells: Sequence[Sequence[Row | None]]
    is_clustered: bool = False

    @property
    def values(self) -> np.ndarray:
        return np.array([[cell and cell["estimate"] for cell in line] for line in self.cells], float)


def grid_of(rows: Sequence[Row]) -> Grid:
    """Where the same runs cooperate from both seats, those that do well together stand together."""
    is_matrix = rows[0]["view"] == MATRIX
    cells = dict(zip(_pairs(rows) if is_matrix else map(itemgetter("run", "seat"), rows), rows, strict=True))

    def arranged(down: Sequence[str], across: Sequence[str]) -> Grid:
        return Grid(down, across, [[cells.get((first, second)) for second in across] for first in down])

    firsts, seconds = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    grid = arranged(sorted(firsts, key=natural_key), sorted(seconds, key=natural_key) if is_matrix else seconds)
    if grid.down != grid.across or rows[0]["side"] not in (None, "team"):
        return grid
    names = [grid.down[place] for place in partner_order(grid.values)]
    return replace(arranged(names, names), is_clustered=names != grid.down)


def _pairs(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """The names of each cell's two runs. They have their models where a seat has runs of several."""
    has_several = any(len({row[key] for row in rows}) > 1 for key in ("row_model", "column_model"))

    def name(model: str, run: str) -> str:
        return f"{model}/{run}" if has_several and model != RANDOM else run

    return [(name(row["row_model"], row["row_run"]), name(row["column_model"], row["column_run"])) for row in rows]


def cross_play_tables(frame: pd.DataFrame, *, each_agent: bool = False) -> list[Table]:
    """A table for each metric and each view of cross-play: the matrix, scores by distinct runs, and seat effects."""
    rows = records(frame) if each_agent else wording.without_members(records(frame))
    views = {MATRIX: _matrix, DISTINCT_RUNS: _by_distinct_runs, SEAT_EFFECT: _seat_effects}
    parts = wording.split_by(rows, [*CONDITIONS, "metric", "agent", "view", "focal_run"])
    tables = [views[part[0]["view"]](part) for part in parts]
    return with_notes(tables, wording.interval_notes([row for row in rows if row["view"] == DISTINCT_RUNS]))


def _grid_table(rows: Sequence[Row], down: str, across: str, what: str, note: str) -> Table:
    grid = grid_of(rows)
    decimals = wording.decimals_for({"estimate": row["estimate"]} for row in rows)
    body, marks = [], []
    for first, line in zip(grid.down, grid.cells, strict=True):
        body.append([first, *(wording.number(cell["estimate"], decimals) if cell else "" for cell in line)])
        cells = zip(grid.across, line, strict=True)
        marks.append([mark_of(cell, f"{down}: {first}\n{across}: {second}", decimals) for second, cell in cells])
    notes = [*wording.doubt_notes(rows), note]
    if grid.is_clustered:
        notes.append("Runs that do well together stand next to each other.")
    if bounded := [row for row in rows if row["low"] is not None]:
        reach = max(max(row["high"] - row["estimate"], row["estimate"] - row["low"]) for row in bounded)
        over_lineups = any(row["interval_method"] == OVER_LINEUPS for row in rows)
        over = "episodes and the choice of lineups" if over_lineups else "episodes"
        notes.append(f"No cell's 95% interval over {over} reaches further than {reach:.2g} from its value.")
    if any("" in line for line in body):
        notes.append("An empty cell was not played, or cannot be told from these lineups.")
    chart = Matrix(down, across, what, grid.down, grid.across, marks, is_centred=rows[0]["view"] == SEAT_EFFECT)
    trained = [row["estimate"] for row in rows if _is_of_trained_runs(row)]
    # Random play would take up all the colours.
    if len(trained) < len(rows) and len(set(trained)) > 1:
        chart = replace(chart, limits=(min(trained), max(trained)))
    title, header = f"{wording.title_of(rows[0])}, {what}", [down, *grid.across]
    return Table(title, wording.conditions_of(rows[0]), header, body, notes, source=rows, charts=[chart])


def _matrix(rows: Sequence[Row]) -> Table:
    down, across = rows[0]["row_seat"], rows[0]["column_seat"]
    note = f"Each row is the run that plays {down}, and each column the run that plays {across}."
    table = _grid_table(rows, down, across, wording.metric_label(rows[0]), note)
    return replace(table, brief=_extremes(table))


def _is_of_trained_runs(cell: Row) -> bool:
    return RANDOM not in (cell["row_model"], cell["column_model"])


def _extremes(matrix: Table) -> Table:
    """The highest and the lowest cells of lineups that mix runs."""
    rows, decimals = matrix.source, wording.decimals_for({"estimate": row["estimate"]} for row in matrix.source)
    cells = zip(_pairs(rows), rows, strict=True)
    mixed = [(*pair, row) for pair, row in cells if row["group"] != SELF_PLAY and _is_of_trained_runs(row)]
    mixed.sort(key=lambda cell: cell[-1]["estimate"], reverse=True)
    ends = {"highest": mixed[:_EXTREMES], "lowest": mixed[_EXTREMES:][-_EXTREMES:]}
    body = [[end, *pair, *wording.estimate_cells(row, decimals)] for end, own in ends.items() for *pair, row in own]
    header = ["among the", rows[0]["row_seat"], rows[0]["column_seat"], *wording.ESTIMATE_HEADER]
    note = f"These are the extremes of {len(mixed):,} mixed lineups. On new starts they would be a little less extreme."
    return Table(matrix.title, matrix.subtitle, header, body, [note], grouped_by=1)


def _seat_effects(rows: Sequence[Row]) -> Table:
    note = (
        "A cell is what a run adds in a seat, compared with the average run there. Lineups with as many distinct runs "
        "are compared."
    )
    return _grid_table(rows, "run", "seat", f"each run's effect on {wording.metric_label(rows[0])}", note)


def _by_distinct_runs(rows: Sequence[Row]) -> Table:
    first, decimals = rows[0], wording.decimals_for(rows)
    body = [
        [str(int(row["distinct_runs"])), *wording.estimate_cells(row, decimals), f"{row['episodes']:,}"] for row in rows
    ]
    focal = f", with {first['focal_run']} in every lineup" if first["focal_run"] else ""
    title = f"{wording.title_of(first)}, {wording.metric_label(first)} by distinct runs{focal}"
    header = ["distinct runs", *wording.ESTIMATE_HEADER, "episodes"]

    def name(row: Row) -> str:
        return counted(int(row["distinct_runs"]), "distinct run")

    chart = dots_of(rows, wording.axis_of(first), name, itemgetter("group"), decimals)
    return Table(
        title, wording.conditions_of(first), header, body, wording.doubt_notes(rows), source=rows, charts=[chart]
    )
