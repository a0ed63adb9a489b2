"""Run NumPy kernels over a dataset's chunks, so that no variable is ever whole in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from dask.callbacks import Callback

from marl_stats import defaults
from marl_stats.measures.kernels import Chunk, WorldFacts
from marl_stats.store.datasets import manifest_of
from marl_stats.store.schema import EPISODE, VARIABLES

Kernel = Callable[[Chunk], np.ndarray]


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


def per_episode(
    dataset: xr.Dataset, world: WorldFacts, needs: Sequence[str], kernel: Kernel, columns: int
) -> xr.DataArray:
    """Apply a kernel that gives (column, episode), in one task a chunk, which reads each variable once."""
    arrays = chunked_inputs(dataset, world, needs)
    return xr.apply_ufunc(
        partial(_on_chunk, world, list(arrays), kernel),
        *arrays.values(),
        input_core_dims=[array.dims[len(EPISODE) :] for array in arrays.values()],
        output_core_dims=[["column"]],
        dask="parallelized",
        output_dtypes=[np.float64],
        dask_gufunc_kwargs={"output_sizes": {"column": columns}, "allow_rechunk": True},
        keep_attrs=False,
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
    arrays = {}
    for name in dict.fromkeys(["length", *needs]):
        dims = VARIABLES[name].dims if name in VARIABLES else dataset[name].dims
        array = dataset[name].reset_coords(drop=True).transpose(*dims)
        arrays[name] = array.chunk(dict.fromkeys(dims[len(EPISODE) :], -1)) if array.chunks else array
    return arrays


def episodes_last(rows: np.ndarray) -> np.ndarray:
    """Rows of episodes, laid out as kernels take them."""
    return np.ascontiguousarray(np.moveaxis(rows, 0, -1))


def _on_chunk(world: WorldFacts, names: list[str], kernel: Kernel, *chunks: np.ndarray) -> np.ndarray:
    arrays = {
        name: episodes_last(chunk.reshape(-1, *chunk.shape[len(EPISODE) :]))
        for name, chunk in zip(names, chunks, strict=True)
    }
    # An episode that `where` has masked has no length, and gives nothing.
    values = np.where(np.isnan(arrays["length"]), np.nan, kernel(Chunk(world, arrays)))
    return values.T.reshape(*chunks[0].shape, -1)
