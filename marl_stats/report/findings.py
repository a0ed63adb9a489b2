"""A study's main results in plain sentences. They are read off its tables, and say no more than the intervals allow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean

from toolz import interleave, unique

from marl_stats.analysis.cohorts import UNDISTURBED_WORLD
from marl_stats.analysis.comparison import AGAINST_ITSELF, NOT_COMPARED, PARTLY_COMPARED
from marl_stats.analysis.entries import DIFFERENCE
from marl_stats.analysis.groups import COMMON_OPPONENTS, CROSS_PLAY, GAP, RANDOM_PLAY, SELF_PLAY
from marl_stats.analysis.verdicts import AHEAD, BEHIND, UNDECIDED
from marl_stats.naming import joined, listed
from marl_stats.report import wording
from marl_stats.report.tables.overview import subject_of
from marl_stats.report.values import CAUTIONS, Exhibit, Finding
from marl_stats.report.wording import Row

MOST_FINDINGS, _MOST_DOUBTS = 7, 3
_NAMES = 3


def main_findings(exhibits: Sequence[Exhibit], metric: str, warnings: Sequence[str]) -> tuple[list[Finding], list[str]]:
    """The findings to open with, doubts first, and the doubts for which there is no room among them.

    Each world gets its first finding before any gets its second.
    """
    rows = [{**row, "exhibit": exhibit.key} for exhibit in exhibits for row in exhibit.table.source]
    worlds = wording.split_by([row for row in rows if row.get("scenario")], UNDISTURBED_WORLD)
    doubts: list[Finding] = []
    results = []
    for own in worlds:
        place = _place_of(own[0], [other[0] for other in worlds])
        doubts += _doubts(place, own, metric)
        results.append(list(_results(place, own, metric)))
    for warning in warnings:
        if warning.startswith((NOT_COMPARED, PARTLY_COMPARED)):
            doubts.insert(0, Finding(". ".join(warning.split(". ")[:2]) + ".", CAUTIONS, is_doubt=True))
    # The other warnings mostly repeat the doubts, or say what could not be computed.
    if warnings and not doubts:
        others = f" The analysis gave {len(warnings)} warnings in all." if len(warnings) > 1 else ""
        doubts.append(Finding(f"{warnings[0].partition('. ')[0].rstrip('.')}.{others}", CAUTIONS, is_doubt=True))
    left_over = []
    if len(doubts) > _MOST_DOUBTS:
        doubts, left_over = doubts[: _MOST_DOUBTS - 1], doubts[_MOST_DOUBTS - 1 :]
        doubts.append(Finding(f"There are {len(left_over)} more reasons for caution.", CAUTIONS, is_doubt=True))
    chosen = list(interleave(results))[: MOST_FINDINGS - len(doubts)]
    in_order = [finding for finding in chain.from_iterable(results) if finding in chosen]
    return [*doubts, *in_order], [one.text for one in left_over if one.evidence != CAUTIONS]


def _place_of(world: Row, worlds: Sequence[Row]) -> str:
    """A scenario, with the conditions that set this world apart from its others."""

    def words(row: Row) -> list[str]:
        return wording.conditions_of({key: row[key] for key in UNDISTURBED_WORLD}).split(", ")

    namesakes = [words(other) for other in worlds if other["scenario"] == world["scenario"]]
    telling = [word for word in words(world) if not all(word in own for own in namesakes)]
    return f"In {world['scenario']} ({', '.join(telling)})" if telling else f"In {world['scenario']}"


def _stated(row: Row, decimals: int) -> str:
    if row["low"] is None:
        return f"{wording.number(row['estimate'], decimals)} (no interval: {row['note']})"
    low, high = (wording.number(row[end], decimals) for end in ("low", "high"))
    return f"{wording.number(row['estimate'], decimals)} (95% interval {low} to {high}, over {row['interval_over']})"


def _sign(row: Row) -> int:
    """1 or -1 where the interval lies to one side of zero, and else 0."""
    if row["low"] is None:
        return 0
    return (row["low"] > 0) - (row["high"] < 0)


def _finding(text: str, row: Row) -> Finding:
    return Finding(f"{text} {wording.DOUBT_MARK}" if row.get("doubts") else text, row.get("exhibit", ""))


def _is_a_score(row: Row) -> bool:
    """Whether a row is a summary's. Those of other analyses have columns of their own."""
    return "estimate" in row and not any(key in row for key in ("statistic", "view", "undisturbed"))


