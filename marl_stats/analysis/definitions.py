"""What the metrics mean, from their declarations."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from marl_stats.analysis.communication import listening_metrics
from marl_stats.analysis.signalling import MEASURES
from marl_stats.errors import unknown
from marl_stats.measures.metric import METRICS
from marl_stats.naming import plain_scenario

SIGNALLING = "communication"


def definitions_of(scenario: str | None = None) -> pd.DataFrame:
    """The name, unit, better direction and definition of each metric, or of those of one scenario."""
    scenarios = sorted({name for metric in METRICS.values() for name in metric.scenarios or ()})
    scenario = scenario and plain_scenario(scenario)
    if scenario is not None and scenario not in scenarios:
        raise unknown("scenario", scenario, scenarios)
    rows = []
    for metric in METRICS.values():
        if scenario is None or metric.applies_to(scenario):
            where = ", ".join(metric.scenarios or ["all"])
            others = metric.elsewhere.words if metric.elsewhere else ""
            rows.append((metric.name, metric.unit, metric.better, where, "summarize", metric.definition, others))
    spoken = dict.fromkeys(name for metric in listening_metrics() for name in metric.scenarios or ())
    if scenario is None or scenario in spoken:
        rows += [
            (name, unit, "neither", ", ".join(spoken), SIGNALLING, text, "a channel")
            for name, (unit, text) in MEASURES.items()
        ]
    return pd.DataFrame(rows, columns=["metric", "unit", "better", "scenarios", "command", "definition", "elsewhere"])


def with_definitions_in(tables: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """All definitions, with those that these episode tables' attributes give for their users' own metrics."""
    rows = {row["metric"]: row for row in definitions_of().to_dict("records") if row["command"] != SIGNALLING}
    for name, about in (pair for table in tables for pair in table.items()):
        if name not in rows or rows[name]["definition"] != about["definition"]:
            said = {"unit": about["unit"] or "none", "better": about["direction"], "definition": about["definition"]}
            rows[name] = {"metric": name, "scenarios": "all", "command": "summarize", "elsewhere": "", **said}
    return pd.DataFrame(rows.values())
