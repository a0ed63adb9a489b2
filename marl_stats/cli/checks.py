"""The commands that describe and check what is on disk."""

import json
from typing import Any

import click

import marl_stats
from marl_stats.cli import printing
from marl_stats.cli.flags import as_flags, command_of
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed


@command_of(marl_stats.inspect)
@click.option("--format", "format_", type=click.Choice(["table", "json"]), default="table", show_default=True)
def inspect(format_: str, **options: Any) -> None:
    """Describe a checkpoint, a models folder or a store.

    A checkpoint is played under each rule set beside random play, to see which of them it rules out.
    Where its file does not say how its network is run, the plausible readings are tried and ranked.
    """
    from marl_stats.report.tables.description import description_tables

    about = marl_stats.inspect(**options)
    if format_ == "json":
        click.echo(json.dumps(about, indent=1))
    else:
        printing.print_tables(description_tables(about))


@command_of(marl_stats.verify)
def verify(store: str, **options: Any) -> None:
    """Check a store's chunks, and replay some steps in the real mpe2.

    The exit status is 1 where a file is missing or damaged, or a step differs by more than float32 explains.
    """
    result = marl_stats.verify(store, **options)
    if result.damaged:
        raise MarlStatsError(
            f"{store} is damaged: {listed(result.damaged, most=5)}. Restore it, or collect it again with --overwrite."
        )
    if result.chunks:
        click.echo(f"All {result.chunks:,} chunks are present and sound.")
    for note in result.notes:
        click.echo(as_flags(note))
    if result.differences:
        name = max(result.differences, key=result.differences.__getitem__)
        click.echo(
            f"Replayed {result.replayed_steps:,} steps in mpe2. The largest difference is "
            f"{result.differences[name]:.2g}, in {name}."
        )
    if not result.ok:
        raise MarlStatsError(
            f"{store} does not agree with the installed mpe2. Collect it again, and report this if it stays."
        )


@command_of(marl_stats.check_port, "check-port")
def check_port(scenario: str, **options: Any) -> None:
    """Check a scenario against the environment that it was ported from.

    The original plays at random, and the port takes each step from the same state. The first observation, reward or
    position that differs is named, and the exit status is then 1.
    """
    result = marl_stats.check_port(scenario, **options)
    if result.difference:
        raise MarlStatsError(
            f"{result.scenario} differs from the original under the {result.rules} rules. {result.difference.message}"
        )
    click.echo(
        f"{result.scenario} agrees with the original under the {result.rules} rules, in {result.steps:,} steps and "
        f"in the spread of {result.starts:,} starts."
    )
