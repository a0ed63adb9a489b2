"""Models side by side: intervals, learning curves and performance profiles."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from toolz import groupby

from marl_stats.analysis.comparison import comparison_of
from marl_stats.analysis.entries import IQM, OPTIMALITY_GAP, PROFILE
from marl_stats.analysis.groups import GAP
from marl_stats.analysis.learning import learning_rows, telling_curves
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import summary_of
from marl_stats.errors import Unavailable, warn
from marl_stats.interchange.text import records
from marl_stats.naming import FINAL
from marl_stats.report import wording
from marl_stats.report.figures.style import (
    MARKERS,
    FigureOptions,
    axis_name,
    labels,
    legend,
    legend_line,
    line_style,
    panels,
)
from marl_stats.report.labels import width_of
from marl_stats.report.palette import colour_of
from marl_stats.report.tables.comparison import place_of_final, ticks_of_stages
from marl_stats.report.wording import Row
from marl_stats.stats import aggregates


def band() -> Artist:
    return Patch(color="#cccccc", linewidth=0)


def curve_with_band(axes: Axes, x: Sequence[float], rows: Sequence[Row], style: dict) -> Artist:
    """Draw the rows' estimates as a line, and their intervals as a band around it."""
    estimate, low, high = (np.array([row[key] for row in rows], float) for key in ("estimate", "low", "high"))
    (line,) = axes.plot(x, estimate, **style)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.18, linewidth=0)
    return line


def _forest(axes: Axes, rows: Sequence[Row], names: Sequence[str], models: Sequence[str]) -> None:
    for place, row in enumerate(rows):
        colour = colour_of(models.index(row["model"]))
        if row["low"] is not None:
            axes.plot([row["low"], row["high"]], [place] * 2, color=colour, solid_capstyle="butt")
        axes.plot(row["estimate"], place, marker="o", color=colour)
        if _shows_runs(row):
            values = list(row["run_values"].values())
            axes.plot(values, [place + 0.28] * len(values), "|", color="#555555", markeredgewidth=0.7)
    axes.set_yticks(range(len(rows)), labels(names, 24, lines=2))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="x", linewidth=0.3)


def _shows_runs(row: Row) -> bool:
    return bool(row["run_values"]) and row["group"] not in wording.WITHOUT_RUN_VALUES


def intervals(study: Study, options: FigureOptions) -> Figure:
    """Draw each model's and group's estimate with its interval."""
    rows = [row for row in records(summary_of(study.latest(), options.metric)) if row["group"] != GAP]
    subjects, models = options.subjects(rows), list(dict.fromkeys(row["model"] for row in rows))
    kinds = [kind for kind, _ in Counter(row["interval_over"] for row in rows if row["interval_over"]).most_common()]

    def name(row: Row) -> str:
        words = [row["model"]] if len(models) > 1 else []
        if row["focal_run"]:
            words.append(row["focal_run"])
        if row["group"] != row["model"]:
            words.append(row["group"])
        if row["mix_by"] == "side":
            words.append("by side")
        if row["checkpoint"] != FINAL:
            words.append(f"@{row['checkpoint']}")
        over = f" (over {row['interval_over']})" if row["interval_over"] in kinds[1:] else ""
        return " ".join(words or [row["model"]]) + over

    most = max(subjects, key=len)
    # Every row is as high as the one with the longest name.
    lines = max(text.count("\n") + 1 for text in labels([name(row) for row in most], 24, lines=2))
    subject = wording.title_of(rows[0]) if len(models) == 1 else rows[0]["scenario"]
    title = ", ".join([subject, *wording.departures_of(rows[0])])
    figure, axes = panels(options, len(subjects), 1, 0.5 + (0.13 * lines + 0.14) * len(most), title, 0.35)
    for one, own in zip(axes, subjects, strict=True):
        _forest(one, own, [name(row) for row in own], models)
        one.set_xlabel(axis_name(own[0]))
    entries = []
    if kinds:
        others = ", or as marked" if len(kinds) > 1 else ""
        entries.append((legend_line(color="black"), f"95% over {kinds[0]}{others}"))
    if any(map(_shows_runs, rows)):
        entries.append((legend_line(marker="|", linestyle="none", color="#555555"), "each run"))
    if entries:
        legend(figure, entries)
    return figure


