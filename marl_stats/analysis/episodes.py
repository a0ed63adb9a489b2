"""Reduce a dataset, chunk by chunk, to a few numbers for each episode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from marl_stats import defaults
from marl_stats.analysis.inputs import name_of
from marl_stats.analysis.metrics import METRICS, metric_named
from marl_stats.analysis.metrics.metric import Cast, Episodes, Metric, Recipe
from marl_stats.errors import MarlStatsError
from marl_stats.store.schema import EPISODE, VARIABLES

SELECTIONS = ("headline", "all")


@dataclass(frozen=True)
class Column:
    """A metric of one agent, of a side (named in `agent`), or of the whole team or world (None)."""

    metric: str
    agent: str | None = None
    side: str | None = None


def cast_of(dataset: xr.Dataset, radius: float = defaults.REACH_RADIUS) -> Cast:
    if not 0 < radius < np.inf:
        raise MarlStatsError(f"--radius takes a positive distance, not {radius}.")

    def labels(name: str, fallback: object) -> np.ndarray:
        return dataset[name].values if name in dataset.coords else np.full(dataset.sizes["agent"], fallback)

    return Cast(
        agents=tuple(dataset["agent"].values.tolist()),
        sides=dataset["side"].values,
        movable=labels("movable", False),
        radii=labels("agent_radius", np.nan),
        speakers=tuple(dataset["speaker"].values.tolist()) if "speaker" in dataset.coords else (),
        steps=dataset.attrs["steps"],
        reach_radius=radius,
    )


def why_not(metric: Metric, dataset: xr.Dataset) -> str | None:
    """The reason that a dataset cannot give a metric, if there is one."""
    if not metric.applies_to(dataset.attrs["scenario"]):
        return f"it is a metric of {', '.join(metric.scenarios or ())}, not of {dataset.attrs['scenario']}"
    if _recipe(metric, dataset) is None:
        return f"it needs {', '.join(name for name in metric.recipes[0].needs if name not in dataset)}, which it lacks"
    if metric.seats and not metric.seats(cast_of(dataset)).any():
        return "none of its agents has that metric"
    return None


def chosen_metrics(names: Sequence[str], datasets: Sequence[xr.Dataset]) -> list[list[Metric]]:
    """For each dataset, the wanted metrics that it can give. A named one that none can give is refused."""
    named = [metric_named(name) for name in names if name not in SELECTIONS]
    for metric in named:
        reasons = [(why_not(metric, dataset), dataset) for dataset in datasets]
        # Another scenario's store is simply not meant; a store that lacks a variable would skew the result.
        lacking = [pair for pair in reasons if pair[0] and metric.applies_to(pair[1].attrs["scenario"])]
        if lacking or all(reason for reason, _ in reasons):
            reason, dataset = (lacking or reasons)[0]
            raise MarlStatsError(
                f"{name_of(dataset)} cannot give {metric.name}: {reason}. `marl-stats metrics` lists the metrics."
            )

    def wanted(scenario: str) -> list[Metric]:
        headlines = [metric for metric in METRICS.values() if "headline" in names and metric.is_headline_in(scenario)]
        return list(dict.fromkeys([*headlines, *named, *(METRICS.values() if "all" in names else ())]))

    return [[metric for metric in wanted(data.attrs["scenario"]) if not why_not(metric, data)] for data in datasets]


def subjects(metric: Metric, cast: Cast) -> dict[Column, np.ndarray | None]:
    """The columns of a metric, each with the seats that it averages."""
    if metric.seats is None:
        return {Column(metric.name): None}
    seats = np.flatnonzero(metric.seats(cast))
    columns: dict[Column, np.ndarray | None] = {}
    sides = list(dict.fromkeys(cast.sides.tolist()))
    for side in sides:
        members = seats[cast.sides[seats] == side]
        if len(sides) == 1:
            columns[Column(metric.name, None, side)] = members
        elif len(members) > 1:
            columns[Column(metric.name, side, side)] = members
        columns |= {Column(metric.name, cast.agents[seat], side): np.array([seat]) for seat in members}
    return columns


def episode_table(dataset: xr.Dataset, metrics: Sequence[Metric], radius: float) -> tuple[list[Column], xr.DataArray]:
    """The columns, and their lazy values (lineup, episode, column)."""
    cast = cast_of(dataset, radius)
    recipes = [(recipe, subjects(metric, cast)) for metric in metrics if (recipe := _recipe(metric, dataset))]
    columns = [column for _, wanted in recipes for column in wanted]

    def kernel(episodes: Episodes) -> np.ndarray:
        rows = []
        for recipe, wanted in recipes:
            values = recipe.kernel(episodes)
            rows += [values if seats is None else values[seats].mean(axis=0) for seats in wanted.values()]
        return np.stack(rows)

    needs = [name for recipe, _ in recipes for name in recipe.needs]
    return columns, per_episode(dataset, cast, needs, kernel, {"column": len(columns)})


def per_episode(
    dataset: xr.Dataset,
    cast: Cast,
    needs: Sequence[str],
    kernel: Callable[[Episodes], np.ndarray],
    sizes: dict[str, int],
) -> xr.DataArray:
    """Apply a kernel that gives (*sizes, episode) in one task a chunk, which reads each variable once."""
    if "length" not in dataset:
        dataset = dataset.assign(length=dataset["lineup"].notnull() * dataset["episode"].notnull() * float(cast.steps))
    names = list(dict.fromkeys(["length", *needs]))
    cores = [list(VARIABLES[name].dims[len(EPISODE) :]) for name in names]
    arrays = [
        array.chunk(dict.fromkeys(core, -1)) if array.chunks else array
        for name, core in zip(names, cores, strict=True)
        for array in [dataset[name].reset_coords(drop=True).transpose(*EPISODE, *core)]
    ]
    return xr.apply_ufunc(
        partial(_on_chunk, cast, names, kernel),
        *arrays,
        input_core_dims=cores,
        output_core_dims=[list(sizes)],
        dask="parallelized",
        output_dtypes=[np.float32],
        dask_gufunc_kwargs={"output_sizes": sizes, "allow_rechunk": True},
        keep_attrs=False,
    )


def _on_chunk(
    cast: Cast, names: list[str], kernel: Callable[[Episodes], np.ndarray], *chunks: np.ndarray
) -> np.ndarray:
    shape = chunks[0].shape
    arrays = {
        name: np.ascontiguousarray(np.moveaxis(chunk.reshape(-1, *chunk.shape[len(EPISODE) :]), 0, -1))
        for name, chunk in zip(names, chunks, strict=True)
    }
    # An episode that `where` has masked has no length, and gives nothing.
    values = np.where(np.isnan(arrays["length"]), np.nan, kernel(Episodes(cast, arrays))).astype(np.float32)
    return np.moveaxis(values, -1, 0).reshape(*shape, *values.shape[:-1])


def _recipe(metric: Metric, dataset: xr.Dataset) -> Recipe | None:
    return next((recipe for recipe in metric.recipes if all(name in dataset for name in recipe.needs)), None)
