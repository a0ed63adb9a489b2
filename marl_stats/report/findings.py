"""The main results in sentences. They say what an interval allows, and no more."""

from collections.abc import Iterator

import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS
from marl_stats.analysis.comparison import AGAINST_ITSELF
from marl_stats.analysis.entries import DIFFERENCE
from marl_stats.analysis.groups import COMMON_OPPONENTS, CROSS_PLAY, GAP, SELF_PLAY
from marl_stats.analysis.verdicts import AHEAD, BEHIND, UNDECIDED
from marl_stats.errors import counted
from marl_stats.interchange.text import records
from marl_stats.report import wording
from marl_stats.report.wording import Row


def _stated(row: Row, decimals: int) -> str:
    if row["low"] is None:
        return f"{wording.number(row['estimate'], decimals)} (no interval: {row['note']})"
    low, high = (wording.number(row[end], decimals) for end in ("low", "high"))
    return f"{wording.number(row['estimate'], decimals)} ({low} to {high}, 95% over {row['interval_over']})"


def _verdict(row: Row, above: str, below: str) -> str:
    if row["low"] is None:
        return ""
    if row["low"] > 0:
        return f" {above}."
    return f" {below}." if row["high"] < 0 else " The interval includes zero."


def _subject(row: Row) -> str:
    return f"{row['scenario']}, {row['model']}" + (f", {row['focal_run']}" if row["focal_run"] else "")


def summary_findings(summary: pd.DataFrame) -> Iterator[str]:
    """Sentences that state each model's return, and its cross-play gap where it has one."""
    returns = wording.without_members([row for row in records(summary) if row["metric"] == "return"])
    models = [(row["scenario"], row["model"]) for row, *_ in wording.split_by(returns, CONDITIONS)]
    for rows in wording.split_by(returns, [*CONDITIONS, "focal_run", "agent"]):
        first, decimals, groups = rows[0], wording.decimals_for(rows), {row["group"]: row for row in rows}
        subject = _subject(first)
        if (
            models.count((first["scenario"], first["model"])) > 1
            or first["checkpoint"] != "final"
            or wording.departures_of(first)
        ):
            subject += f" ({wording.conditions_of(first)})"
        name = wording.metric_label(first)
        if GAP in groups:
            mixed = groups[CROSS_PLAY]["estimate"]
            own, cross = (wording.number(value, decimals) for value in (mixed + groups[GAP]["estimate"], mixed))
            verdict = _verdict(groups[GAP], "Mixing runs lowers it", "Mixing runs raises it")
            gap = _stated(groups[GAP], decimals)
            verdict += _mark(groups[GAP])
            yield f"{subject}: the {name} is {own} in self-play and {cross} in cross-play, a gap of {gap}.{verdict}"
            continue
        for row in rows:
            runs = f", from {counted(row['runs'], 'run')}" if row["runs"] else ""
            yield f"{subject}: the {row['group']} {name} is {_stated(row, decimals)}{runs}.{_mark(row)}"


def comparison_findings(comparison: pd.DataFrame) -> Iterator[str]:
    """A sentence for each difference between two models."""
    for row in wording.without_members([row for row in records(comparison) if row["statistic"] == DIFFERENCE]):
        if row["note"] == AGAINST_ITSELF:
            if row["advice"]:
                yield row["advice"]
            continue
        where = "against" if row["group"] == COMMON_OPPONENTS else "in"
        yield (
            f"{row['scenario']}: {where} {row['group']}, the {wording.metric_label(row)} of {row['model']} minus that "
            f"of {row['baseline']} is {_stated(row, wording.decimals_for([row]))}.{_claim(row)}{_mark(row)}"
        )


def _claim(row: Row) -> str:
    if row["verdict"] not in (AHEAD, BEHIND):
        return f" That is undecided. {row['advice']}" if row["verdict"] == UNDECIDED else ""
    leader = row["model" if row["verdict"] == AHEAD else "baseline"]
    return f" {leader} is ahead." if row["interval_over"] == "runs" else f" The one run of {leader} is ahead."


def _mark(row: Row) -> str:
    return f" {wording.DOUBT_MARK}" if row["doubts"] else ""


def doubt_findings(summary: pd.DataFrame) -> Iterator[str]:
    """A sentence for each doubt, and for each model's return that rests on a failed run."""
    for rows in wording.split_by(records(summary), ["scenario"]):
        yield from (f"{wording.DOUBT_MARK} {rows[0]['scenario']}, {doubt}." for doubt in wording.doubts_in(rows))
        for row in wording.without_members([row for row in rows if row["metric"] == "return"]):
            subject = f"The self-play {wording.metric_label(row)} in {row['scenario']}"
            if row["group"] == SELF_PLAY:
                yield from wording.failure_notes(subject, row, wording.decimals_for([row]))


def listening_findings(listening: pd.DataFrame) -> Iterator[str]:
    """Sentences that state what scrambled messages do to the self-play return."""
    rows = [row for row in records(listening) if row["metric"] == "scrambled_change" and row["group"] == SELF_PLAY]
    for row in wording.without_members(rows):
        whose = f" of {row['agent']}" if row["agent"] else ""
        change = _stated(row, wording.decimals_for([row]))
        verdict = _verdict(row, "Messages are listened to", "Messages are listened to")
        yield (
            f"{_subject(row)}: hearing another episode's messages changes the self-play return{whose} "
            f"by {change}.{verdict}"
        )