def learning(study: Study, options: FigureOptions) -> Figure:
    """Draw a metric against the stage of training, with a curve for each model and group."""
    rows = telling_curves(learning_rows(study, options.metric))
    rows = [row for row in rows if row["checkpoint"].isdecimal() or row["checkpoint"] == FINAL]
    if not rows:
        raise Unavailable("Learning curves need several stages of training. Collect with `incremental='all'`.")
    for advice in dict.fromkeys(filter(None, (row.get("advice") for row in rows))):
        warn(advice)
    subjects = options.subjects(rows)
    stages = sorted({int(row["checkpoint"]) for row in rows if row["checkpoint"] != FINAL})
    end = place_of_final(stages)
    title = ", ".join([rows[0]["scenario"], *wording.departures_of(rows[0])])
    figure, axes = panels(options, len(subjects), 1, 1.8, title, 0.75, sharex=True)
    # One legend serves all panels, so a curve keeps its style where another model lacks the metric.
    subject_of = itemgetter("model", "group", "mix_by")
    curves = list(dict.fromkeys(subject_of(row) for own in subjects for row in own))
    lines: dict[int, tuple[Artist, str]] = {}
    for one, own in zip(axes, subjects, strict=True):
        for subject, curve in groupby(subject_of, own).items():
            index = curves.index(subject)
            style = line_style(index, marker=MARKERS[index % len(MARKERS)])
            staged = [row for row in curve if row["checkpoint"] != FINAL]
            line = curve_with_band(one, [int(row["checkpoint"]) for row in staged], staged, style)
            lines[index] = line, f"{curve[0]['model']} {curve[0]['group']}"
            for row in (row for row in curve if row["checkpoint"] == FINAL):
                place = end * (1 + min(0.025, 0.2 / len(curves)) * (index - (len(curves) - 1) / 2))
                one.plot(place, row["estimate"], **style)
                one.plot([place] * 2, np.array([row["low"], row["high"]], float), color=style["color"], linewidth=1)
        one.set_ylabel(axis_name(own[0]))
    ticks = ticks_of_stages(stages, with_final=any(row["checkpoint"] == FINAL for row in rows))
    axes[-1].set_xticks(list(ticks), list(ticks.values()))
    axes[-1].set_xlabel("training episodes")
    entries = list(lines.values())
    if kinds := ", ".join(dict.fromkeys(row["interval_over"] for row in rows if row["interval_over"])):
        entries.append((band(), f"95% over {kinds}"))
    legend(figure, entries)
    return figure


def profiles(study: Study, options: FigureOptions) -> Figure:
    """Draw the models' performance profiles and aggregate scores across scenarios."""
    rows = [row for row in records(comparison_of(study, options.metric, options.bounds)) if row["scenario"] is None]
    if not rows:
        raise Unavailable("Performance profiles need two models that both played two or more cooperative scenarios.")
    models = list(dict.fromkeys(row["model"] for row in rows))
    small = 0.35 + (0.3 if max(map(width_of, models)) > 24 else 0.2) * len(models)
    title = f"{rows[0]['metric']} across scenarios"
    figure, axes = panels(options, 3, 1, (1.9 + 2 * small) / 3, title, 0.9, height_ratios=[1.9, small, small])
    entries: list[tuple[Artist, str]] = []
    for index, curve in enumerate(wording.split_by([row for row in rows if row["statistic"] == PROFILE], ["model"])):
        line = curve_with_band(axes[0], [row["threshold"] for row in curve], curve, line_style(index))
        entries.append((line, curve[0]["model"]))
    axes[0].set(xlabel="normalised score", ylabel="share of runs above", ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])
    for one, statistic in zip(axes[1:], (IQM, OPTIMALITY_GAP), strict=True):
        own = [row for row in rows if row["statistic"] == statistic]
        _forest(one, own, [row["model"] for row in own], models)
        one.set_xlabel(statistic)
    legend(figure, [*entries, (band(), f"95% bootstrap (measured: {aggregates.BOOTSTRAP_COVERAGE})")])
    return figure
