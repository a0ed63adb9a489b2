"""Each kind of chart as a Plotly figure: its traces and its layout, as values for JSON."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

from toolz import groupby

from marl_stats.report import wording
from marl_stats.report.charts import Chart, Curve, Curves, Dots, Mark, Matrix
from marl_stats.report.labels import fitted, in_lines, width_of, wrapped
from marl_stats.report.palette import colour_of
from marl_stats.report.tables.table import printable

Json = dict[str, Any]
_SYMBOLS = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x")
_DASHES = ("solid", "dash", "dashdot", "dot")
_DIVERGING = [[0, "#b35806"], [0.5, "#f7f7f7"], [1, "#542788"]]
_CIVIDIS = ("#00224e", "#434e6c", "#7d7c78", "#bcae6c", "#fee838")
# In pixels: a line of text, a letter, and what a figure needs beside its marks.
_LINE, _LETTER, _AROUND = 16, 7, 70
_NAME_WIDTH, _NUMBERED_COLUMNS = 26, 8
_GRID = {"gridcolor": "#e6e6e6", "zeroline": False, "automargin": True}


def figure_of(chart: Chart) -> Json:
    """`leastWidth` is the width below which labels would collide. The page scrolls the figure then."""
    if isinstance(chart, Dots):
        traces, layout, least_width = _dots(chart)
    else:
        traces, layout, least_width = _curves(chart) if isinstance(chart, Curves) else _matrix(chart)
    layout |= {
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1a1a1a"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": "#1a1a1a"}},
        # A drag scrolls the page, as a reader on a phone expects.
        "dragmode": False,
        "legend": {"orientation": "h", "x": 0, "xref": "container", "y": 1, "yref": "container", "yanchor": "top"},
    }
    return {"data": traces, "layout": layout, "leastWidth": least_width}


def _text(text: str) -> str:
    """Plotly reads tags, entities and mathematics in every label."""
    return "<br>".join(escape(printable(line), quote=False) for line in text.splitlines()).replace("$", "&#36;")


def _title(text: str, width: int = 40) -> Json:
    return {"text": _text(wrapped(text, width)), "standoff": 12, "font": {"size": 12}}


def _named(names: Sequence[str], lines: int = 1) -> Json:
    """An axis of names. They are not Plotly's categories, which would merge equal ones and read some as dates."""
    shown = list(map(_text, in_lines(names, _NAME_WIDTH, lines)))
    return {"tickvals": list(range(len(names))), "ticktext": shown, "automargin": True, "zeroline": False}


def _room_for(names: Sequence[str]) -> int:
    return _LETTER * min(max(map(width_of, names), default=0), _NAME_WIDTH)


def _hover(marks: Sequence[Mark]) -> Json:
    return {"hovertext": [_text(mark.text) for mark in marks], "hoverinfo": "text"}


def _reaches(marks: Sequence[Mark]) -> tuple[list[float | None], list[float | None]]:
    """How far each interval reaches up and down."""
    known = [(mark.value, mark.low, mark.high) for mark in marks]
    up = [None if value is None or high is None else high - value for value, _, high in known]
    down = [None if value is None or low is None else value - low for value, low, _ in known]
    return up, down


def _bars(marks: Sequence[Mark]) -> Json:
    up, down = _reaches(marks)
    return {"type": "data", "array": up, "arrayminus": down, "thickness": 1.5, "width": 0}


