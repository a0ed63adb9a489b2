import click

import marl_stats
from marl_stats.cli import options


@click.command()
@click.option("--scenario", metavar="NAME", help="Only this scenario's.")
@options.table_format
def metrics(scenario: str | None, format_: str) -> None:
    """List the metrics with their definitions."""
    from marl_stats.report.tables.definitions import definition_tables

    definitions = marl_stats.metrics(scenario)
    options.show(definitions, format_, lambda: definition_tables(definitions))
