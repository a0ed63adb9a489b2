from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@options.one_metric
@options.each_agent
@options.selection
@options.radius
@options.table_format
def crossplay(stores: tuple[str, ...], each_agent: bool, format_: str, **more: Any) -> None:
    """Show who does well with whom.

    Two seats or sides give a matrix. More give the score by the number of distinct runs, and each run's effect
    in each seat.
    """
    from marl_stats.report.tables.cross_play import cross_play_tables

    result = marl_stats.crossplay(*stores, progress=True, **more)
    options.show(result, format_, lambda: cross_play_tables(result, each_agent=each_agent))
