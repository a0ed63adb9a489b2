"""One exhibit as HTML: its table, with its figures beside it and its replay below."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from marl_stats.report.charts import Chart, Curves, Dots, Matrix
from marl_stats.report.html.markup import bullets, folded, packed_json, table_html, text
from marl_stats.report.html.plotly_figures import figure_of
from marl_stats.report.tables.table import Table, csv, latex, printable
from marl_stats.report.values import Exhibit

# Beyond these, a table's brief form stands for it.
_MOST_ROWS, _MOST_COLUMNS = 16, 11
_FIRST_ROWS, _FIRST_COLUMNS, _FIRST_NOTES = 12, 7, 3
_MOST_BRIEF_ROWS = 50
_LEAST_PANE = 300  # pixels


def exhibit_html(exhibit: Exhibit, terms: Mapping[str, str], *, is_in_overview: bool) -> str:
    """`terms` explains the table's headings."""
    table = exhibit.table
    about = {facet: list(map(printable, values)) for facet, values in exhibit.about.items()}
    figures = [figure_of(chart) for chart in table.charts]
    panes = [f'<div class="tables">{_tables(table, terms)}{_notes(table.notes)}</div>'] if table.rows else []
    if figures:
        drawn = "".join(map(_figure, table.charts, figures))
        least = max(_LEAST_PANE, *(figure["leastWidth"] for figure in figures))
        panes.append(f'<div class="figures scripted" style="--least:{least}px">{drawn}</div>')
    parts = [
        f"<h3>{text(table.title)}</h3>",
        *(f'<p class="conditions">{text(line)}</p>' for line in (exhibit.definition, table.subtitle) if line),
        f'<div class="panes">{"".join(panes)}</div>',
        "" if table.rows else _notes(table.notes),
        _player(exhibit) if exhibit.replay else "",
    ]
    if exhibit.gif:
        source = f"data:image/gif;base64,{base64.b64encode(exhibit.gif).decode()}"
        parts.append(f'<img src="{source}" alt="{text(table.title)}">')
    # Without scripts, there would be a heading over nothing.
    kind = "exhibit" if table.rows or table.notes or exhibit.gif else "exhibit scripted"
    kind += "" if is_in_overview else " further"
    opening = f'<article id="{exhibit.key}" class="{kind}" data-about="{text(json.dumps(about))}" tabindex="-1">'
    return f"{opening}{''.join(parts)}</article>\n"


def _tables(table: Table, terms: Mapping[str, str]) -> str:
    if len(table.rows) <= _MOST_ROWS and len(table.header) <= _MOST_COLUMNS:
        return _copyable(table, terms)
    brief = table.brief if table.brief and table.brief.rows else _corner(table)
    if len(brief.rows) > _MOST_BRIEF_ROWS:
        brief = _corner(brief)
    whole = f"Show the whole table: {len(table.rows):,} rows, {len(table.header):,} columns"
    return (
        f'<div class="brief">{_copyable(brief, terms)}{bullets(brief.notes, "notes")}</div>'
        f"{folded(whole, _copyable(table, terms))}"
    )


def _corner(table: Table) -> Table:
    columns = len(table.header) if len(table.header) <= _MOST_COLUMNS else _FIRST_COLUMNS
    rows = [row[:columns] for row in table.rows[:_FIRST_ROWS]]
    return replace(table, header=table.header[:columns], rows=rows, notes=["This is only the start of the table."])


def _copyable(table: Table, terms: Mapping[str, str]) -> str:
    buttons = "".join(f'<button data-copy="{form.lower()}">Copy {form}</button>' for form in ("LaTeX", "CSV"))
    copies = packed_json({"latex": latex([table]), "csv": csv(table)})
    return (
        f'<div class="table"><div class="scroll" tabindex="0" role="region" aria-label="{text(table.title)}">'
        f'{table_html(table, terms)}</div><p class="tools scripted">{buttons}</p>{copies}</div>'
    )


def _notes(notes: Sequence[str]) -> str:
    if len(notes) <= _FIRST_NOTES + 1:
        return bullets(notes, "notes") if notes else ""
    others = notes[_FIRST_NOTES:]
    return bullets(notes[:_FIRST_NOTES], "notes") + folded(f"{len(others):,} more notes", bullets(others, "notes"))


def _figure(chart: Chart, figure: Mapping) -> str:
    if isinstance(chart, Dots):
        words = f"{chart.axis}, with intervals"
    else:
        words = f"{chart.up} by {chart.across}" if isinstance(chart, Curves) else f"{chart.quantity}, as colours"
    # The room is kept from the start, so that nothing jumps when the figure is drawn.
    size = f"height:{figure['layout']['height']}px;min-width:{figure['leastWidth']}px"
    return (
        f'<figure><div class="scroll" tabindex="0" role="img" aria-label="{text(words)}">'
        f'<div class="plot" style="{size}"></div></div>'
        f'<p class="tools"><button data-save>Save SVG</button></p>{packed_json(figure)}</figure>'
    )


def _player(exhibit: Exhibit) -> str:
    menus = hint = ""
    if exhibit.cells:
        matrix = exhibit.table.charts[0]
        assert isinstance(matrix, Matrix)
        hint = "Click a cell of the matrix, or choose its runs here, to watch that lineup beside its runs' own teams."
        for name, seat, runs in (("row", matrix.down, matrix.rows), ("column", matrix.across, matrix.columns)):
            options = "".join(f"<option>{text(str(run))}</option>" for run in runs)
            menus += f'<label>{text(seat)} <select name="{name}">{options}</select></label>'
    return (
        f'<div class="player scripted" data-replay="{exhibit.replay}"><p class="hint">{hint}</p>'
        f'<p class="tools">{menus}<button data-play>Play</button>'
        '<label>Time <input type="range" min="0" value="0"></label>'
        '<button data-save>Save SVG</button></p><div class="clips"></div><p class="legend"></p>'
        f"{packed_json(exhibit.cells)}</div>"
    )
