"""The rows of `rank`, as tables for people."""

from collections.abc import Iterator, Sequence

import pandas as pd

from marl_stats.analysis.cohorts import WORLD
from marl_stats.analysis.groups import COMMON_OPPONENTS
from marl_stats.analysis.ranking import MEAN, NASH, OUTCOMES, WORST_CASE
from marl_stats.interchange.text import records
from marl_stats.naming import FINAL
from marl_stats.report import wording
from marl_stats.report.charts import dots_of
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row

_SIDE = (*WORLD, "side")
_MEANINGS = {
    WORST_CASE: "The worst case is the score with the {} that suits a run least, chosen on other starts.",
    NASH: "Nash is the score against the hardest mixture of {}s, which copies of a weak one do not change.",
}


def ranking_tables(frame: pd.DataFrame) -> list[Table]:
    """A table for each side: its models, and then its runs and baselines."""
    rows = records(frame)
    tables = [_table(part) for part in wording.split_by(rows, _SIDE)]
    notes = [
        "Those that cannot be told apart share a rank. The brackets hold the ranks that the evidence leaves open.",
        *wording.interval_notes([row for row in rows if row["statistic"] == MEAN]),
    ]
    return with_notes(tables, notes)


def name_of(row: Row) -> str:
    """What a row ranks: a model, a run or a baseline."""
    if row["is_baseline"]:
        return f"{row['model']} (baseline)"
    name = f"{row['model']}/{row['run']}" if row["run"] else row["model"]
    return name if row["checkpoint"] == FINAL else f"{name}@{row['checkpoint']}"


def _rank(row: Row) -> str:
    if row["rank"] is None:
        return ""
    rank, low, high = (int(row[key]) for key in ("rank", "rank_low", "rank_high"))
    return str(rank) if low == high else f"{rank} ({low}-{high})"


def _table(rows: Sequence[Row]) -> Table:
    means = [row for row in rows if row["statistic"] == MEAN]
    others = {(row["statistic"], name_of(row)): row for row in rows if row["statistic"] != MEAN}
    statistics, decimals = list(dict.fromkeys(statistic for statistic, _ in others)), wording.decimals_for(means)
    outcomes = OUTCOMES if means[0]["wins"] is not None else ()
    body = []
    for row in means:
        cells = [name_of(row), _rank(row), *wording.estimate_cells(row, decimals)]
        for other in (others.get((statistic, name_of(row))) for statistic in statistics):
            cells += [wording.number(other["estimate"], decimals), _rank(other)] if other else ["", ""]
        body.append([*cells, *(f"{row[key]:,.0f}" for key in outcomes)])
    first, beside = means[0], [word for statistic in statistics for word in (statistic, "rank")]
    header = ["model or run", "rank", MEAN, *wording.ESTIMATE_HEADER[1:], *beside, *outcomes]
    has_opponents = any(row["group"] == COMMON_OPPONENTS for row in rows)
    who = f"the {first['side']} side" if has_opponents else "partners of strangers"
    notes = [*wording.doubt_notes(rows), *dict.fromkeys(_notes(means, decimals))]
    for statistic in statistics:
        note = _MEANINGS[statistic].format("opponent" if has_opponents else "partner")
        notes.append(f"{note} The JSON and CSV of `marl-stats rank` have its intervals.")
    conditions = wording.conditions_of({**first, "checkpoint": FINAL})
    chart = dots_of(means, wording.axis_of(first), name_of, _kind_of, decimals)
    title = f"{first['scenario']}: {who}, by {first['metric']}"
    return Table(title, conditions, header, body, notes, source=rows, charts=[chart])


def _kind_of(row: Row) -> str:
    if row["is_baseline"]:
        return "baseline"
    return "run" if row["run"] else "model"


def _notes(means: Sequence[Row], decimals: int) -> Iterator[str]:
    runs = [row for row in means if row["run"] and not row["is_baseline"] and row["interval_over"]]
    yield from (f"Runs are scored {row['note']}." for row in runs)
    if len({row["note"] for row in runs}) > 1 and runs[0]["group"] != COMMON_OPPONENTS:
        yield "Each model's runs play with their own, so a run is ranked only among those."
    for row in means:
        if cycle := row["cycle"]:
            yield f"No order tells the whole story: {' beats '.join([*cycle, cycle[0]])}."
        yield from wording.failure_notes(f"The mean of {name_of(row)}", row, decimals)
    # Where each model's runs play only with their own, there is no best of all.
    has_one_contest = len({row["model"] for row in runs}) > 1 and sum(bool(row["best"]) for row in runs) == 1
    for row in means:
        if row["best"] and (has_one_contest or not row["run"]):
            yield (
                f"Picking the best run of {'all' if row['run'] else row['model']} ({row['best']}) gives "
                f"{wording.further_estimate(row, 'of_best', decimals)}, on other starts than those that picked it."
            )
