"""How results show in Jupyter. They stay what they are: data frames, figures and paths."""

import base64
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from marl_stats.analysis.communication import Communication
from marl_stats.report.html.markup import bullets, table_html, text
from marl_stats.report.tables.communication import communication_tables
from marl_stats.report.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_AN_INCH = 140


def tables_html(tables: Sequence[Table]) -> str:
    """The tables that a command prints, for a notebook's own style."""
    parts = []
    for table in tables:
        parts.append(f"<p><strong>{text(table.title)}</strong><br><small>{text(table.subtitle)}</small></p>")
        parts.append(table_html(replace(table, rows=table.printed_rows), {}) if table.rows else "")
        parts.append(f"<small>{bullets(table.notes)}</small>" if table.notes else "")
    # Jupyter would read what stands between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def shown_as(frame: pd.DataFrame, tables_of: Callable[[pd.DataFrame], Sequence[Table]]) -> pd.DataFrame:
    """The frame, which now shows as these tables. A selection from it, or the frame after a change, shows as usual."""
    original, reference = frame.copy(), weakref.ref(frame)

    def html() -> str | None:
        current = reference()
        if current is not None and len(current) and current.equals(original):
            return tables_html(tables_of(original))
        return None if current is None else pd.DataFrame._repr_html_(current)

    object.__setattr__(frame, "_repr_html_", html)
    return frame


def with_tables(result: Communication, *, by_lineup: bool) -> Communication:
    """The result of `communication`, which now shows as its findings and tables."""
    vars(result)["_repr_html_"] = partial(_communication_html, replace(result), by_lineup)
    return result


def _communication_html(result: Communication, by_lineup: bool) -> str:
    return tables_html(
        [Table("Findings", "", [], [], result.findings), *communication_tables(result, by_lineup=by_lineup)]
    )


def with_picture(figure: "Figure") -> "Figure":
    """The figure, which now shows whether or not pyplot has been used."""
    vars(figure)["_repr_html_"] = partial(_figure_html, figure)
    return figure


def _figure_html(figure: "Figure") -> str:
    from marl_stats.report.figures.kinds import rendered

    data = base64.b64encode(rendered(figure, "png")).decode()
    return f'<img src="data:image/png;base64,{data}" width="{figure.get_figwidth() * _PIXELS_AN_INCH:.0f}" alt="">'


class Animation(type(Path())):  # type: ignore[misc]
    """The path of a GIF or a video, which plays."""

    def _repr_html_(self) -> str | None:
        if self.suffix.lower() not in (".gif", ".mp4") or not self.is_file():
            return None
        data = base64.b64encode(self.read_bytes()).decode()
        if self.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{data}" alt="{text(self.stem)}">'
        return f'<video src="data:video/mp4;base64,{data}" controls autoplay loop muted></video>'

    def __repr__(self) -> str:
        return repr(Path(self))
