"""Turn what the user hands to an analysis into whole datasets, and compute on them."""

import json
from collections.abc import Iterable
from typing import Any

import dask.base
import xarray as xr

from marl_stats.arguments import as_list
from marl_stats.errors import MarlStatsError
from marl_stats.naming import PathLike
from marl_stats.store.opening import find_stores, open_store
from marl_stats.store.schema import COORDINATES, EPISODE, VERSION_ATTRIBUTE

Store = PathLike | xr.Dataset
Stores = Store | Iterable[Store]


def datasets_of(*stores: Stores) -> list[xr.Dataset]:
    """Datasets as they are, and the stores at or under paths. With neither, those in `outputs/`."""
    given = [store for several in stores for store in as_list(several)]
    datasets = [store for store in given if isinstance(store, xr.Dataset)]
    paths = [store for store in given if not isinstance(store, xr.Dataset)]
    if paths or not datasets:
        datasets += [open_store(path) for path in find_stores(paths)]
    return [_whole_episodes(dataset) for dataset in datasets]


def name_of(dataset: xr.Dataset) -> str:
    return str(dataset.encoding.get("source", "The dataset"))


def compute(dataset: xr.Dataset, *lazy: Any) -> tuple:
    """Evaluate lazy results of one dataset, naming it where its chunks cannot be read."""
    try:
        return dask.base.compute(*lazy)
    # These are what the codecs raise in a copy that xarray saved, whose chunks we cannot vouch for.
    except (RuntimeError, ValueError, OSError) as error:
        raise MarlStatsError(f"{name_of(dataset)} could not be read and may be damaged: {error}") from error


def _whole_episodes(dataset: xr.Dataset) -> xr.Dataset:
    """A subset may drop lineups, episodes and variables. Cut episodes would give wrong numbers."""
    if VERSION_ATTRIBUTE not in dataset.attrs:
        raise MarlStatsError(f"{name_of(dataset)} lacks marl-stats' attributes. Open it with marl_stats.open.")
    encoding = dataset.encoding
    for dim in EPISODE:
        if dim in dataset.coords and dim not in dataset.dims:
            labels = [name for name in dataset.coords if dim in getattr(COORDINATES.get(str(name)), "dims", ())]
            dataset = dataset.reset_coords([name for name in labels if name != dim]).expand_dims(dim).set_coords(labels)
        if not dataset.sizes.get(dim):
            raise MarlStatsError(f"{name_of(dataset)} has no {dim} left. Select at least one.")
    for dim, size in json.loads(dataset.attrs["plan"])["sizes"].items():
        if dim not in EPISODE and dim in dataset.coords and dataset[dim].size != size:
            raise MarlStatsError(
                f"{name_of(dataset)} keeps {dataset[dim].size} of its {size} labels along {dim}, so its episodes "
                "are not whole. Select along lineup and episode only."
            )
    dataset = dataset.assign_coords(
        {name: labels.variable.compute() for name, labels in dataset.coords.items() if labels.chunks}
    )
    dataset.encoding = encoding
    return dataset
