"""The metrics' definitions, as tables for people."""

from collections.abc import Iterable

import pandas as pd

from marl_stats.analysis.definitions import SIGNALLING
from marl_stats.report.tables.table import Table


def definition_tables(frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[Table]:
    """A table for each set of scenarios."""
    frame = frame if only is None else frame[frame["metric"].isin(list(only))]
    tables = []
    for (scenarios, command), rows in frame.groupby(["scenarios", "command"], sort=False):
        body = []
        for row in rows.itertuples():
            better = "" if row.better == "neither" else f" Better: {row.better}."
            others = f" Also in other worlds with {row.elsewhere}." if row.elsewhere and only is None else ""
            body.append([row.metric, f"{row.definition} Unit: {row.unit}.{better}{others}"])
        title = "All scenarios" if scenarios == "all" else scenarios
        subtitle = "shown by `marl-stats communication`" if command == SIGNALLING else ""
        tables.append(Table(title, subtitle, ["metric", "definition"], body))
    return tables
