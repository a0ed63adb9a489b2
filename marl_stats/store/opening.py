"""Open stores as plain xarray datasets."""

import asyncio
from typing import Any

import xarray as xr
from dask.local import get_sync
from zarr.core.buffer import Buffer
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from marl_stats.errors import MarlStatsError
from marl_stats.naming import PathLike, is_remote, user_path
from marl_stats.store.metadata import damage, reaching
from marl_stats.store.snapshot import ChunkGuard, Snapshot


class _CheckedStore(WrapperStore):
    """A Zarr store that refuses a missing, damaged or foreign chunk. Zarr alone reads a missing one as fill values."""

    guard: ChunkGuard

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Buffer | None:
        with reaching(self.guard.name):
            value = await super().get(key, *args, **kwargs)
        if is_remote(self.guard.name):
            # The check may wait for a request of its own, which must not hold up Zarr's other reads.
            return await asyncio.to_thread(self._checked, key, value)
        return self._checked(key, value)

    def get_sync(self, key: str, **kwargs: Any) -> Buffer | None:
        with reaching(self.guard.name):
            return self._checked(key, self._store.get_sync(key, **kwargs))

    def _checked(self, key: str, value: Buffer | None) -> Buffer | None:
        if fault := self.guard.fault_in(key, None if value is None else value.as_numpy_array()):
            raise damage(self.guard.name, f"the chunk {fault}")
        return value


def open_store(path: PathLike) -> xr.Dataset:
    """Open a store lazily, with its coordinates in memory so that `groupby` and `where` work on them.

    Reading raises `MarlStatsError` where a chunk is not the one that the store had when it was opened.
    """
    return dataset_in(Snapshot.of(user_path(path)))


def dataset_in(snapshot: Snapshot) -> xr.Dataset:
    """The dataset that a snapshot describes."""
    path = snapshot.guard.name
    if is_remote(path):
        store = _CheckedStore(FsspecStore.from_url(str(path), read_only=True))
    else:
        store = _CheckedStore(LocalStore(path.absolute(), read_only=True))
    store.guard = snapshot.guard
    try:
        dataset = xr.open_zarr(store, consolidated=bool(snapshot.root.get("consolidated_metadata")))
        lazy = {name: labels.variable for name, labels in dataset.coords.items() if labels.chunks}
        dataset = dataset.assign_coords(xr.Dataset(lazy).load(scheduler=get_sync, optimize_graph=False).variables)
    except MarlStatsError:
        raise
    except Exception as error:  # Zarr and xarray raise many kinds, on metadata that no seal vouches for.
        snapshot.guard.require_unchanged()
        raise damage(path, f"xarray cannot open it ({error})") from error
    # Our chunk sizes would stop a subset from being saved again.
    dataset = dataset.drop_encoding()
    dataset.encoding["source"] = str(path)
    return dataset
