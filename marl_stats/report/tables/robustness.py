"""The rows of `robustness`, as tables and sentences for people."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import pandas as pd

from marl_stats.analysis.cohorts import CONDITIONS, UNDISTURBED_WORLD
from marl_stats.errors import counted
from marl_stats.interchange.text import records
from marl_stats.naming import FINAL, listed
from marl_stats.report import wording
from marl_stats.report.charts import Chart, Curve, Curves, Mark, dots_of, mark_of
from marl_stats.report.tables.table import Table, with_notes
from marl_stats.report.wording import Row

_MODELS_TABLE = [*UNDISTURBED_WORLD, "mix_by", "metric", "agent"]
_TABLE = [*(key for key in CONDITIONS if key not in ("intervention", "level")), "focal_run", "metric", "agent"]


def robustness_tables(frame: pd.DataFrame, *, each_agent: bool = False) -> list[Table]:
    """A table for each model and metric, and then those that set models against each other."""
    rows = records(frame) if each_agent else wording.without_members(records(frame))
    tables = [_changes(part) for part in wording.split_by(rows, _TABLE)]
    compared = [row for row in rows if row["versus"]]
    tables += [_models(part) for part in wording.split_by(compared, _MODELS_TABLE)]
    notes = ["A change is the disturbed episode's value minus that of the undisturbed one on the same start."]
    return with_notes(tables, [*notes, *wording.interval_notes(rows)])


def _undisturbed_conditions(row: Row) -> str:
    return wording.conditions_of({**row, "intervention": None})


def _changes(rows: Sequence[Row]) -> Table:
    first, decimals = (
        rows[0],
        wording.decimals_for({**row, "low": None} if row["low"] == row["high"] else row for row in rows),
    )
    body = []
    for curve in wording.split_by(rows, ["intervention", "group"]):
        for row in curve:
            name = [row["intervention"], row["group"]]
            value = wording.number(row["disturbed"], decimals)
            body.append([*name, wording.level_of(row), value, *wording.estimate_cells(row, decimals)])
    header = ["intervention", "group", "level", first["metric"], "change", *wording.ESTIMATE_HEADER[1:]]
    notes = [*wording.doubt_notes(rows), *_failures(rows, decimals), *_baselines(rows, decimals)]
    notes += [*half_sentences(rows), *missed_sentences(rows)]
    focal = f", {first['focal_run']} and its partners" if first["focal_run"] else ""
    title = f"{wording.title_of(first)}{focal}, {wording.metric_label(first)} under interventions"
    charts = [_chart(own, decimals) for own in wording.split_by(rows, ["intervention"])]
    return Table(title, _undisturbed_conditions(first), header, body, notes, 2, rows, charts)


def has_ordered_levels(rows: Sequence[Row]) -> bool:
    """Whether one intervention's levels make a curve, which starts at the level that changes nothing."""
    are_numbers = all(type(row[key]) in (int, float) for row in rows for key in ("level", "null_level"))
    return are_numbers and len(set(map(wording.level_of, rows))) > 1


def _chart(rows: Sequence[Row], decimals: int) -> Chart:
    def name(row: Row) -> str:
        return f"{row['intervention']}={wording.level_of(row)}, {row['group']}"

    axis = f"change of {wording.axis_of(rows[0])}"
    if not has_ordered_levels(rows):
        changes = [{**row, "run_values": None} for row in rows]
        return dots_of(changes, axis, name, itemgetter("group"), decimals, shows_zero=True)
    curves = []
    for own in wording.split_by(rows, ["group"]):
        points = {own[0]["null_level"]: Mark(0, 0, 0, "undisturbed")}
        points |= {row["level"]: mark_of(row, name(row), decimals) for row in own}
        curves.append(Curve(own[0]["group"], sorted(points), [points[level] for level in sorted(points)]))
    return Curves(rows[0]["intervention"], axis, curves)


def _baselines(rows: Sequence[Row], decimals: int) -> Iterator[str]:
    """Levels that were played by other runs or on other starts have other undisturbed episodes."""
    for group in wording.split_by(rows, ["group"]):
        alike = wording.split_by(group, ["undisturbed"])
        for own in alike:
            row, levels = own[0], listed((f"{one['intervention']}={wording.level_of(one)}" for one in own), most=4)
            value, whose = wording.number(row["undisturbed"], decimals), f" of {levels}" if len(alike) > 1 else ""
            episodes = f"the {counted(row['episodes'], 'episode')}{whose}, from {counted(row['runs'], 'run')}"
            at_random = (
                "" if row["random"] is None else f" Random play gives {wording.number(row['random'], decimals)}."
            )
            yield f"Undisturbed, {row['group']} gives {value} on {episodes}.{at_random}"


