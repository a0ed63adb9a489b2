from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@options.stores
@click.option(
    "--metric",
    multiple=True,
    metavar="NAME",
    help="A metric, 'headline' or 'all'. Repeatable.  [default: headline; all in csv and json]",
)
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(["lineup", "agent"]),
    help="Show each lineup, or each agent beside its team. Repeatable.",
)
@options.exclude_run
@options.radius
@options.table_format
def summarize(stores: tuple[str, ...], metric: tuple[str, ...], by: tuple[str, ...], format_: str, **more: Any) -> None:
    """Estimate metrics with 95% intervals, for self-play, cross-play and their gap.

    Reads the given stores, and all stores under the given folders (outputs/ by default).
    """
    from marl_stats.report.summary_tables import summary_tables

    summary = marl_stats.summarize(
        *stores,
        metric=metric or ("all" if format_ in ("csv", "json") else "headline"),
        by="lineup" if "lineup" in by else None,
        progress=True,
        **more,
    )
    options.show(summary, format_, lambda: summary_tables(summary, each_agent="agent" in by))
