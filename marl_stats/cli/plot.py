import os
from typing import Any

import click

import marl_stats
from marl_stats import defaults
from marl_stats.cli import options
from marl_stats.errors import MarlStatsError
from marl_stats.naming import user_path


@click.command()
@click.argument("kind", type=click.Choice(defaults.PLOTS), metavar="KIND")
@options.one_metric
@options.agent
@options.episode
@options.lineup
@options.bounds
@click.option("--width", type=float, default=defaults.COLUMN_WIDTH, show_default=True, help="In inches.")
@click.option("--title/--no-title", default=True, help="A paper has its caption in place of a title.")
@options.selection
@options.radius
@click.option("--format", "format_", type=click.Choice(defaults.FIGURE_FORMATS), help="For a folder.  [default: png]")
@click.option("--out", default="outputs/figures", show_default=True, help="A folder, or one .png, .svg or .pdf file.")
def plot(kind: str, stores: tuple[str, ...], format_: str | None, out: str, **more: Any) -> None:
    """Draw a figure for each model, and print the files' paths.

    \b
    KIND is one of:
      trajectories  paths on one start, with landmarks and the goal
      occupancy     where agents spend their steps
      actions       how often each action is taken
      symbols       how often each symbol is sent
      codes         each run's table from goal to symbol
      crossplay     a metric by who plays with whom
      steps         a metric over an episode's steps
      returns       a metric's distribution over episodes
      intervals     estimates and intervals, models side by side
      learning      a metric over incremental checkpoints
      profiles      performance profiles across scenarios
    """
    from marl_stats.report.figures import save_figure

    target = user_path(out)
    if target.suffix and not target.is_dir() and not out.endswith(("/", os.sep)):
        if format_ and target.suffix.lower() != f".{format_}":
            raise MarlStatsError(f"--format {format_} disagrees with the name {target}. Drop one of them.")
        marl_stats.plot(kind, *stores, out=target, progress=True, **more)
        click.echo(target)
        return
    for name, figure in marl_stats.plots(kind, *stores, progress=True, **more).items():
        click.echo(save_figure(figure, target / f"{name}.{format_ or 'png'}"))