def _dots(chart: Dots) -> tuple[list[Json], Json, int]:
    traces = []
    for index, own in enumerate(groupby(lambda pair: pair[1].kind, enumerate(chart.dots)).values()):
        marks = [dot.mark for _, dot in own]
        marker = {"color": colour_of(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 8}
        places = {"x": [mark.value for mark in marks], "y": [place for place, _ in own]}
        traces.append({"mode": "markers", "marker": marker, "error_x": _bars(marks), **places, **_hover(marks)})
        traces[-1]["showlegend"] = False
    runs = [(place, mark) for place, dot in enumerate(chart.dots) for mark in dot.runs.values()]
    if runs:
        marker = {"symbol": "line-ns-open", "color": "#555555", "size": 5}
        places = {"x": [mark.value for _, mark in runs], "y": [place + 0.33 for place, _ in runs]}
        traces.append({"name": "each run", "mode": "markers", "marker": marker, **places})
        traces[-1] |= _hover([mark for _, mark in runs]) | {"showlegend": True}
    names = [dot.name for dot in chart.dots]
    lines = 2 if max(map(width_of, names), default=0) > _NAME_WIDTH else 1
    zero = {"zeroline": True, "zerolinecolor": "#555555", "rangemode": "tozero"} if chart.shows_zero else {}
    layout = {
        "xaxis": _GRID | {"title": _title(chart.axis), "nticks": 5, "tickangle": 0} | zero,
        "yaxis": _named(names, lines) | {"range": [len(names) - 0.4, -0.6], "showgrid": False},
        "height": _AROUND + 2 * _LINE + (lines * _LINE + 8 // lines) * len(names),
    }
    return traces, layout, _room_for(names) + 150


def _curves(chart: Curves) -> tuple[list[Json], Json, int]:
    traces = []
    names = fitted([curve.name for curve in chart.curves], _NAME_WIDTH)
    for index, (curve, name) in enumerate(zip(chart.curves, names, strict=True)):
        traces.append(_curve(curve, index) | {"name": _text(name)})
    axis = _GRID | {"title": _title(chart.across)}
    if chart.ticks:
        axis |= {"tickvals": list(chart.ticks), "ticktext": list(map(_text, chart.ticks.values()))}
    layout = {
        "xaxis": axis,
        "yaxis": _GRID | {"title": _title(chart.up, 32)},
        "showlegend": True,
        "height": 280 + 20 * math.ceil(len(names) / 2),
    }
    return traces, layout, 300


def _curve(curve: Curve, index: int) -> Json:
    colour = colour_of(index)
    return {
        "x": curve.places,
        "y": [mark.value for mark in curve.marks],
        "mode": "lines+markers" if len(curve.places) <= 12 else "lines",
        "line": {"color": colour, "dash": _DASHES[index % len(_DASHES)]},
        "marker": {"symbol": _SYMBOLS[index % len(_SYMBOLS)]},
        "error_y": _bars(curve.marks) | {"thickness": 1},
        **_hover(curve.marks),
    }


def _matrix(chart: Matrix) -> tuple[list[Json], Json, int]:
    values = [[mark.value for mark in line] for line in chart.marks]
    bar = {"orientation": "h", "y": 1, "yanchor": "bottom", "ypad": 10, "thickness": 10, "outlinewidth": 0}
    trace: Json = {
        "type": "heatmap",
        "z": values,
        "hoverongaps": False,
        "colorscale": "Cividis",
        "colorbar": bar | {"title": {"text": _text(wrapped(chart.quantity, 36)), "side": "top"}, "nticks": 5},
    }
    if chart.limits:
        trace |= {"zmin": chart.limits[0], "zmax": chart.limits[1]}
        trace["colorbar"]["title"]["text"] += "<br>(some cells are off the scale)"
    if chart.is_centred:
        trace |= {"colorscale": _DIVERGING, "zmid": 0}
    across, down = {"title": _title(chart.across), "showgrid": False}, {"title": _title(chart.down), "showgrid": False}
    if chart.is_map:
        trace |= {"x": chart.columns, "y": chart.rows, "hovertemplate": "%{z}% at %{x}, %{y}<extra></extra>"}
        # A root scale keeps the paths visible beside the cells where agents come to rest.
        trace["colorscale"] = [[(place / 4) ** 3, colour] for place, colour in enumerate(_CIVIDIS)]
        square = {"automargin": True, "constrain": "domain", "zeroline": False}
        return [trace], {"xaxis": across | square, "yaxis": down | square | {"scaleanchor": "x"}, "height": 330}, 260
    rows, columns = list(map(str, chart.rows)), list(map(str, chart.columns))
    trace |= {"hovertext": [_hover(line)["hovertext"] for line in chart.marks], "hoverinfo": "text"}
    cell = _LINE - 2
    if len(columns) <= _NUMBERED_COLUMNS:
        cell, decimals = 44, wording.decimals_for({"estimate": value} for line in values for value in line)
        trace |= {"text": [[wording.number(value, decimals) for value in line] for line in values]}
        trace |= {"texttemplate": "%{text}", "textfont": {"size": 11}}
    is_upright = _room_for(columns) > cell - 6
    row_height = 30 if len(rows) <= _NUMBERED_COLUMNS else _LINE
    layout = {
        "xaxis": across | _named(columns) | {"tickangle": -90 if is_upright else 0},
        "yaxis": down | _named(rows) | {"autorange": "reversed"},
        "height": 2 * _AROUND + row_height * len(rows) + (_room_for(columns) if is_upright else _LINE),
    }
    return [trace], layout, _room_for(rows) + 50 + cell * len(columns)
