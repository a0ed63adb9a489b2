"""Print a command's result, for people or for programs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from marl_stats.errors import note

if TYPE_CHECKING:
    import pandas as pd

    from marl_stats.report.tables.table import Table

_FORMATS = click.Choice(["table", "csv", "json", "markdown", "latex"], case_sensitive=False)
table_format = click.option(
    "--format", "format_", type=_FORMATS, default="table", show_default=True, help="How to print."
)
each_agent = click.option("--each-agent", is_flag=True, help="Show each agent beside its team or side.")


def show(
    frame: "pd.DataFrame", format_: str, tables: Callable[[], Sequence["Table"]], findings: Sequence[str] = ()
) -> None:
    """Print a result: every row for programs, or its tables for people."""
    from marl_stats.interchange import text
    from marl_stats.report.tables import table

    if format_ == "table":
        opening = [table.Table("Findings", "", [], [], findings)] if findings else []
        print_tables([*opening, *tables()])
    elif format_ in ("csv", "json"):
        click.echo((text.to_csv if format_ == "csv" else text.to_json)(frame), nl=False)
    else:
        for finding in findings:
            note(finding)
        click.echo((table.markdown if format_ == "markdown" else table.latex)(tables()), nl=False)


def print_tables(tables: Sequence["Table"]) -> None:
    """Print tables to standard output."""
    from rich.console import Console

    from marl_stats.report.tables import table

    console = Console()
    # A file or a pipe has no width to fold to.
    table.print_tables(tables, console if console.is_terminal else Console(width=240))
