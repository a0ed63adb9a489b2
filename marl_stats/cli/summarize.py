from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@click.option(
    "--metric",
    multiple=True,
    metavar="NAME",
    help="A metric, 'headline' or 'all'. Repeatable.  [default: headline; all in csv and json]",
)
@options.by_lineup
@options.each_agent
@options.selection
@options.radius
@options.scheduler
@options.table_format
def summarize(stores: tuple[str, ...], metric: tuple[str, ...], each_agent: bool, format_: str, **more: Any) -> None:
    """Estimate metrics for self-play, cross-play and their gap.

    Reads the given stores, and all stores under the given folders (outputs/ by default).
    """
    from marl_stats.report.tables.summary import summary_tables

    usual = "all" if format_ in ("csv", "json") else "headline"
    summary = marl_stats.summarize(*stores, metric=metric or usual, progress=True, **more)
    options.show(summary, format_, lambda: summary_tables(summary, each_agent=each_agent))
