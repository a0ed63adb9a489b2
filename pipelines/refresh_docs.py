"""Rewrite the tables that the docs take from declarations in the code. A test checks that they are current."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from marl_stats.analysis.communication import MEASURES
from marl_stats.analysis.metrics import METRICS
from marl_stats.analysis.metrics.metric import Metric
from marl_stats.store.schema import COORDINATES, VARIABLES, Variable

DOCS = Path(__file__).parent.parent / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def variable_table(variables: Iterable[Variable]) -> str:
    rows = ([f"`{variable.name}`", ", ".join(variable.dims), variable.description] for variable in variables)
    return table(["Name", "Dimensions", "Holds"], rows)


def metric_row(metric: Metric) -> list[str]:
    scenarios = [
        name.removeprefix("simple_") + "★" * metric.is_headline_in(name) for name in metric.scenarios or ["all"]
    ]
    return [f"`{metric.name}`", ", ".join(scenarios), metric.unit, metric.better, metric.definition]


def refreshed(text: str) -> str:
    tables = {
        "variables": variable_table(VARIABLES.values()),
        "coordinates": variable_table(COORDINATES.values()),
        "signalling": table(
            ["Measure", "Unit", "Definition"], ([f"`{name}`", *words] for name, words in MEASURES.items())
        ),
        "metrics": table(["Metric", "Scenarios", "Unit", "Better", "Definition"], map(metric_row, METRICS.values())),
    }
    return re.sub(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", lambda m: m[1] + tables[m[2]] + m[3], text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
