"""One look for all figures: a paper's column wide, and safe for colour-blind readers."""

import textwrap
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

from marl_stats import defaults
from marl_stats.errors import Unavailable, unknown
from marl_stats.report import wording
from marl_stats.report.tables.table import printable
from marl_stats.report.wording import Row

# Okabe and Ito's palette. Lines differ in dash and marker as well.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
HEAT = "cividis"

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
    metric: str = "return"
    agent: str | None = None
    episode: int | str = "median"
    lineups: Sequence[str] = ()
    width: float = defaults.COLUMN_WIDTH
    title: bool = True
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def subjects(self, rows: Sequence[Row]) -> list[list[Row]]:
        """The rows of the agent asked for; else those of the team, or of each side."""
        if self.agent is None:
            return wording.split_by(wording.without_members(rows), ["agent"])
        if not (own := [row for row in rows if row["agent"] == self.agent]):
            raise unknown(
                "agent or side", self.agent, dict.fromkeys(row["agent"] for row in rows if row["agent"]), Unavailable
            )
        return [own]


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS):
        yield


def label(text: object, width: int = 0) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    plain = printable(str(text))
    return (textwrap.fill(plain, width, break_on_hyphens=False) if width else plain).replace("$", r"\$")


def line_style(index: int, **more: Any) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)], **more}


def panels(
    options: FigureOptions, count: int, columns: int, height: float, title: str, margin: float = 0.6, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`height` is a row's, and `margin` the room for labels and a legend, both in inches."""
    columns = min(columns, count)
    rows = -(-count // columns)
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


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    longest = max(len(name) for _, name in entries)
    columns = max(1, min(len(entries), int(figure.get_figwidth() * 17 // (longest + 6))))
    handles, names = [handle for handle, _ in entries], [label(name, 45) for _, name in entries]
    figure.legend(handles, names, loc="outside lower center", ncols=columns, columnspacing=1.2, handletextpad=0.5)


def axis_name(row: Row) -> str:
    name = wording.metric_label(row)
    return label(name if row["unit"] in name or row["metric"] == "return" else f"{name}, {row['unit']}", 32)


def heat_map(
    axes: Axes,
    values: np.ndarray,
    rows: Sequence[object],
    columns: Sequence[object],
    decimals: int | None,
    cmap: str = HEAT,
    **scale: Any,
) -> Any:
    """Cells that were not played stay blank. With `decimals`, each cell shows its number."""
    image = axes.imshow(np.ma.masked_invalid(values), aspect="auto", cmap=cmap, **scale)
    tilt: Any = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if sum(len(str(c)) + 1 for c in columns) > 34 else {}
    )
    axes.set_xticks(range(len(columns)), [label(name) for name in columns], **tilt)
    axes.set_yticks(range(len(rows)), [label(name) for name in rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if decimals is not None else ():
        if np.isfinite(value):
            brightness = np.dot(image.cmap(image.norm(value))[:3], (0.3, 0.59, 0.11))
            ink = "white" if brightness < 0.5 else "black"
            axes.text(
                column,
                row,
                wording.number(value, decimals or 0).replace("-", "\N{MINUS SIGN}"),
                ha="center",
                va="center",
                color=ink,
                size=7,
            )
    return image
