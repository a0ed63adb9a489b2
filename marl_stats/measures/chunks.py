"""Prepare a dataset's chunks for NumPy kernels, so that no variable is ever whole in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from dask.callbacks import Callback

from marl_stats import defaults
from marl_stats.errors import MarlStatsError
from marl_stats.measures.kernels import PLACES, WorldFacts
from marl_stats.store.datasets import manifest_of
from marl_stats.store.schema import EPISODE, VARIABLES


def facts_of(dataset: xr.Dataset, radius: float = defaults.REACH_RADIUS) -> WorldFacts:
    """What the kernels know of a dataset's world."""

    def labels(name: str, fallback: object) -> np.ndarray:
        return dataset[name].values if name in dataset.coords else np.full(dataset.sizes["agent"], fallback)

    agents = tuple(dataset["agent"].values.tolist())
    speakers = tuple(dataset["speaker"].values.tolist()) if "speaker" in dataset.coords else ()
    features = labels("feature_name", "").reshape(len(agents), -1).tolist()
    hears = [
        [agent != speaker and f"{speaker}_symbol_0" in seen for agent, seen in zip(agents, features, strict=True)]
        for speaker in speakers
    ]
    return WorldFacts(
        agents=agents,
        sides=dataset["side"].values,
        movable=labels("movable", False),
        radii=labels("agent_radius", np.nan),
        speakers=speakers,
        hears=np.array(hears, dtype=bool).reshape(len(speakers), len(agents)),
        steps=manifest_of(dataset).steps,
        reach_radius=radius,
    )


@contextmanager
def reporting_tasks(advance: Callable[[int], None], total: int) -> Iterator[None]:
    """Spread `total` over the tasks of a local Dask computation."""
    reported = 0

    def after_task(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
        nonlocal reported
        finished = len(state["finished"])
        due = total * finished // (finished + sum(len(state[kind]) for kind in ("ready", "waiting", "running")))
        advance(due - reported)
        reported = due

    with Callback(posttask=after_task):
        yield
    advance(total - reported)


def chunked_inputs(dataset: xr.Dataset, world: WorldFacts, needs: Sequence[str]) -> dict[str, xr.DataArray]:
    """The variables with their dimensions in order, and whole episodes in each chunk."""
    if "length" not in dataset:
        shape = tuple(dataset.sizes[dim] for dim in EPISODE)
        dataset = dataset.assign(length=(EPISODE, np.full(shape, world.steps, np.float32)))
    if set(PLACES) & set(needs):
        indices = xr.broadcast(*(xr.DataArray(np.arange(dataset.sizes[dim]), dims=dim) for dim in EPISODE))
        chunks = dict(next((one.chunksizes for one in dataset.data_vars.values() if one.chunks), {}))
        chunks = {dim: chunks[dim] for dim in EPISODE if dim in chunks}
        dataset = dataset.assign({name: one.chunk(chunks) for name, one in zip(PLACES, indices, strict=True)})
    arrays = {}
    for name in dict.fromkeys(["length", *needs]):
        if not set(EPISODE) <= set(dataset[name].dims):
            raise MarlStatsError(f"A recipe needs {name}, which does not vary by episode. Take it from chunk.world.")
        array = in_order(dataset, name)
        arrays[name] = array.chunk(dict.fromkeys(array.dims[len(EPISODE) :], -1)) if array.chunks else array
    return arrays


def in_order(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """A variable without its coordinates, and with its dimensions in the store's order."""
    dims = VARIABLES[name].dims if name in VARIABLES else (*EPISODE, ...)
    return dataset[name].reset_coords(drop=True).transpose(*dims)


def episodes_last(rows: np.ndarray) -> np.ndarray:
    """Rows of episodes, laid out as kernels take them."""
    return np.ascontiguousarray(np.moveaxis(rows, 0, -1))
