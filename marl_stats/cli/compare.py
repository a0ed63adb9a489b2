from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@options.one_metric
@options.bounds
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="For the bootstrap across scenarios."
)
@options.each_agent
@options.selection
@options.radius
@options.table_format
def compare(stores: tuple[str, ...], each_agent: bool, format_: str, **more: Any) -> None:
    """Compare models over their training runs.

    Gives differences and the probability of improvement; across scenarios the interquartile mean, the optimality
    gap and performance profiles; and learning curves from `collect --incremental all`.
    """
    from marl_stats.report.tables.comparison import comparison_tables

    result = marl_stats.compare(*stores, progress=True, **more)
    options.show(result, format_, lambda: comparison_tables(result, each_agent=each_agent))
