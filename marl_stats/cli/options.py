"""Options that several commands share, and how their results are printed."""

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from marl_stats import defaults
from marl_stats.errors import note

if TYPE_CHECKING:
    import pandas as pd

    from marl_stats.report.tables.table import Table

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


scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
each_agent = click.option("--each-agent", is_flag=True, help="Show each agent beside its team or side.")
one_metric = click.option("--metric", default="return", show_default=True, help="`marl-stats metrics` lists them.")
agent = click.option("--agent", metavar="NAME", help="The agent or side whose metric is meant.")
episode = click.option(
    "--episode", default="median", show_default=True, help="An index, or the first lineup's best, median or worst."
)
lineup = click.option(
    "--lineup", multiple=True, metavar="LABEL", help="Repeatable.  [default: an own team, and two near it]"
)
by_lineup = click.option("--by", type=click.Choice(["lineup"]), help="Show each lineup on its own.")


def selection(command: Callable[..., None]) -> Callable[..., None]:
    """The stores that an analysis reads, and the options that narrow them."""
    scenario = click.option("--scenario", metavar="NAME", help="Only this scenario.")
    model = click.option("--model", multiple=True, metavar="NAME", help="Only this model. Repeatable.")
    return stores(scenario(model(exclude_run(command))))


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


def _ranges(ctx: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, tuple[float, float]]:
    try:
        ends = {key: text.split(",") for key, text in pairs(ctx, option, values).items()}
        return {key: (float(zero), float(one)) for key, (zero, one) in ends.items()}
    except ValueError:
        raise click.BadParameter(f"it takes {option.metavar}, such as simple_spread=-40,-10.") from None


bounds = click.option(
    "--bounds",
    multiple=True,
    metavar="SCENARIO=WORST,BEST",
    callback=_ranges,
    help="The values that count as 0 and 1 across scenarios. Repeatable.  [default: the worst and the best run]",
)


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def show(
    frame: "pd.DataFrame", format_: str, tables: Callable[[], Sequence["Table"]], findings: Sequence[str] = ()
) -> None:
    """Print a result: every row for programs, or its tables for people."""
    from marl_stats.interchange import text as records
    from marl_stats.report.tables import table

    if format_ == "table":
        print_tables([*[table.Table("Findings", "", [], [], findings)] * bool(findings), *tables()])
    elif format_ in ("csv", "json"):
        click.echo((records.to_csv if format_ == "csv" else records.to_json)(frame), nl=False)
    else:
        for finding in findings:
            note(finding)
        click.echo((table.markdown if format_ == "markdown" else table.latex)(tables()), nl=False)


def print_tables(tables: Sequence["Table"]) -> None:
    from rich.console import Console

    from marl_stats.report.tables import table

    console = Console()
    # A file or a pipe has no width to fold to.
    table.print_tables(tables, console if console.is_terminal else Console(width=240))
