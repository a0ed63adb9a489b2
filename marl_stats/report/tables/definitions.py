"""What the metrics mean, from their declarations."""

from collections.abc import Iterable

import pandas as pd

from marl_stats.analysis.communication import MEASURES
from marl_stats.errors import unknown
from marl_stats.measures.metrics import METRICS
from marl_stats.naming import plain_scenario
from marl_stats.report.tables.table import Table

_SIGNALLING = "communication"


def metrics(scenario: str | None = None) -> pd.DataFrame:
    """The name, unit, better direction and definition of each metric, or of those of one scenario."""
    scenarios = sorted({name for metric in METRICS.values() for name in metric.scenarios or ()})
    scenario = scenario and plain_scenario(scenario)
    if scenario is not None and scenario not in scenarios:
        raise unknown("scenario", scenario, scenarios)
    rows = [
        (
            metric.name,
            metric.unit,
            metric.better,
            ", ".join(metric.scenarios or ["all"]),
            "summarize",
            metric.definition,
        )
        for metric in METRICS.values()
        if scenario is None or metric.applies_to(scenario)
    ]
    spoken = METRICS["causal_influence"]
    if scenario is None or spoken.applies_to(scenario):
        where = ", ".join(spoken.scenarios or ())
        rows += [(name, unit, "neither", where, _SIGNALLING, text) for name, (unit, text) in MEASURES.items()]
    return pd.DataFrame(rows, columns=["metric", "unit", "better", "scenarios", "command", "definition"])


def definition_tables(frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[Table]:
    """A table for each set of scenarios."""
    frame = frame if only is None else frame[frame["metric"].isin(list(only))]
    return [
        Table(
            "All scenarios" if scenarios == "all" else scenarios,
            "shown by `marl-stats communication`" if command == _SIGNALLING else "",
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
