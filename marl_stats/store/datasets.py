"""Turn what the user hands to an analysis into whole datasets, and compute on them."""

from functools import partial
from typing import Any

import dask.base
import xarray as xr

from marl_stats.cluster import active_client, require_visible
from marl_stats.errors import MarlStatsError
from marl_stats.naming import RANDOM, user_path
from marl_stats.options import as_list
from marl_stats.store.finding import find_stores
from marl_stats.store.manifest import EXTERNAL, Manifest
from marl_stats.store.metadata import is_store
from marl_stats.store.opening import dataset_in
from marl_stats.store.schema import COORDINATES, EPISODE
from marl_stats.store.snapshot import Snapshot
from marl_stats.store.staleness import warn_of_changed_checkpoints


def datasets_of(*stores: Any) -> list[xr.Dataset]:
    """Datasets as they are, and the stores at or under paths. With neither, those in `outputs/`."""
    given = [store for several in stores for store in as_list(several)]
    datasets = [_without_masked(_whole_episodes(store)) for store in given if isinstance(store, xr.Dataset)]
    paths = [store for store in given if not isinstance(store, xr.Dataset)]
    if datasets and not paths:
        return datasets
    for path in find_stores(paths):
        snapshot = Snapshot.of(path)
        warn_of_changed_checkpoints(path, snapshot.manifest)
        dataset = _whole_episodes(dataset_in(snapshot))
        datasets.append(_without_masked(dataset) if snapshot.is_copy else dataset)
    return datasets


def manifest_of(dataset: xr.Dataset) -> Manifest:
    """The manifest in a dataset's attributes."""
    return Manifest.read(dataset.attrs, name_of(dataset))


def name_of(dataset: xr.Dataset) -> str:
    """The path of a dataset's store, for messages."""
    return str(dataset.encoding.get("source", "The dataset"))


def compute(dataset: xr.Dataset, *lazy: Any) -> tuple:
    """Evaluate lazy results of one dataset, naming it where its chunks cannot be read."""
    if (client := active_client()) and (source := dataset.encoding.get("source")):
        root = user_path(source).absolute()
        require_visible(client, partial(is_store, root), root)
    try:
        return dask.base.compute(*lazy)
    # These are what the codecs raise in a copy that xarray saved, whose chunks we cannot vouch for.
    except (RuntimeError, ValueError, OSError) as error:
        raise MarlStatsError(f"{name_of(dataset)} could not be read and may be damaged: {error}") from error


def _whole_episodes(dataset: xr.Dataset) -> xr.Dataset:
    """Check that a subset drops only lineups, episodes and variables: cut episodes would give wrong numbers."""
    if "level" in dataset.coords:
        raise MarlStatsError("A dataset of several levels is for your own scripts. Give analyses the store's path.")
    manifest, encoding = manifest_of(dataset), dataset.encoding
    for dim in EPISODE:
        if dim in dataset.coords and dim not in dataset.dims:
            labels = [name for name in dataset.coords if dim in getattr(COORDINATES.get(str(name)), "dims", ())]
            dataset = dataset.reset_coords([name for name in labels if name != dim]).expand_dims(dim).set_coords(labels)
        if not dataset.sizes.get(dim):
            raise MarlStatsError(f"{name_of(dataset)} has no {dim} left. Select at least one.")
    for dim, size in manifest.sizes.items():
        if dim not in EPISODE and dim in dataset.coords and dataset[dim].size != size:
            raise MarlStatsError(
                f"{name_of(dataset)} keeps {dataset[dim].size} of its {size} labels along {dim}, so its episodes "
                "are not whole. Select along lineup and episode only."
            )
    if "length" not in dataset and manifest.engine == EXTERNAL:
        raise MarlStatsError(f"{name_of(dataset)} lacks `length`, which says where episodes end. Keep that variable.")
    lazy = {name: labels.variable for name, labels in dataset.coords.items() if labels.chunks}
    dataset = dataset.assign_coords({name: labels.compute() for name, labels in lazy.items()})
    dataset.encoding = encoding
    _refuse_joined(dataset)
    return dataset


def _refuse_joined(dataset: xr.Dataset) -> None:
    """Refuse joined datasets. They keep the first one's attributes, which would misdescribe the others."""
    manifest = manifest_of(dataset)
    repeats = not all(dataset.indexes[dim].is_unique for dim in EPISODE)
    strangers = manifest.lineups and not (
        set(dataset["lineup"].values) <= set(manifest.lineups)
        and set(dataset["source_weights"].values.flat) <= {RANDOM, *(source.weights for source in manifest.sources)}
        and dataset["episode"].values.max() < manifest.sizes["episode"]
    )
    if repeats or strangers:
        raise MarlStatsError(
            f"{name_of(dataset)} repeats lineups or episodes, or has some that its attributes do not describe, as "
            "when stores are joined. Pass the stores separately."
        )


def _without_masked(dataset: xr.Dataset) -> xr.Dataset:
    """Drop the lineups that are all NaN, which `where` leaves without `drop`."""
    if "length" not in dataset:
        return dataset
    (kept,) = compute(dataset, dataset["length"].notnull().any("episode").data)
    if not kept.any():
        raise MarlStatsError(f"{name_of(dataset)} has only masked episodes. Select at least one.")
    return dataset.isel(lineup=kept)
