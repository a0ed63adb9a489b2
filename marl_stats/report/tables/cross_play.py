"""The rows of `crossplay`, as tables for people."""

from collections.abc import Sequence

import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.cross_play import DISTINCT_RUNS, MATRIX, SEAT_EFFECT
from marl_stats.interchange.text import records
from marl_stats.naming import natural_key
from marl_stats.report import wording
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row
from marl_stats.stats.seat_effects import OVER_LINEUPS


def grid_of(rows: Sequence[Row], down: str, across: str) -> tuple[list[str], list[str], list[list[Row | None]]]:
    """Arrange rows as a matrix by two keys: the names down, the names across, and the cells, None where unplayed."""
    cells = {(row[down], row[across]): row for row in rows}
    firsts, seconds = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    firsts.sort(key=natural_key)
    if across != "seat":
        seconds.sort(key=natural_key)
    return firsts, seconds, [[cells.get((first, second)) for second in seconds] for first in firsts]


def cross_play_tables(frame: pd.DataFrame, *, each_agent: bool = False) -> list[Table]:
    """A table for each metric and each view of cross-play: the matrix, scores by distinct runs, and seat effects."""
    rows = records(frame) if each_agent else wording.without_members(records(frame))
    views = {MATRIX: _matrix, DISTINCT_RUNS: _by_distinct_runs, SEAT_EFFECT: _seat_effects}
    parts = wording.split_by(rows, [*CONDITIONS, "metric", "agent", "view", "focal_run"])
    tables = [views[part[0]["view"]](part) for part in parts]
    return with_notes(tables, wording.interval_notes([row for row in rows if row["view"] == DISTINCT_RUNS]))


def _grid_table(rows: Sequence[Row], down: str, across: str, corner: str, what: str, note: str) -> Table:
    firsts, seconds, cells = grid_of(rows, down, across)
    decimals = wording.decimals_for({"estimate": row["estimate"]} for row in rows)
    body = [
        [name, *(wording.number(cell["estimate"], decimals) if cell else "" for cell in line)]
        for name, line in zip(firsts, cells, strict=True)
    ]
    notes = [*wording.doubt_notes(rows), note]
    if bounded := [row for row in rows if row["low"] is not None]:
        reach = max(max(row["high"] - row["estimate"], row["estimate"] - row["low"]) for row in bounded)
        over_lineups = any(row["interval_method"] == OVER_LINEUPS for row in rows)
        over = "episodes and the choice of lineups" if over_lineups else "episodes"
        notes.append(f"95% intervals over {over} reach at most {reach:.2g} from a cell; JSON and CSV have each.")
    if any("" in line for line in body):
        notes.append("An empty cell was not played, or cannot be told from these lineups.")
    title = f"{wording.title_of(rows[0])}, {what}"
    return Table(title, wording.conditions_of(rows[0]), [corner, *seconds], body, notes)


def _matrix(rows: Sequence[Row]) -> Table:
    first = rows[0]
    note = f"Rows: the run that plays {first['row_seat']}. Columns: the run that plays {first['column_seat']}."
    return _grid_table(rows, "row_run", "column_run", first["row_seat"], wording.metric_label(first), note)


def _seat_effects(rows: Sequence[Row]) -> Table:
    note = "What a run adds in a seat, against the mean run there, at the same number of distinct runs."
    return _grid_table(rows, "run", "seat", "run", f"each run's effect on {wording.metric_label(rows[0])}", note)


def _by_distinct_runs(rows: Sequence[Row]) -> Table:
    first, decimals = rows[0], wording.decimals_for(rows)
    body = [
        [str(int(row["distinct_runs"])), *wording.estimate_cells(row, decimals), f"{row['episodes']:,}"] for row in rows
    ]
    focal = f", with {first['focal_run']} in every lineup" if first["focal_run"] else ""
    title = f"{wording.title_of(first)}, {wording.metric_label(first)} by distinct runs{focal}"
    header = ["distinct runs", *wording.ESTIMATE_HEADER, "episodes"]
    return Table(title, wording.conditions_of(first), header, body, wording.doubt_notes(rows))