def _doubts(place: str, rows: Sequence[Row], metric: str) -> Iterator[Finding]:
    if doubts := wording.doubts_in(rows):
        text = f"{place}, the numbers marked {wording.DOUBT_MARK} rest on doubtful runs. {'; '.join(doubts)}."
        yield Finding(text, next(row["exhibit"] for row in rows if row.get("doubts")), is_doubt=True)
    rows = [row for row in rows if row.get("metric") == metric]
    failing = [row for row in rows if _is_a_score(row) and row["group"] == SELF_PLAY and row["failed_runs"]]
    if failed := list(unique(run for row in failing for run in row["failed_runs"])):
        text = (
            f"{place}, {listed(failed, most=_NAMES)} scored far worse than {'its' if len(failed) == 1 else 'their'} "
            "model's other runs. The estimates include such failed runs, and their intervals may be too narrow."
        )
        yield Finding(text, failing[0]["exhibit"], is_doubt=True)
    unsettled = (row for row in rows if row.get("statistic") == DIFFERENCE and row["note"] == AGAINST_ITSELF)
    if row := next((row for row in unsettled if row["advice"]), None):
        text = f"{place}, the models have no opponents in common, so their scores do not say which is better."
        yield Finding(text, row["exhibit"], is_doubt=True)
    if row := next((row for row in rows if row.get("cycle")), None):
        cycle = " beats ".join([*row["cycle"], row["cycle"][0]])
        yield Finding(f"{place}, no ranking tells the whole story: {cycle}.", row["exhibit"], is_doubt=True)


def _results(place: str, rows: Sequence[Row], metric: str) -> Iterator[Finding]:
    """One world's findings, the most telling first."""
    measured = [row for row in rows if row.get("metric") == metric]
    scores = [row for row in measured if _is_a_score(row)]
    comparisons = list(comparison_findings(place, measured))
    yield from comparisons or _score_findings(place, scores)
    yield from gap_findings(place, scores)
    yield from _robustness_findings(place, [row for row in measured if "undisturbed" in row])
    yield from _listening_findings(place, [row for row in rows if row.get("metric") == "scrambled_change"])
    yield from _agreement_findings(place, [row for row in rows if "relabelled_agreement" in row])
    if comparisons:
        yield from _random_play_findings(place, scores)


def comparison_findings(place: str, rows: Sequence[Row]) -> Iterator[Finding]:
    """Who is ahead: in self-play, or for each side against common opponents."""
    telling = (row for row in rows if row.get("statistic") == DIFFERENCE and row["note"] != AGAINST_ITSELF)
    contests = [row for row in telling if row["group"] in (SELF_PLAY, COMMON_OPPONENTS)]
    for own in wording.split_by(contests, ["group", "side", "agent"]):
        if not (differences := [row for row in own if row.get("verdict") in (AHEAD, BEHIND, UNDECIDED)]):
            continue
        where = "in self-play"
        if own[0]["group"] == COMMON_OPPONENTS:
            where = f"as the {own[0]['side']} side, against common opponents"
        if len(differences) == 1:
            yield _finding(f"{place}, {_of_two(differences[0], where)}", differences[0])
            continue
        yield _finding(
            f"{place}, {_of_many(differences, where)}", max(differences, key=lambda row: bool(row["doubts"]))
        )


def _of_many(differences: Sequence[Row], where: str) -> str:
    """It goes by the verdicts, and not by the highest estimate, which may be luck."""
    count, metric = len({row[key] for row in differences for key in ("model", "baseline")}), differences[0]["metric"]
    caveat = "" if all(row["interval_over"] == "runs" for row in differences) else " Some have only one run."
    if not (leads := Counter(filter(None, map(_leader, differences)))):
        return f"none of the {count} models is clearly ahead of another in {metric} {where}.{caveat}"
    most = max(leads.values())
    leaders = [model for model, own in leads.items() if own == most]
    who = f"{leaders[0]} is" if len(leaders) == 1 else f"{_some(leaders)} are each"
    others = "all" if most == count - 1 else f"{most} of the"
    return f"{who} clearly ahead of {others} {count - 1} other models in {metric} {where}.{caveat}"


def _some(names: Sequence[str]) -> str:
    return joined(names) if len(names) <= _NAMES else listed(names, most=_NAMES)


def _leader(row: Row) -> str | None:
    return {AHEAD: row["model"], BEHIND: row["baseline"]}.get(row["verdict"])


def _of_two(row: Row, where: str) -> str:
    if (leader := _leader(row)) is None:
        return (
            f"it is undecided whether {row['model']} or {row['baseline']} is better {where}. The {row['metric']} of "
            f"the first minus that of the second is {_stated(row, wording.decimals_for([row]))}."
        )
    lead = _stated(row if row["estimate"] > 0 else wording.mirrored(row), wording.decimals_for([row]))
    who = leader if row["interval_over"] == "runs" else f"the one run of {leader}"
    other = row["baseline"] if leader == row["model"] else row["model"]
    return f"{who} is ahead of {other} {where}. Its lead in {row['metric']} is {lead}."


def _score_findings(place: str, scores: Sequence[Row]) -> Iterator[Finding]:
    """Where no comparison stands for them: the first models' own scores."""
    own = [row for row in scores if row["group"] == SELF_PLAY] or [row for row in scores if row["group"] != GAP]
    for rows in wording.split_by(own, ["model", "checkpoint", "focal_run", "group"])[:_NAMES]:
        first = rows[0]
        stated = joined(f"{wording.metric_label(row)} of {_stated(row, wording.decimals_for([row]))}" for row in rows)
        who = "random play has a" if first["group"] == RANDOM_PLAY else f"{subject_of(first)} has a {first['group']}"
        text = f"{place}, {who} {stated}."
        at_random = [row for row in scores if row["group"] == RANDOM_PLAY and row is not first]
        if len(rows) == len(at_random) == 1:
            text += f" Random play has {wording.number(at_random[0]['estimate'], wording.decimals_for([first]))}."
        yield _finding(text, first)


