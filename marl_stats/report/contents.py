"""Gather everything that a study gives into a `Report`."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from marl_stats.analysis.study import Study
from marl_stats.errors import MarlStatsWarning, spelling, warn
from marl_stats.measures.own_metric import MetricLike
from marl_stats.progress import progress_bar
from marl_stats.report.findings import main_findings
from marl_stats.report.paths import path_shortener
from marl_stats.report.sections import Sections
from marl_stats.report.tables.table import Table
from marl_stats.report.values import Exhibit, Report, Section
from marl_stats.store.datasets import manifest_of, name_of


def report_of(
    open_study: Callable[[], Study],
    title: str,
    excluded: Sequence[object],
    metrics: Sequence[MetricLike],
    folder: Path,
    *,
    progress: bool,
) -> Report:
    """Run every analysis that a study allows, on its headline metrics and `metrics`. Paths start from `folder`."""
    with _cautions() as cautions:
        study = open_study()
        making = Sections(study, metrics)
        sections = []
        with progress_bar("Report", len(making.makers), shown=progress) as advance:
            for make in making.makers:
                sections += [section for section in make() if section.exhibits]
                advance(1)
    exhibits = [exhibit for section in sections for exhibit in section.exhibits]
    shortened = path_shortener(study.datasets, folder)

    def shown(text: str) -> str:
        return shortened(spelling.get()(text))

    findings, doubts = main_findings(exhibits, next(iter(making.metrics), ""), cautions)
    sections.append(_provenance(study, excluded))
    return Report(
        title,
        _with_text(findings, shown),
        _with_text(sections, shown),
        making.replays,
        _with_text([*doubts, *cautions], shown),
    )


@contextmanager
def _cautions() -> Iterator[list[str]]:
    """Yield a list that ends up with each warning once. Whoever is sent the report must see them too."""
    cautions: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MarlStatsWarning)
        yield cautions
    cautions += dict.fromkeys(str(one.message) for one in caught if one.category is MarlStatsWarning)
    for caution in cautions:
        warn(caution)


def _with_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy with all its text changed. A table's source is never shown, and figures only have names."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [_with_text(item, change) for item in value]
    if isinstance(value, Mapping):
        return {key: _with_text(item, change) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in fields(value) if field.name not in ("source", "charts", "cells")]
        return replace(value, **{name: _with_text(getattr(value, name), change) for name in names})
    return value


def _provenance(study: Study, excluded: Sequence[object]) -> Section:
    stores, checkpoints = [], {}
    versions: dict[str, None] = {}
    for dataset in study.used:
        manifest = manifest_of(dataset)
        sizes = [f"{dataset.sizes[dim]:,}" for dim in ("lineup", "episode")]
        rules = f"{manifest.rules} ({manifest.rules_reason})"
        stores.append([name_of(dataset), rules, *sizes, str(manifest.steps), str(manifest.seed)])
        for source in manifest.sources:
            names = [manifest.scenario, f"{source.model}/{source.run}", source.checkpoint]
            checkpoints[source.path, source.sha256] = [*names, source.path, source.sha256]
        versions[", ".join(f"{name} {number}" for name, number in manifest.versions.items())] = None
    header = ["store", "rules", "lineups", "episodes", "steps", "seed"]
    tables = [
        Table("Stores", "", header, stores, [f"Collected with {libraries}." for libraries in versions]),
        Table("Checkpoints", "", ["scenario", "run", "stage", "path", "SHA-256"], list(checkpoints.values())),
    ]
    remarks = [
        f"Written by marl-stats {version('marl-stats')}, with a radius of {study.radius} for reaching a landmark.",
        *(f"{run} is left out." for run in excluded),
        *(f"{old} is shown as {new}." for old, new in study.rename.items()),
    ]
    exhibits = [Exhibit(table.title.lower(), table) for table in tables if table.rows]
    return Section("Provenance", "What was played, and by which files?", exhibits, remarks=remarks)
