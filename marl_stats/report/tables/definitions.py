"""The metrics' definitions, as tables for people."""

from collections.abc import Iterable

import pandas as pd

from marl_stats.analysis.definitions import SIGNALLING
from marl_stats.report.tables.table import Table


def definition_tables(frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[Table]:
    """A table for each set of scenarios."""
    frame = frame if only is None else frame[frame["metric"].isin(list(only))]
    return [
        Table(
            "All scenarios" if scenarios == "all" else scenarios,
            "shown by `marl-stats communication`" if command == SIGNALLING else "",
            ["metric", "definition"],
            [
                [
                    row.metric,
                    f"{row.definition} Unit: {row.unit}."
                    + (f" Better: {row.better}." if row.better != "neither" else ""),
                ]
                for row in rows.itertuples()
            ],
        )
        for (scenarios, command), rows in frame.groupby(["scenarios", "command"], sort=False)
    ]