def _random_play_findings(place: str, scores: Sequence[Row]) -> Iterator[Finding]:
    cooperative = [row for row in scores if row["side"] in (None, "team")]
    own = [row for row in cooperative if row["group"] == SELF_PLAY]
    if own and (row := next((row for row in cooperative if row["group"] == RANDOM_PLAY), None)):
        decimals = wording.decimals_for([row, *own])
        low, high = (wording.number(end(one["estimate"] for one in own), decimals) for end in (min, max))
        text = f"{place}, random play has a {row['metric']} of {wording.number(row['estimate'], decimals)}, "
        yield _finding(f"{text}and the models' own teams have {low} to {high}.", row)


def gap_findings(place: str, scores: Sequence[Row]) -> Iterator[Finding]:
    """What mixing runs does where all agents cooperate. One sentence stands for all models."""
    gaps = [row for row in scores if row["group"] == GAP and row["side"] in (None, "team")]
    if not gaps:
        return
    row = max(gaps, key=lambda row: (abs(_sign(row)), row["low"] is not None, abs(row["estimate"])))
    mixed = next(one for one in scores if one["group"] == CROSS_PLAY and subject_of(one) == subject_of(row))
    decimals, metric = wording.decimals_for([row, mixed]), row["metric"]
    own, cross = (wording.number(mixed["estimate"] + gap, decimals) for gap in (row["estimate"], 0))
    if row["low"] is None:
        change = f"goes from {own} in its runs' own teams to {cross} in mixed ones"
        text = f"{place}, the {metric} of {subject_of(row)} {change}."
        yield _finding(f"{text} To say whether other runs would do the same, it {row['note']}.", row)
        return
    effect = {1: "lowers", -1: "raises", 0: "does not clearly change"}[_sign(row)]
    alike = [subject_of(one) for one in gaps if one["low"] is not None and _sign(one) == _sign(row)]
    count = f"{len(alike)} of the" if len(alike) < len(gaps) else "all" if _sign(row) else "any of the"
    whose = joined(alike) if len(alike) <= _NAMES else f"{count} {len(gaps)} models"
    which = "It" if len(alike) == 1 else f"For {subject_of(row)} it"
    yield _finding(
        f"{place}, mixing agents from different runs {effect} the {metric} of {whose}. {which} goes from {own} in "
        f"the runs' own teams to {cross}, a gap of {_stated(row, decimals)}.",
        row,
    )


def _robustness_findings(place: str, changes: Sequence[Row]) -> Iterator[Finding]:
    own = [row for row in changes if row["group"] == SELF_PLAY] or changes
    if not own:
        return
    row = max(own, key=lambda row: abs(row["estimate"]))
    change = (
        f"changes the {wording.metric_label(row)} of {subject_of(row)} by {_stated(row, wording.decimals_for([row]))}"
    )
    yield _finding(
        f"{place}, the largest effect is that of {row['intervention']}={wording.level_of(row)}. It {change}.", row
    )


def _listening_findings(place: str, rows: Sequence[Row]) -> Iterator[Finding]:
    own = [row for row in rows if _is_a_score(row) and row["group"] == SELF_PLAY]
    if not own:
        return
    row = max(own, key=lambda row: (abs(_sign(row)), abs(row["estimate"])))
    listening = list(unique(one["model"] for one in own if _sign(one)))
    tested = listed(unique(one["model"] for one in own), most=_NAMES)
    claim = f"the listening tests of {tested} do not show that agents act on messages"
    if listening:
        whose = joined(listening) if len(listening) <= _NAMES else f"{len(listening)} models"
        claim = f"the agents of {whose} act on the messages that they hear"
    whose = f"{row['model']}'s return" + (f" ({row['agent']})" if row["agent"] else "")
    stated = _stated(row, wording.decimals_for([row]))
    yield _finding(f"{place}, {claim}. Hearing another episode's messages changes {whose} by {stated}.", row)


def _agreement_findings(place: str, pairs: Sequence[Row]) -> Iterator[Finding]:
    """For the speaker whose runs' codes differ most in their labels alone."""

    def means(own: Sequence[Row]) -> tuple[float, float]:
        return fmean(row["agreement"] for row in own), fmean(row["relabelled_agreement"] for row in own)

    if not pairs:
        return
    own = max(wording.split_by(pairs, ["model", "speaker"]), key=lambda own: means(own)[1] - means(own)[0])
    before, after = means(own)
    yield _finding(
        f"{place}, two runs of {own[0]['model']} send the same symbol for {before:.0%} of goals on average. That "
        f"becomes {after:.0%} if one run's symbols are relabelled to suit the other's.",
        max(own, key=lambda row: bool(row["doubts"])),
    )
