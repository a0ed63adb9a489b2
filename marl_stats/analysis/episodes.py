"""Join the episode tables of a study's stores into one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.analysis.cohorts import DEPARTURES, Cohort, Part, PlayedLineup
from marl_stats.analysis.duplicates import warn_of_unlike_duplicates
from marl_stats.analysis.groups import group_of
from marl_stats.analysis.scores import lazy_tables
from marl_stats.analysis.study import Study
from marl_stats.errors import MarlStatsError
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import listed
from marl_stats.progress import progress_bar
from marl_stats.store.datasets import manifest_of
from marl_stats.store.schema import EPISODE

_SOURCES = {"source_model": "model", "source_run": "run", "source_checkpoint": "stage", "source_weights": "weights"}


def episodes_of(study: Study, *metrics: MetricLike) -> xr.Dataset:
    """A row for each lineup and seed. Episodes that several stores hold appear once."""
    worlds = {f"{one.conditions.scenario} ({', '.join(one.agents)})": one for one in study.cohorts}
    if len(worlds) > 1 or len({one.sides for one in study.cohorts}) > 1:
        raise MarlStatsError(
            f"One table holds one scenario with one set of agents and sides, and these stores have {listed(worlds)}. "
            "Choose one with `scenario`, or give only its stores."
        )
    rows: dict[tuple[int, int], tuple[Cohort, PlayedLineup, list[Part]]] = {}
    played = [(part, cohort, lineup) for cohort in study.cohorts for lineup in cohort.included for part in lineup.parts]
    for part, cohort, lineup in sorted(played, key=lambda one: (one[0].dataset, one[0].lineup)):
        seed = manifest_of(study.datasets[part.dataset]).seed
        rows.setdefault((id(lineup), seed), (cohort, lineup, []))[-1].append(part)
    cohorts, lineups, parts = zip(*rows.values(), strict=True)
    episodes = np.unique(np.concatenate([part.episodes for part, *_ in played]))

    variables: dict[object, xr.Variable] = {}
    tables = _tables(study, metrics)
    for row, own in enumerate(parts):
        # Where stores hold the same episode, the first one's value stays, as in every analysis.
        for part in reversed(own):
            places = np.searchsorted(episodes, part.episodes)
            for name, source in tables.get(part.dataset, {}).items():
                if name not in variables:
                    blank = np.full((len(rows), len(episodes), *source.shape[len(EPISODE) :]), np.nan)
                    variables[name] = xr.Variable(source.dims, blank, source.attrs)
                variables[name].values[row, places] = source.values[part.lineup, part.rows]

    described = [vars(cohort.conditions) | {"seed": seed} for cohort, (_, seed) in zip(cohorts, rows, strict=True)]
    coordinates = {key: ("lineup", [one[key] for one in described]) for key in described[0]}
    coordinates = {key: own for key, own in coordinates.items() if key not in DEPARTURES or any(own[1])}
    table = xr.Dataset(variables, coordinates).assign_coords(
        lineup=_distinct([lineup.label for lineup in lineups], [one["model"] for one in described]),
        episode=episodes,
        agent=list(cohorts[0].agents),
        side=("agent", list(cohorts[0].sides)),
        group=("lineup", [group_of(lineup.seating) for lineup in lineups]),
    )
    for name, field in _SOURCES.items():
        table.coords[name] = ("lineup", "agent"), [[getattr(one, field) for one in own.seating] for own in lineups]
    for name, dims in (("source_hash", ("lineup", "agent")), ("mixed", ("lineup",))):
        if all(name in dataset.coords for dataset in study.used):
            table.coords[name] = dims, [study.datasets[part.dataset][name].values[part.lineup] for part, *_ in parts]
    return table


def _tables(study: Study, metrics: Sequence[MetricLike]) -> dict[int, dict[Any, xr.Variable]]:
    """The variables of each dataset's table, in memory."""
    lazy = lazy_tables(study.datasets, study.cohorts, metrics, study.radius)
    with progress_bar("Reading episodes", sum(table.size for table in lazy.values()), shown=study.progress) as advance:
        tables: dict[int, dict[Any, xr.Variable]] = {
            index: dict(table.load(advance).data_vars.variables) for index, table in lazy.items()
        }
    arrays = {index: {name: variable.values for name, variable in table.items()} for index, table in tables.items()}
    warn_of_unlike_duplicates(study.datasets, (one for cohort in study.cohorts for one in cohort.included), arrays)
    return tables


def _distinct(labels: list[str], models: list[str]) -> list[str]:
    """Labels that clash get their model's name, and those that still do a number."""
    if len(set(labels)) < len(labels) and len(set(models)) > 1:
        labels = [f"{model}/{label}" for model, label in zip(models, labels, strict=True)]
    seen, distinct = Counter[str](), []
    for label in labels:
        seen[label] += 1
        distinct.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
    return distinct
