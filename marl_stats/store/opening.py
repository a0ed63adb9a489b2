"""Open stores as plain xarray datasets."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import xarray as xr
from dask.local import get_sync
from zarr.core.buffer import Buffer
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import DEFAULT_FOLDER, PathLike, is_remote, natural_key, user_path
from marl_stats.store import chunks, metadata


class _CheckedStore(WrapperStore):
    """A Zarr store that names a missing or damaged chunk. Zarr alone reads a missing one as fill values."""

    root: Path
    gapless: frozenset[str] = frozenset()

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Buffer | None:
        return self._checked(key, await super().get(key, *args, **kwargs))

    def get_sync(self, key: str, **kwargs: Any) -> Buffer | None:
        return self._checked(key, self._store.get_sync(key, **kwargs))

    def _checked(self, key: str, value: Buffer | None) -> Buffer | None:
        array, _, name = key.rpartition("/")
        is_chunk = array in self.gapless and name.startswith(f"c{chunks.SEPARATOR}")
        if is_chunk and (value is None or not chunks.is_sound(value.to_bytes())):
            raise MarlStatsError(
                f"{self.root} is damaged: the chunk {key} {'is missing' if value is None else 'fails its checksum'}. "
                "Restore the store, or collect it again with `overwrite=True`."
            )
        return value


def open_store(path: PathLike) -> xr.Dataset:
    """Open a store lazily, with its coordinates in memory so that `groupby` and `where` work on them.

    A missing or damaged chunk raises `MarlStatsError` when it is read.
    """
    folder = user_path(path)
    metadata.read_manifest(folder)
    if is_remote(folder):
        store = _CheckedStore(FsspecStore.from_url(str(folder), read_only=True))
    else:
        store = _CheckedStore(LocalStore(folder.absolute(), read_only=True))
    store.root, store.gapless = folder, frozenset(metadata.gapless_arrays(folder))
    dataset = xr.open_zarr(store, consolidated=bool(metadata.read_root(folder).get("consolidated_metadata")))
    lazy = {name: labels.variable for name, labels in dataset.coords.items() if labels.chunks}
    dataset = dataset.assign_coords({name: labels.compute(scheduler=get_sync) for name, labels in lazy.items()})
    # Our chunk sizes would stop a subset from being saved again.
    dataset = dataset.drop_encoding()
    dataset.encoding["source"] = str(folder)
    return dataset


def find_stores(paths: Sequence[PathLike]) -> list[Path]:
    """The given stores and all stores under the given folders, each once."""
    found: dict[Path, Path] = {}
    for path in [user_path(path) for path in paths] or [DEFAULT_FOLDER]:
        metadata.read_root(path)  # Says so where the storage cannot be reached.
        stores = list(_stores_under(path, set())) if path.is_dir() and path.suffix != metadata.STAGING_SUFFIX else []
        if not stores and (path.suffix in (".zarr", metadata.STAGING_SUFFIX) or path.is_file()):
            metadata.read_manifest(path)
        if not stores:
            raise MarlStatsError(
                f"There is no finished store in {path}. Run `marl-stats collect` first, or give another path."
            )
        for store in stores:
            found.setdefault(store.resolve(), store)
    return list(found.values())


def _stores_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    if folder.suffix == metadata.STAGING_SUFFIX and (folder / metadata.STAGING_CLAIM).exists():
        warn(f"{folder} is unfinished and is left out. Run its collect command again to resume it.")
    elif metadata.is_store(folder):
        yield folder
    elif folder.suffix == ".zarr" and not (metadata.staging_folder(folder) / metadata.STAGING_CLAIM).exists():
        warn(f"{folder} is not a marl-stats store and is left out.")
    else:
        for child in sorted(folder.iterdir(), key=lambda path: natural_key(path.name)):
            if child.is_dir() and not child.name.startswith("."):
                yield from _stores_under(child, visited)
