from typing import Any

import click

import marl_stats
from marl_stats import defaults
from marl_stats.cli import options


@click.command()
@click.argument("store", required=False)
@options.episode
@options.lineup
@options.one_metric
@options.agent
@click.option("--fps", type=float, default=defaults.FPS, show_default=True)
@click.option("--out", metavar="FILE", help="A .gif or .mp4 file.  [default: a GIF beside the store]")
@click.option("--overwrite", is_flag=True, help="Replace the file at --out.")
def replay(store: str | None, **more: Any) -> None:
    """Animate lineups side by side on one start.

    Needs only the store (by default the one in outputs/), and no display. Prints the file's path.
    """
    click.echo(marl_stats.replay(store, progress=True, **more))
