"""Numbers and conditions in the words that all tables and figures share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from toolz import groupby

from marl_stats.analysis.groups import COMMON_OPPONENTS, CROSS_PLAY, GAP, STRANGERS
from marl_stats.naming import FINAL, joined, listed, natural_key
from marl_stats.store.manifest import WorldKind

Row = Mapping[str, Any]

DOUBT_MARK = "(!)"
ESTIMATE_HEADER = ("estimate", "95% interval", "over")

# A run's share in these is no score of its own.
WITHOUT_RUN_VALUES = (CROSS_PLAY, STRANGERS, GAP)

INTERVAL_MEANINGS = {
    "episodes": "An interval over episodes allows for new starts. It says nothing about other training runs.",
    "partners": "An interval over partners allows for the run in question getting a newly trained partner.",
    "runs": "An interval over runs allows for newly trained runs, and for new starts.",
}


def split_by(rows: Iterable[Row], keys: Sequence[str]) -> list[list[Row]]:
    """Group the rows that agree on the keys, in order of first appearance."""
    return list(groupby(lambda row: repr([row.get(key) for key in keys]), rows).values())


def without_members(rows: Sequence[Row]) -> list[Row]:
    """Leave out an agent's rows where its team's or side's mean stands for it."""

    def is_whole(row: Row) -> bool:
        return row["agent"] in (None, row["side"])

    covered = {(row["scenario"], row["metric"], row["side"]) for row in rows if is_whole(row)}
    return [row for row in rows if is_whole(row) or (row["scenario"], row["metric"], row["side"]) not in covered]


def title_of(row: Row) -> str:
    """A table's title: the scenario and the model."""
    return f"{row['scenario']}: {row['model']}"


def figure_title(row: Row) -> str:
    """A figure's title. It names an early checkpoint, since a figure has no line for its conditions."""
    title = title_of(row) if row["checkpoint"] == FINAL else f"{title_of(row)} at checkpoint {row['checkpoint']}"
    return ", ".join([title, *departures_of(row)])


def departures_of(row: Row) -> list[str]:
    """In words, how a row's episodes were disturbed or pinned."""
    words = [f"under {row['intervention']}={level_of(row)}"] if row.get("intervention") else []
    return [*words, f"starting with {row['start']}"] if row.get("start") else words


def level_of(row: Row) -> str:
    """A row's level, without a needless decimal point."""
    return f"{row['level']:.10g}" if isinstance(row["level"], float) else str(row["level"])


def conditions_of(row: Row) -> str:
    """The conditions under which a row's episodes were played, as one line."""
    if WorldKind.of(row["rules"]) is WorldKind.PARTICLE:
        words = [f"{row['rules']} rules", f"{row['steps']} steps"]
    else:
        words = [row["rules"], f"up to {row['steps']} steps"]
    words.append(f"{row['action_mode']} actions")
    words += [f"{key}={value}" for key, value in row["env_args"].items()]
    words += departures_of(row)
    if row.get("checkpoint", FINAL) != FINAL:
        words.append(f"checkpoint {row['checkpoint']}")
    if row.get("mix_by") == "side":
        words.append("sides kept together")
    return ", ".join(words)


def metric_label(row: Row) -> str:
    """A row's metric, with the agent or side that it is about."""
    whose = row.get("agent") or (row.get("side") if row.get("group") == COMMON_OPPONENTS else None)
    return f"{row['metric']} ({whose})" if whose else row["metric"]


def axis_of(row: Row) -> str:
    """The label of an axis that shows this row's metric."""
    name = metric_label(row)
    return name if row["unit"] in name or row["metric"] == "return" else f"{name}, {row['unit']}"


def decimals_for(rows: Iterable[Row]) -> int:
    """The decimals that show three digits of the largest number, or more if an interval needs them.

    >>> decimals_for([{"estimate": -23.61, "low": -28.5, "high": -18.7}])
    1
    """
    rows = list(rows)
    largest = max((abs(row[key]) for row in rows for key in ("estimate", "low", "high") if row.get(key)), default=1.0)
    narrowest = min((row["high"] - row["low"] for row in rows if row.get("low") is not None), default=math.inf)
    decimals = min(2 - math.floor(math.log10(largest)), 3)
    if 0 < narrowest < math.inf:
        decimals = max(decimals, math.ceil(-math.log10(narrowest / 2)))
    return max(min(decimals, 8), decimals_for_signs(rows))


