"""How one model scores: by partner, by step and by episode."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from marl_stats import defaults
from marl_stats.analysis import distributions
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.cross_play import MATRIX, SEAT_EFFECT, cross_play_of
from marl_stats.analysis.groups import SELF_PLAY, group_of
from marl_stats.analysis.study import Study
from marl_stats.errors import Unavailable, note
from marl_stats.interchange.text import records
from marl_stats.measures.metric import Direction
from marl_stats.measures.table import Column
from marl_stats.report import wording
from marl_stats.report.figures.style import (
    LINE,
    FigureOptions,
    are_crowded,
    axis_name,
    heat_map,
    label,
    legend,
    line_style,
    panels,
    room_for,
)
from marl_stats.report.palette import HEAT
from marl_stats.report.tables.cross_play import grid_of
from marl_stats.report.wording import Row

# In inches: the colour bar, and the axes' names.
_BESIDE_A_MATRIX = 1.0
_QUANTILES = np.linspace(0, 1, 201)


def crossplay(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """The cross-play matrix, or with more than two seats each run's effect in each."""
    rows = [
        row
        for row in records(cross_play_of(study.only([cohort]), options.metric))
        if row["view"] in (MATRIX, SEAT_EFFECT)
    ]
    subjects, columns = options.subjects(rows), study.only([cohort]).scores(options.metric).columns(cohort)
    grid = grid_of(subjects[0])
    needed = _BESIDE_A_MATRIX + room_for(grid.down) + max(LINE * len(grid.across), 1.2)
    if options.width == defaults.COLUMN_WIDTH and round(needed, 1) > options.width:
        options = replace(options, width=min(round(needed, 1), defaults.MOST_FIGURE_WIDTH))
        note(f"The matrix is drawn {options.width} inches wide, to fit its labels. `width` sets another size.")
    cells = max(min(0.36 * len(grid.down), 0.65 * options.width), min(LINE * len(grid.down), 3 * options.width))
    height = 0.6 + cells + (room_for(grid.across) if are_crowded(grid.across) else 0)
    figure, axes = panels(options, len(subjects), 1, height, wording.figure_title(rows[0]), 0.1)
    for one, own in zip(axes, subjects, strict=True):
        column = next(column for column in columns if column.metric == own[0]["metric"])
        _cross_play_panel(figure, one, own, options, column.direction)
    return figure


def _cross_play_panel(
    figure: Figure, axes: Axes, rows: Sequence[Row], options: FigureOptions, direction: Direction
) -> None:
    first = rows[0]
    grid = grid_of(rows)
    down, across, values = grid.down, grid.across, grid.values
    fits = 0.3 * len(across) <= options.width - _BESIDE_A_MATRIX - room_for(down)
    decimals = wording.decimals_for({"estimate": row["estimate"]} for row in rows) if fits else None
    if first["view"] == MATRIX:
        image = heat_map(
            axes, values, down, across, decimals, cmap=f"{HEAT}_r" if direction is Direction.LOWER else HEAT
        )
        axes.set(ylabel=label(first["row_seat"], 30), xlabel=label(first["column_seat"], 40))
        name = axis_name(first)
    else:
        reach = np.abs(np.nan_to_num(values)).max() or 1
        image = heat_map(axes, values, down, across, decimals, cmap="PuOr", vmin=-reach, vmax=reach)
        axes.set(xlabel="seat")
        name = f"effect on {axis_name(first)}"
    figure.colorbar(image, ax=axes, label=name, aspect=max(18, len(down)))


def _subjects(cohort: Cohort, columns: Sequence[Column], options: FigureOptions) -> list[tuple[Column, Row]]:
    if not columns:
        raise Unavailable(f"{cohort.conditions.scenario} {cohort.conditions.model} cannot give {options.metric}.")
    rows = [cohort.conditions.as_row() | vars(column) | {"column": column} for column in columns]
    return [(row["column"], row) for (row,) in options.subjects(rows)]


def steps(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """A metric over an episode's steps."""
    name, curves = distributions.over_steps(study, cohort, options.metric)
    subjects = _subjects(cohort, list(curves), options)
    figure, axes = panels(options, len(subjects), 1, 1.7, wording.figure_title(subjects[0][1]), sharex=True)
    for one, (column, _) in zip(axes, subjects, strict=True):
        entries = []
        for index, (group, lineups) in enumerate(curves[column].items()):
            after = np.arange(1, lineups.shape[1] + 1)
            mean = distributions.mean_curve(lineups)
            entries.append((one.plot(after, mean, **line_style(index), zorder=3)[0], group))
            if group == SELF_PLAY and len(lineups) > 1:
                faint = line_style(index, linewidth=0.5, alpha=0.5)
                entries.append((one.plot(after, lineups.T, **faint)[0], "each run"))
        one.set_ylabel(label(f"{name} ({column.agent})" if column.agent else name, 28))
        one.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[-1].set_xlabel("steps played")
    legend(figure, entries)
    return figure


def returns(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Cumulative distributions, which need no choice of bins and show the tails."""
    scores = study.only([cohort]).scores(options.metric)
    subjects = _subjects(cohort, scores.columns(cohort), options)
    figure, axes = panels(options, len(subjects), 1, 1.8, wording.figure_title(subjects[0][1]), 0.4)
    # One legend serves all panels, so a group keeps its style where another group has no values.
    names = list(dict.fromkeys(group_of(lineup.seating) for lineup in cohort.included))
    lines: dict[str, Line2D] = {}
    for one, (column, row) in zip(axes, subjects, strict=True):
        for group, levels in distributions.quantiles(cohort, scores.series(cohort, column), _QUANTILES).items():
            (lines[group],) = one.step(levels, _QUANTILES, where="pre", **line_style(names.index(group)))
        one.set(xlabel=axis_name(row), ylabel="share of episodes\nat or below", ylim=(0, 1.02), yticks=[0, 0.5, 1])
    legend(figure, [(line, group) for group, line in lines.items()])
    return figure
