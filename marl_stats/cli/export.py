from typing import Any

import click

import marl_stats
from marl_stats import defaults
from marl_stats.cli import options


@click.command()
@click.option("--format", type=click.Choice(defaults.EXPORT_FORMATS), help="[default: by the name of --out, else csv]")
@click.option("--out", metavar="FILE", help="[default: in outputs/]")
@click.option(
    "--metric", multiple=True, default=["all"], show_default=True, help="A metric, 'headline' or 'all'. Repeatable."
)
@options.selection
@options.radius
def export(stores: tuple[str, ...], **more: Any) -> None:
    """Write each episode's metrics for other tools, and print the file's path."""
    click.echo(marl_stats.export(*stores, progress=True, **more))
