import json

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@click.argument("path")
@click.option("--scenario", metavar="NAME", help="Try a checkpoint in this scenario only.")
@click.option("--format", "format_", type=click.Choice(["table", "json"]), default="table", show_default=True)
def inspect(path: str, scenario: str | None, format_: str) -> None:
    """Describe a checkpoint, a models folder or a store.

    A checkpoint is played under each rule set beside random play, to see which of them it rules out.
    """
    from marl_stats.report.tables.description import description_tables

    about = marl_stats.inspect(path, scenario=scenario, progress=True)
    if format_ == "json":
        click.echo(json.dumps(about, indent=1))
    else:
        options.print_tables(description_tables(about))
