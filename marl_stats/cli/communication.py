from typing import Any

import click

import marl_stats
from marl_stats.cli import options


@click.command()
@options.by_lineup
@options.selection
@options.table_format
def communication(stores: tuple[str, ...], format_: str, **more: Any) -> None:
    """Measure what agents say, and whether it is heard.

    Shows the signalling measures, each run's table from goal to symbol, how far runs agree, and the listening
    tests of `collect --listening`.
    """
    from marl_stats.report.tables.communication import as_one_frame, communication_tables

    result = marl_stats.communication(*stores, progress=True, **more)
    options.show(
        as_one_frame(result), format_, lambda: communication_tables(result, by_lineup=bool(more["by"])), result.findings
    )
