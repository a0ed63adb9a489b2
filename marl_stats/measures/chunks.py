"""Run NumPy kernels over a dataset's chunks, so that no variable is ever whole in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.callbacks import Callback
from dask.delayed import delayed

from marl_stats.analysis.cohorts import PlayedLineup
from marl_stats.measures.metric import Chunk, WorldFacts
from marl_stats.store.datasets import compute
from marl_stats.store.schema import EPISODE, VARIABLES

Kernel = Callable[[Chunk], np.ndarray]
Tally = Callable[[Chunk], dict[Any, np.ndarray]]


def per_episode(
    dataset: xr.Dataset, world: WorldFacts, needs: Sequence[str], kernel: Kernel, columns: int
) -> xr.DataArray:
    """Apply a kernel that gives (column, episode), in one task a chunk, which reads each variable once."""
    arrays = _inputs(dataset, world, needs)
    return xr.apply_ufunc(
        partial(_on_chunk, world, list(arrays), kernel),
        *arrays.values(),
        input_core_dims=[array.dims[len(EPISODE) :] for array in arrays.values()],
        output_core_dims=[["column"]],
        dask="parallelized",
        output_dtypes=[np.float32],
        dask_gufunc_kwargs={"output_sizes": {"column": columns}, "allow_rechunk": True},
        keep_attrs=False,
    )


def tallies(
    datasets: Sequence[xr.Dataset],
    lineups: Sequence[PlayedLineup],
    world: WorldFacts,
    needs: Sequence[str],
    tally: Tally,
) -> list[dict[Any, np.ndarray]]:
    """For each lineup, the sums over its chunks of what `tally` counts. Stores that lack a variable are skipped."""
    tasks: dict[int, list[tuple[int, Any]]] = {}
    chunks: dict[int, tuple[dict[str, np.ndarray], tuple]] = {}
    for place, lineup in enumerate(lineups):
        for part in lineup.distinct_parts(lambda index: all(name in datasets[index] for name in needs)):
            if part.dataset not in chunks:
                chunks[part.dataset] = _delayed_chunks(datasets[part.dataset], world, needs)
            grids, (lineup_edges, episode_edges) = chunks[part.dataset]
            row = int(np.searchsorted(lineup_edges, part.lineup, side="right")) - 1
            wanted = np.sort(np.arange(episode_edges[-1])[part.rows])
            for column, rows in enumerate(np.split(wanted, np.searchsorted(wanted, episode_edges[1:-1]))):
                if len(rows):
                    pick = (part.lineup - lineup_edges[row], rows - episode_edges[column])
                    work = delayed(partial(_tally_chunk, world, list(grids), tally, pick))
                    tasks.setdefault(part.dataset, []).append(
                        (place, work(*(grid[row, column] for grid in grids.values())))
                    )
    totals: list[dict[Any, np.ndarray]] = [{} for _ in lineups]
    for index, placed in tasks.items():
        for (place, _), counts in zip(placed, compute(datasets[index], *(task for _, task in placed)), strict=True):
            totals[place] |= {key: totals[place].get(key, 0) + value for key, value in counts.items()}
    return totals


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


def _inputs(dataset: xr.Dataset, world: WorldFacts, needs: Sequence[str]) -> dict[str, xr.DataArray]:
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


def _delayed_chunks(
    dataset: xr.Dataset, world: WorldFacts, needs: Sequence[str]
) -> tuple[dict[str, np.ndarray], tuple]:
    """Each variable's grid of chunks, and where the grid's rows and columns begin."""
    arrays = {name: dask.array.asarray(array.data) for name, array in _inputs(dataset, world, needs).items()}
    sizes = max(arrays.values(), key=lambda array: array.size).chunks[: len(EPISODE)]
    grids = {
        name: array.rechunk((*sizes, *array.shape[len(EPISODE) :])).to_delayed().reshape([len(size) for size in sizes])
        for name, array in arrays.items()
    }
    return grids, tuple(np.cumsum([0, *size]) for size in sizes)


def _episodes_last(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(rows, 0, -1))


def _on_chunk(world: WorldFacts, names: list[str], kernel: Kernel, *chunks: np.ndarray) -> np.ndarray:
    arrays = {
        name: _episodes_last(chunk.reshape(-1, *chunk.shape[len(EPISODE) :]))
        for name, chunk in zip(names, chunks, strict=True)
    }
    # An episode that `where` has masked has no length, and gives nothing.
    values = np.where(np.isnan(arrays["length"]), np.nan, kernel(Chunk(world, arrays))).astype(np.float32)
    return values.T.reshape(*chunks[0].shape, -1)


def _tally_chunk(
    world: WorldFacts, names: list[str], tally: Tally, pick: tuple, *chunks: np.ndarray
) -> dict[Any, np.ndarray]:
    lineup, rows = pick
    rows = rows[~np.isnan(chunks[0][lineup, rows])]
    arrays = {name: _episodes_last(chunk[lineup, rows]) for name, chunk in zip(names, chunks, strict=True)}
    return tally(Chunk(world, arrays)) if len(rows) else {}
