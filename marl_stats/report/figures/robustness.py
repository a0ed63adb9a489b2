"""What interventions do: to a metric, and to the agents' paths."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.picking import MOST_LINEUPS, pick_episode
from marl_stats.analysis.robustness import robustness_of, twins_of
from marl_stats.analysis.showcase import showcase
from marl_stats.analysis.study import Study
from marl_stats.analysis.twin_episodes import side_by_side
from marl_stats.errors import Unavailable, note
from marl_stats.interchange.text import records
from marl_stats.report import wording
from marl_stats.report.figures.arena import arenas
from marl_stats.report.figures.comparisons import band, curve_with_band
from marl_stats.report.figures.style import MARKERS, FigureOptions, axis_name, label, legend, line_style, panels
from marl_stats.report.tables.robustness import has_ordered_levels
from marl_stats.report.wording import Row

_CURVE = ["model", "checkpoint", "mix_by", "focal_run", "group"]


def robustness(study: Study, options: FigureOptions) -> Figure:
    """Draw the change against the level, with a panel for each intervention and a curve for each model and group."""
    rows = records(robustness_of(study, options.metric))
    parts = [part for own in options.subjects(rows) for part in wording.split_by(own, ["intervention"])]
    curves = [[own[0][key] for key in _CURVE] for own in wording.split_by(rows, _CURVE)]
    title = wording.title_of(rows[0]) if len({row["model"] for row in rows}) == 1 else rows[0]["scenario"]
    title = ", ".join([title, *wording.departures_of({"start": rows[0]["start"]})])
    figure, axes = panels(options, len(parts), max(1, int(options.width // 3)), 1.7, title, 0.5)
    entries: dict[str, Artist] = {}
    for one, part in zip(axes, parts, strict=True):
        has_order, names = has_ordered_levels(part), list(dict.fromkeys(map(wording.level_of, part)))
        for own in wording.split_by(part, _CURVE):
            index = curves.index([own[0][key] for key in _CURVE])
            style = line_style(index, marker=MARKERS[index % len(MARKERS)])
            if has_order:
                start = {"level": own[0]["null_level"], "estimate": 0.0, "low": 0.0, "high": 0.0}
                points = sorted({row["level"]: row for row in [start, *own]}.values(), key=lambda row: row["level"])
                line = curve_with_band(one, [row["level"] for row in points], points, style)
            else:
                places = [names.index(wording.level_of(row)) + 0.08 * index for row in own]
                style["linestyle"] = "none"
                (line,) = one.plot(places, [row["estimate"] for row in own], **style)
                for place, row in zip(places, own, strict=True):
                    one.plot([place] * 2, [row["low"], row["high"]], color=style["color"], linewidth=1)
                one.set_xticks(range(len(names)), list(map(label, names)))
                one.set_xlim(-0.5, len(names) - 0.5 + 0.08 * len(curves))
            entries[_name_of(own[0], rows)] = line
        one.axhline(0, color="#999999", linewidth=0.5, zorder=0)
        one.set(xlabel=label(part[0]["intervention"], 45), ylabel=f"change of\n{axis_name(part[0])}")
    kinds = ", ".join(dict.fromkeys(row["interval_over"] for row in rows if row["interval_over"]))
    legend(
        figure, [*((line, name) for name, line in entries.items()), *([(band(), f"95% over {kinds}")] if kinds else [])]
    )
    return figure


def _name_of(row: Row, rows: Sequence[Row]) -> str:
    differing = [key for key in _CURVE if row[key] and len({one[key] for one in rows}) > 1]
    return " ".join(row[key] for key in differing or ["group"])


def responses(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Draw one lineup's paths from one start, with a panel for each condition. Forced symbols go before all others."""
    twins = [disturbed for disturbed, _ in twins_of(study.only([cohort]))]
    forced = [one for one in twins if one.conditions.intervention.startswith("force-message")]
    if forced and len(forced) < len(twins):
        note("The responses are those to force-message. For another intervention, give its folder.")
    twins = forced or twins
    if (len(twins) + 1) * max(len(options.lineups), 1) > MOST_LINEUPS:
        raise Unavailable(f"A picture holds at most {MOST_LINEUPS} panels. Give the folder of one intervention.")
    usual, *disturbed = (showcase(study, one, tuple(options.lineups)) for one in [cohort, *twins])
    joined = side_by_side(usual, disturbed, options.lineups)
    labels = joined["lineup"].values.tolist()
    picked = pick_episode(joined, options.episode, labels, options.metric, options.agent, study.radius)
    title = f"{wording.figure_title(cohort.conditions.as_row())}, episode {picked['episode'].item()}"
    figure, drawn = arenas(picked, options, title, columns=2 if len(labels) == 4 else 3)
    for _, arena in drawn:
        arena.show(arena.scene.last_step)
    return figure
