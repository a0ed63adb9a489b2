"""Count things over each lineup's episodes, chunk by chunk."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.delayed import delayed

from marl_stats.analysis.cohorts import PlayedLineup
from marl_stats.analysis.duplicates import warn_of_unlike_duplicates
from marl_stats.measures.chunks import chunked_inputs, episodes_last
from marl_stats.measures.kernels import Chunk, WorldFacts
from marl_stats.store.datasets import compute
from marl_stats.store.schema import EPISODE

Tally = Callable[[Chunk], dict[Any, np.ndarray]]


def tallies(
    datasets: Sequence[xr.Dataset],
    lineups: Sequence[PlayedLineup],
    world: WorldFacts,
    needs: Sequence[str],
    tally: Tally,
) -> list[dict[Any, np.ndarray]]:
    """For each lineup, the sums over its chunks of what `tally` counts. Stores that lack a variable are skipped."""
    holding = {part.dataset for lineup in lineups for part in lineup.parts}
    inputs = {
        index: {name: array.data for name, array in chunked_inputs(datasets[index], world, needs).items()}
        for index in holding
        if all(name in datasets[index] for name in needs)
    }
    warn_of_unlike_duplicates(datasets, lineups, inputs)
    tasks: dict[int, list[tuple[int, Any]]] = {}
    chunks: dict[int, tuple[dict[str, np.ndarray], tuple]] = {}
    for place, lineup in enumerate(lineups):
        for part in lineup.distinct_parts(lambda index: index in inputs):
            if part.dataset not in chunks:
                chunks[part.dataset] = _delayed_chunks(inputs[part.dataset])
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


def _delayed_chunks(inputs: Mapping[str, Any]) -> tuple[dict[str, np.ndarray], tuple]:
    """Each variable's grid of chunks, and where the grid's rows and columns begin."""
    arrays = {name: dask.array.asarray(array) for name, array in inputs.items()}
    sizes = max(arrays.values(), key=lambda array: array.size).chunks[: len(EPISODE)]
    grids = {
        name: array.rechunk((*sizes, *array.shape[len(EPISODE) :])).to_delayed().reshape([len(size) for size in sizes])
        for name, array in arrays.items()
    }
    return grids, tuple(np.cumsum([0, *size]) for size in sizes)


def _tally_chunk(
    world: WorldFacts, names: list[str], tally: Tally, pick: tuple, *chunks: np.ndarray
) -> dict[Any, np.ndarray]:
    lineup, rows = pick
    rows = rows[~np.isnan(chunks[0][lineup, rows])]
    arrays = {name: episodes_last(chunk[lineup, rows]) for name, chunk in zip(names, chunks, strict=True)}
    return tally(Chunk(world, arrays)) if len(rows) else {}
