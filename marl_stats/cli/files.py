"""The commands that write files, and print their paths."""

import os
from typing import Any

import click

import marl_stats
from marl_stats import defaults
from marl_stats.cli.flags import command_of
from marl_stats.errors import MarlStatsError
from marl_stats.naming import user_path

_KINDS = "".join(f"\n  {kind:14}{shows}" for kind, shows in defaults.PLOTS.items())


@command_of(marl_stats.plots)
@click.option("--format", "format_", type=click.Choice(defaults.FIGURE_FORMATS), help="For a folder.  [default: png]")
@click.option("--out", default="outputs/figures", show_default=True, help="A folder, or one .png, .svg or .pdf file.")
def plot(kind: str, format_: str | None, out: str, stores: tuple[str, ...] = (), **options: Any) -> None:
    """Draw a figure for each model, and print the files' paths."""
    from marl_stats.report.figures.kinds import save_figure

    target = user_path(out)
    if target.suffix and not target.is_dir() and not out.endswith(("/", os.sep)):
        if format_ and target.suffix.lower() != f".{format_}":
            raise MarlStatsError(f"--format {format_} disagrees with the name {target}. Drop one of them.")
        marl_stats.plot(kind, *stores, out=target, **options)
        click.echo(target)
        return
    for name, figure in marl_stats.plots(kind, *stores, **options).items():
        click.echo(save_figure(figure, target / f"{name}.{format_ or 'png'}"))


plot.help = f"{plot.help}\n\n\b\nKIND is one of:{_KINDS}"


@command_of(marl_stats.replay)
def replay(**options: Any) -> None:
    """Animate lineups side by side on one start.

    Needs only the store (by default the one in outputs/), and no display. Prints the file's path.
    """
    click.echo(marl_stats.replay(**options))


@command_of(marl_stats.write_report)
def report(stores: tuple[str, ...] = (), **options: Any) -> None:
    """Write findings, tables and figures to one HTML file.

    The file needs nothing else, so it can be sent as it is. Prints its path.
    """
    click.echo(marl_stats.write_report(*stores, **options))


@command_of(marl_stats.export)
def export(stores: tuple[str, ...] = (), **options: Any) -> None:
    """Write each episode's metrics for other tools, and print the file's path."""
    click.echo(marl_stats.export(*stores, **options))


@command_of(marl_stats.import_arrays, "import")
def import_arrays(folder: str, **options: Any) -> None:
    """Turn a folder of all_*.npy arrays into a store, and print its path."""
    click.echo(marl_stats.import_arrays(folder, **options))
