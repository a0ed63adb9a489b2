"""Prepare a dataset's chunks for NumPy kernels, so that no variable is ever whole in memory."""

import itertools
from collections.abc import Iterator, Sequence

import dask.array
import numpy as np
import xarray as xr
from dask.system import CPU_COUNT
from toolz import partition_all

from marl_stats import defaults
from marl_stats.cluster import active_client
from marl_stats.errors import MarlStatsError
from marl_stats.measures.kernels import PLACES, WorldFacts
from marl_stats.store.datasets import manifest_of
from marl_stats.store.schema import EPISODE, VARIABLES

_OF_GOALS = ("goal_position", "squared_goal_distance")
# With fewer, threads idle while a slab's last chunk is finished. More take more memory.
CHUNKS_PER_THREAD = 8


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
        solid=labels("agent_solid" if "agent_solid" in dataset.coords else "movable", False),
        obstacle_radii=dataset["obstacle_radius"].values if "obstacle_radius" in dataset.coords else np.empty(0),
        has_goals=any(name in dataset or name in manifest_of(dataset).variables for name in _OF_GOALS),
        plain_landmarks=_has_plain_landmarks(dataset),
    )


def _has_plain_landmarks(dataset: xr.Dataset) -> bool:
    collected = {*dataset, *manifest_of(dataset).variables}
    may_move = collected & {"landmark_path", "final_landmark_path"} or manifest_of(dataset).rules.startswith("vmas:")
    if "landmark" not in dataset.coords or may_move:
        return False
    kinds = [name.rstrip("0123456789") for name in dataset["landmark"].values.tolist()]
    traits = [dataset[name].values.tolist() for name in ("landmark_radius", "landmark_solid") if name in dataset.coords]
    return len(set(zip(kinds, *traits, strict=True))) == 1 and not kinds[0].startswith("obstacle")


def slabs_of(array: xr.DataArray) -> Iterator[tuple[slice, slice]]:
    """Cut an array's lineups and episodes into rectangles of whole chunks, with a few chunks for each thread."""
    client = active_client()
    threads = max(CPU_COUNT, sum(client.nthreads().values()) if client else 0)
    of_lineups, of_episodes = (array.chunksizes.get(dim, (array.sizes[dim],)) for dim in EPISODE)
    width = min(len(of_episodes), threads * CHUNKS_PER_THREAD)
    return itertools.product(_spans(of_lineups, threads * CHUNKS_PER_THREAD // width), _spans(of_episodes, width))


def _spans(sizes: Sequence[int], at_once: int) -> list[slice]:
    edges = itertools.accumulate(map(sum, partition_all(at_once, sizes)), initial=0)
    return [slice(first, end) for first, end in itertools.pairwise(edges)]


def chunked_inputs(dataset: xr.Dataset, world: WorldFacts, needs: Sequence[str]) -> dict[str, xr.DataArray]:
    """The variables with their dimensions in order, and whole episodes in each chunk."""
    if "length" not in dataset:
        shape = tuple(dataset.sizes[dim] for dim in EPISODE)
        dataset = dataset.assign(length=(EPISODE, np.full(shape, world.steps, np.float32)))
    if set(PLACES) & set(needs):
        chunks = dict(next((one.chunksizes for one in dataset.data_vars.values() if one.chunks), {}))
        ranges = (dask.array.arange(dataset.sizes[dim], chunks=(chunks.get(dim, -1),)) for dim in EPISODE)
        indices = dask.array.meshgrid(*ranges, indexing="ij")
        dataset = dataset.assign({name: (EPISODE, one) for name, one in zip(PLACES, indices, strict=True)})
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