def _failures(rows: Sequence[Row], decimals: int) -> Iterator[str]:
    """One level stands for all: that with the largest change."""
    for own in wording.split_by(rows, ["group"]):
        row = max(own, key=lambda one: abs(one["estimate"]))
        subject = f"The {row['group']} change under {row['intervention']}={wording.level_of(row)}"
        yield from wording.failure_notes(subject, row, decimals)


def half_sentences(rows: Sequence[Row]) -> Iterator[str]:
    """For each of one model's curves, where it loses half of its lead over random play."""
    for curve in wording.split_by(rows, ["intervention", "group"]):
        row, half = curve[0], curve[0]["half_level"]
        if half is not None:
            levels = [row["null_level"], *(one["level"] for one in curve)]
            below, above = max(one for one in levels if one <= half), min(one for one in levels if one >= half)
            yield (
                f"In {row['group']}, half of the lead over random play is lost at about {row['intervention']}="
                f"{float(f'{half:.2g}'):g}, on a straight line between the levels {below:g} and {above:g}."
            )
    curves = wording.split_by(rows, ["intervention", "group"])
    even = [curve[0] for curve in curves if len({(row["runs"], row["episodes"]) for row in curve}) == 1]
    ordered = [row for row in even if row["random"] is not None and type(row["null_level"]) in (int, float)]
    halved = {row["intervention"] for row in rows if row["half_level"] is not None}
    if kept := dict.fromkeys(row["intervention"] for row in ordered if row["intervention"] not in halved):
        yield f"Under {', '.join(kept)}, no level costs half of the lead over random play, or there is no such lead."


def missed_sentences(rows: Sequence[Row]) -> Iterator[str]:
    """For each kind that was tried on single agents, the agent whose disturbance costs one model the most."""
    tried = [{**row, "kind": row["intervention"].partition(":")[0]} for row in rows if row["missed_most"]]
    for own in wording.split_by(tried, ["kind", "group"]):
        row = max(
            (one for one in own if one["intervention"].endswith(f":{one['missed_most']}")),
            key=lambda one: abs(one["estimate"]),
        )
        doubt = "" if row["missed_clearly"] else ", but not clearly more than every other agent"
        level = f"{row['kind']}={wording.level_of(row)}"
        yield f"In {row['group']}, {row['missed_most']} is missed most under {level}{doubt}."
    if (
        not tried
        and rows[0]["side"]
        and not any(":" in row["intervention"] for row in rows)
        and rows[0]["agent"] in (None, rows[0]["side"])
    ):
        yield "To see which agent is missed most, also collect with --intervene random-action:each=1."


def _models(rows: Sequence[Row]) -> Table:
    def name_of(row: Row) -> str:
        return str(row["model"]) + ("" if row["checkpoint"] == FINAL else f"@{row['checkpoint']}")

    models = list(dict.fromkeys(map(name_of, rows)))
    pairs = [
        (row, other)
        for row in rows
        for other in row["versus"]
        if models.index(name_of(other)) > models.index(name_of(row))
    ]
    decimals, body = wording.decimals_for(other for _, other in pairs), []
    for row, other in pairs:
        leader = {"more robust": name_of(row), "less robust": name_of(other)}.get(other["verdict"])
        cells = wording.estimate_cells({**other, "note": None}, decimals)
        name = f"{name_of(row)} minus {name_of(other)}"
        body.append(
            [
                name,
                row["group"],
                f"{row['intervention']}={wording.level_of(row)}",
                *cells,
                f"{leader} is more robust" if leader else "undecided",
            ]
        )
    notes = [
        *wording.doubt_notes(rows),
        "The more robust model is the one that loses less. A weaker model has less to lose, so read this beside their "
        "scores. The verdicts allow for all comparisons in this table, by Holm's method.",
    ]
    first = rows[0]
    title = f"{first['scenario']}: the models' changes of {wording.metric_label(first)}"
    header = ["models", "group", "intervention", "difference", *wording.ESTIMATE_HEADER[1:], "verdict"]
    return Table(title, _undisturbed_conditions({**first, "checkpoint": FINAL}), header, body, notes, source=rows)
