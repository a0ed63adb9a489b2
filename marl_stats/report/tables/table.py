"""A table of plain text, and its forms for people. Names are users' text, so every form escapes them."""

import io
import re
from collections.abc import Sequence
from csv import writer as csv_writer
from dataclasses import dataclass, replace

import rich.box
import rich.console
import rich.table
from rich.text import Text

from marl_stats.interchange.text import as_text
from marl_stats.naming import as_unicode
from marl_stats.report.charts import Chart
from marl_stats.report.wording import DOUBT_MARK, Row

_NUMERIC = re.compile(r"(?:[ ,(\[]*+-?[0-9][0-9,]*+(?:\.[0-9]++)?[)\]]?)*")
# Python calls these unprintable, but Persian, Chinese and other names need them.
_SPACES_AND_JOINERS = "\u00a0\u3000\u200c\u200d"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, a bare [ or * would be read as an argument of it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': "''",
}


@dataclass(frozen=True)
class Table:
    """A table whose cells are already text, ready for the terminal, Markdown, LaTeX or HTML."""

    title: str
    subtitle: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    # How many of the first columns name a group of rows. Print says each group's name once.
    grouped_by: int = 0
    # For a report: the result's rows behind the table, its figures, and what stands for it where it is large.
    source: Sequence[Row] = ()
    charts: Sequence[Chart] = ()
    brief: "Table | None" = None

    @property
    def printed_rows(self) -> list[list[str]]:
        count = self.grouped_by
        return [
            [*[""] * count, *row[count:]] if index and row[:count] == self.rows[index - 1][:count] else list(row)
            for index, row in enumerate(self.rows)
        ]

    @property
    def numeric(self) -> list[bool]:
        """The columns to align on the right."""
        columns = ([row[index] for row in self.rows] for index in range(len(self.header)))
        return [any(cells) and all(map(_is_number, cells)) for cells in columns]


def _is_number(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell)) or cell.startswith("none")


def with_notes(tables: Sequence[Table], notes: Sequence[str]) -> list[Table]:
    """The tables, with notes that hold for all of them added to the last."""
    return [*tables[:-1], replace(tables[-1], notes=[*tables[-1].notes, *notes])] if tables else []


def printable(text: str) -> str:
    """Text without control characters, which could drive a terminal or break a row."""
    return "".join(one if one.isprintable() or one in _SPACES_AND_JOINERS else "?" for one in as_unicode(text))


def print_tables(tables: Sequence[Table], console: rich.console.Console) -> None:
    """Print tables to a terminal."""
    for index, table in enumerate(tables):
        if index:
            console.print()
        console.print(Text(printable(table.title), "bold"))
        if table.subtitle:
            console.print(Text(printable(table.subtitle), "dim"))
        widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
        # Columns move closer together before anything is folded.
        padding = (0, 1) if sum(widths) + 2 * (len(widths) - 1) <= console.width else (0, 0)
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=padding
        )
        for name, numeric in zip(table.header, table.numeric, strict=True):
            # A number is folded, never cut short: a lost digit would look like another number.
            grid.add_column(Text(printable(name)), justify="right" if numeric else "left", overflow="fold")
        for row in table.printed_rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        if table.rows:
            console.print(grid)
        for note in table.notes:
            console.print(Text(printable(note)), soft_wrap=not console.is_terminal)


def markdown(tables: Sequence[Table]) -> str:
    """The tables as Markdown."""

    def escaped(text: str) -> str:
        if _NUMERIC.fullmatch(text):
            return text
        # An underscore inside a word starts no emphasis.
        return re.sub(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    blocks = []
    for table in tables:
        blocks.append(f"**{escaped(table.title)}**" + (f" ({escaped(table.subtitle)})" if table.subtitle else ""))
        lines = [line([escaped(cell) for cell in row]) for row in (table.header, *table.printed_rows)]
        lines.insert(1, line(["--:" if numeric else ":--" for numeric in table.numeric]))
        if table.rows:
            blocks.append("\n".join(lines))
        blocks += map(escaped, table.notes)
    return "\n\n".join(blocks) + "\n"


def csv(table: Table) -> str:
    """A table's cells as CSV, in which no text can be taken for a spreadsheet formula."""
    text = io.StringIO()
    lines = (
        [cell if _NUMERIC.fullmatch(cell) else as_text(cell) for cell in row] for row in (table.header, *table.rows)
    )
    csv_writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def latex(tables: Sequence[Table]) -> str:
    """The tables as LaTeX floats, for a document that loads booktabs. Their notes stand below them."""

    def escaped(text: str) -> str:
        if text and _NUMERIC.fullmatch(text):
            return "$" + re.sub(r",(?=[0-9])", "{,}", text).replace(" (", r"\ (") + "$"
        return "".join(_LATEX.get(character, character) for character in printable(text)).replace("--", "-{}-")

    def line(cells: Sequence[str]) -> str:
        return "    " + " & ".join(escaped(cell) for cell in cells) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}"]
    for table in tables:
        caption = f"{table.title} ({table.subtitle})." if table.subtitle else f"{table.title}."
        # A doubt belongs to what the table shows.
        doubts = [note for note in table.notes if note.startswith(DOUBT_MARK)]
        caption = " ".join([caption, *(doubt.replace(". ", ": ", 1) for doubt in doubts)])
        others = " ".join(note for note in table.notes if note not in doubts)
        notes = [rf"  \par\smallskip{{\footnotesize\raggedright {escaped(others)}\par}}"] if others else []
        lines += [
            r"\begin{table}[htbp]",
            r"  \centering\small",
            rf"  \caption{{{escaped(caption)}}}",
            rf"  \begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
            r"    \toprule",
            line(table.header),
            r"    \midrule",
            *map(line, table.printed_rows),
            r"    \bottomrule",
            r"  \end{tabular}",
            *notes,
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)
