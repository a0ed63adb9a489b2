import click

import marl_stats
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed


@click.command()
@click.argument("store")
@click.option("--sample", type=int, default=500, show_default=True, help="Steps to replay in the real mpe2.")
def verify(store: str, sample: int) -> None:
    """Check a store's chunks, and replay some steps in the real mpe2.

    The exit status is 1 where a chunk is missing or damaged, or a step differs by more than float32 explains.
    """
    result = marl_stats.verify(store, sample=sample, progress=True)
    if result.damaged:
        raise MarlStatsError(
            f"{store} is damaged: {listed(result.damaged, most=5)}. Restore it, or collect it again with --overwrite."
        )
    if result.chunks:
        click.echo(f"All {result.chunks:,} chunks are present and sound.")
    for note in result.notes:
        click.echo(note)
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