def decimals_for_signs(rows: Iterable[Row]) -> int:
    """The fewest decimals with which no interval that excludes zero seems to touch it.

    >>> decimals_for_signs([{"low": 0.02, "high": 0.7}]), decimals_for_signs([{"low": -0.02, "high": 0.7}])
    (2, 1)
    """
    clearances = [max(row["low"], -row["high"]) for row in rows if row.get("low") is not None]
    return max([1, *(math.ceil(-math.log10(clearance)) for clearance in clearances if clearance > 0)])


def number(value: float | None, decimals: int) -> str:
    """A number with fixed decimals and no negative zero, or "" for None.

    >>> number(-0.0001, 2), number(None, 2)
    ('0.00', '')
    """
    return "" if value is None else f"{value:z.{decimals}f}"


def interval(row: Row, decimals: int) -> str:
    """A row's interval as "[low, high]", or "none"."""
    return "none" if row["low"] is None else f"[{number(row['low'], decimals)}, {number(row['high'], decimals)}]"


def estimate_cells(row: Row, decimals: int) -> list[str]:
    """The cells under `ESTIMATE_HEADER`. The last says what the interval is over, or why there is none."""
    over = row["interval_over"] or row["note"] or ""
    return [number(row["estimate"], decimals), interval(row, decimals), marked(over, row)]


def mirrored(difference: Row) -> Row:
    """The row of a difference between models, the other way round."""
    ends = (("estimate", "estimate"), ("low", "high"), ("high", "low"))
    negated = {ours: None if difference[theirs] is None else -difference[theirs] for ours, theirs in ends}
    return {**difference, **negated, "model": difference["baseline"], "baseline": difference["model"]}


def marked(text: str, row: Row) -> str:
    """The text, with a mark if the row rests on a doubtful run."""
    return f"{text} {DOUBT_MARK}".lstrip() if row.get("doubts") else text


def doubts_in(rows: Iterable[Row]) -> list[str]:
    """Each reason for doubt once, with all the runs that it is about."""
    names: dict[str, dict[str, None]] = {}
    for doubt in (doubt for row in rows for doubt in row.get("doubts") or ()):
        runs, _, reason = doubt.rpartition(": ")
        names.setdefault(reason, {}).update(dict.fromkeys(runs.split(", ")))
    return [f"{listed(sorted(runs, key=natural_key), most=6)}: {reason}" for reason, runs in names.items()]


def doubt_notes(rows: Iterable[Row]) -> list[str]:
    """A note on the doubts of a table's rows, if they have any."""
    doubts = doubts_in(rows)
    return [f"{DOUBT_MARK} Rests on doubtful runs. {'; '.join(doubts)}."] if doubts else []


def further_estimate(row: Row, which: str, decimals: int) -> str:
    """A row's second estimate, such as that "without_failed", with its interval."""
    ends = {end: row[f"{end}_{which}"] for end in ("estimate", "low", "high")}
    return number(ends["estimate"], decimals) + ("" if ends["low"] is None else f" {interval(ends, decimals)}")


def failure_notes(subject: str, row: Row, decimals: int) -> list[str]:
    """A note that gives a row's estimate without its failed runs, if it has any."""
    if not row.get("failed_runs") or row["estimate_without_failed"] is None:
        return []
    pronoun = "it" if len(row["failed_runs"]) == 1 else "them"
    return [
        f"{joined(row['failed_runs'])} failed, so the interval may be too narrow. {subject} is "
        f"{number(row['estimate'], decimals)} with {pronoun}, and {further_estimate(row, 'without_failed', decimals)} "
        "without."
    ]


def interval_notes(rows: Sequence[Row]) -> list[str]:
    """A sentence for each kind of interval in the rows, which says what it means and how it was computed."""
    methods: dict[str, dict[str, None]] = {}
    for row in rows:
        if row["interval_over"]:
            methods.setdefault(row["interval_over"], {})[row["interval_method"]] = None
    return [f"{INTERVAL_MEANINGS[over]} Here its method is {' or '.join(used)}." for over, used in methods.items()]
