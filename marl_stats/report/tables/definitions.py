"""The metrics' definitions, as tables for people."""

from typing import Any

import pandas as pd

from marl_stats.analysis.definitions import SIGNALLING
from marl_stats.report.tables.table import Table


def definition_of(row: Any) -> str:
    """One row of the definitions as sentences."""
    better = "" if row.better == "neither" else f" Better: {row.better}."
    return f"{row.definition} Unit: {row.unit}.{better}"


def definition_tables(frame: pd.DataFrame) -> list[Table]:
    """A table for each set of scenarios."""
    tables = []
    for (scenarios, command), rows in frame.groupby(["scenarios", "command"], sort=False):
        body = []
        for row in rows.itertuples():
            others = f" Also in other worlds with {row.elsewhere}." if row.elsewhere else ""
            body.append([row.metric, definition_of(row) + others])
        title = "All scenarios" if scenarios == "all" else scenarios
        subtitle = "shown by `marl-stats communication`" if command == SIGNALLING else ""
        tables.append(Table(title, subtitle, ["metric", "definition"], body))
    return tables
