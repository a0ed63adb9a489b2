"""One look for all figures: a paper's column wide, and safe for colour-blind readers."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from marl_stats import defaults
from marl_stats.analysis.picking import agent_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.report import wording
from marl_stats.report.labels import in_lines, width_of, wrapped
from marl_stats.report.palette import HEAT, colour_of
from marl_stats.report.tables.table import printable
from marl_stats.report.wording import Row

DASHES: tuple[Any, ...] = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

# The most letters in a heat map's label, and in inches, a letter of it and a line.
NAME_WIDTH, LETTER, LINE = 20, 0.062, 0.125

_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "savefig.dpi": 300,
    "text.usetex": False,
    "text.parse_math": True,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "marl-stats",
}


@dataclass(frozen=True)
class FigureOptions:
    """What the user can choose about a figure."""

    metric: MetricLike = "return"
    agent: str | None = None
    episode: int | str = "median"
    lineups: Sequence[str] = ()
    width: float = defaults.COLUMN_WIDTH
    title: bool = True
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def subjects(self, rows: Sequence[Row]) -> list[list[Row]]:
        """Each panel's rows: one metric of the agent asked for, else of the team or of a side."""
        if self.agent is None:
            return wording.split_by(wording.without_members(rows), ["metric", "agent", "side"])
        agent = agent_named(self.agent, (row["agent"] for row in rows if row["agent"]))
        return wording.split_by([row for row in rows if row["agent"] == agent], ["metric"])


@contextmanager
def house_style() -> Iterator[None]:
    """A context in which matplotlib draws with our settings."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # It would warn once for each character. `cover_all_scripts` does so once for all.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def label(text: object, width: int = 0) -> str:
    """The text, wrapped to `width` and escaped so that matplotlib does not read it as mathematics."""
    plain = printable(str(text))
    return (wrapped(plain, width) if width else plain).replace("$", r"\$")


def labels(names: Sequence[object], width: int, lines: int = 1) -> list[str]:
    """Labels that are no larger than this, and still differ from each other."""
    return [name.replace("$", r"\$") for name in in_lines([printable(str(name)) for name in names], width, lines)]


def line_style(index: int, **more: Any) -> dict[str, Any]:
    """The colour and dashes of the line with this index, as keywords for `plot`."""
    return {"color": colour_of(index), "linestyle": DASHES[index % len(DASHES)], **more}


def panels(
    options: FigureOptions, count: int, columns: int, height: float, title: str, margin: float = 0.6, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of `count` axes.

    `height` is a row's, and `margin` the room for labels and a legend, both in inches.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    heading = label(title, int(options.width * 13.5)) if options.title else ""
    figure = Figure((options.width, rows * height + margin + 0.15 * len(heading.splitlines())), layout="constrained")
    FigureCanvasAgg(figure)
    if heading:
        figure.suptitle(heading)
    axes = list(np.ravel(figure.subplots(rows, columns, squeeze=False, **shared)))
    for index, unused in enumerate(axes[count:], start=count):
        unused.remove()
        axes[index - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def legend_line(**style: Any) -> Artist:
    """A line or a marker that appears only in a legend."""
    return Line2D([], [], **style)


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Put a legend below the figure, in as many columns as fit. The figure grows by the lines after the first two."""
    names = labels([name for _, name in entries], min(45, int(figure.get_figwidth() * 12)), lines=2)
    columns = max(1, min(len(entries), int(figure.get_figwidth() * 17 // (max(map(width_of, names)) + 8))))
    lines = math.ceil(len(entries) / columns) * max(name.count("\n") + 1 for name in names)
    figure.set_figheight(figure.get_figheight() + 0.15 * max(0, lines - 2))
    handles = [handle for handle, _ in entries]
    figure.legend(handles, names, loc="outside lower center", ncols=columns, columnspacing=1.2, handletextpad=0.5)


def axis_name(row: Row) -> str:
    """The label of an axis that shows this row's metric."""
    return label(wording.axis_of(row), 32)


def room_for(names: Sequence[object]) -> float:
    """The inches that the longest of a heat map's labels takes."""
    return LETTER * min(NAME_WIDTH, max(width_of(str(name)) for name in names))


def are_crowded(columns: Sequence[object]) -> bool:
    """Whether a heat map's labels have to stand upright."""
    return len(columns) * (room_for(columns) + LETTER) > 1.9


def heat_map(
    axes: Axes,
    values: np.ndarray,
    rows: Sequence[object],
    columns: Sequence[object],
    decimals: int | None,
    cmap: str = HEAT,
    **scale: Any,
) -> Any:
    """Draw a matrix in colours, with blank cells for NaN. With `decimals`, each cell shows its number."""
    image = axes.imshow(np.ma.masked_invalid(values), aspect="auto", cmap=cmap, **scale)
    across = labels(columns, NAME_WIDTH)
    axes.set_xticks(range(len(columns)), across, rotation=90 if are_crowded(across) else 0)
    axes.set_yticks(range(len(rows)), labels(rows, NAME_WIDTH))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if decimals is None:
        return image
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            brightness = np.dot(image.cmap(image.norm(value))[:3], (0.3, 0.59, 0.11))
            ink = "white" if brightness < 0.5 else "black"
            text = wording.number(value, decimals).replace("-", "\N{MINUS SIGN}")
            axes.text(column, row, text, ha="center", va="center", color=ink, size=7)
    return image
