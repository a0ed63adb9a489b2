from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@options.selection
@options.radius
@click.option("--title", default="Evaluation report", show_default=True)
@click.option("--out", default="outputs/report.html", show_default=True, metavar="FILE")
def report(stores: tuple[str, ...], **more: Any) -> None:
    """Write findings, tables and figures to one HTML file.

    The file needs nothing else, so it can be sent as it is. Prints its path.
    """
    click.echo(marl_stats.write_report(*stores, progress=True, **more))
