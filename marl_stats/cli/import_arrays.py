from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command("import")
@click.argument("folder")
@click.option("--scenario", required=True, metavar="NAME", help="The scenario that was played.")
@click.option(
    "--rules", metavar="NAME", help="The simulator that played it.  [default: by the name's version, else iqbal]"
)
@click.option(
    "--env-arg",
    "env_args",
    multiple=True,
    metavar="KEY=VALUE",
    callback=options.typed_pairs,
    help="Counts other than the usual. Repeatable.",
)
@click.option("--model", metavar="NAME", help="[default: from the path]")
@click.option("--run", metavar="N", help="[default: from the path]")
@click.option(
    "--mixed/--no-mixed", default=None, help="Whether agents came from different runs.  [default: in stats_mixed]"
)
@click.option("--out", metavar="PATH", help="[default: in outputs/]")
@click.option("--overwrite", is_flag=True, help="Replace the store at --out.")
def import_arrays(folder: str, **more: Any) -> None:
    """Turn a folder of all_*.npy arrays into a store, and print its path."""
    click.echo(marl_stats.import_arrays(folder, **more))
