"""Options that several commands share, and how their results are printed."""

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from marl_stats import defaults

if TYPE_CHECKING:
    import pandas as pd

    from marl_stats.report.table import Table

stores = click.argument("stores", nargs=-1, metavar="[STORE or FOLDER]...")
table_format = click.option(
    "--format",
    "format_",
    type=click.Choice(defaults.TABLE_FORMATS, case_sensitive=False),
    default="table",
    show_default=True,
)
exclude_run = click.option("--exclude-run", multiple=True, metavar="N", help="Leave this run out. Repeatable.")
radius = click.option(
    "--radius",
    type=float,
    default=defaults.REACH_RADIUS,
    show_default=True,
    help="Nearer than this to a landmark is on it.",
)


def pairs(ctx: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in values:
        key, _, value = text.partition("=")
        if not key.strip() or not value:
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}.")
        if found.setdefault(key.strip(), value) != value:
            raise click.BadParameter(f"{key} is given twice.")
    return found


def typed_pairs(ctx: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, Any]:
    return {key: _literal(value.strip()) for key, value in pairs(ctx, option, values).items()}


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def show(frame: "pd.DataFrame", format_: str, tables: Callable[[], Sequence["Table"]]) -> None:
    """Print a result: every row for programs, or its tables for people."""
    from rich.console import Console

    from marl_stats.report import records, table

    if format_ == "table":
        console = Console()
        # A file or a pipe has no width to fold to.
        table.print_tables(tables(), console if console.is_terminal else Console(width=240))
    elif format_ in ("csv", "json"):
        click.echo((records.to_csv if format_ == "csv" else records.to_json)(frame), nl=False)
    else:
        click.echo((table.markdown if format_ == "markdown" else table.latex)(tables()), nl=False)
