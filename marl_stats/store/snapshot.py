"""A store as it was when it was opened, against which everything read from it is checked."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.naming import is_remote
from marl_stats.store import chunks, seal
from marl_stats.store.manifest import Manifest, require_readable_format
from marl_stats.store.metadata import ROOT, damage, is_original, reaching, read_root, require_store, root_file

_OUR_CHUNK_NAMES = {"name": "default", "configuration": {"separator": chunks.SEPARATOR}}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


@dataclass(frozen=True)
class ChunkGuard:
    """Knows which chunks a store had when it was opened. It is small enough to send to every worker."""

    name: Path  # As the user gave it, for messages.
    root: Path
    stamp: object
    # The chunk grid of each array that we wrote. These arrays have a file for every chunk.
    grids: Mapping[str, tuple[int, ...]]
    checksums: Mapping[str, np.ndarray]

    def chunk_keys(self) -> Iterator[str]:
        for name, grid in self.grids.items():
            yield from chunks.chunk_keys(name, grid)

    def is_sealed(self, key: str) -> bool:
        """Whether a key is a chunk that the seal lists."""
        array, _, name = key.rpartition("/")
        return array in self.checksums and chunks.chunk_index(name) is not None

    def fault_in(self, key: str, value: bytes | np.ndarray | None) -> str | None:
        """What is wrong with what was just read under a key, in words. Raises if the store has been replaced."""
        fault = self._fault_in(key, value)
        if fault or not self.is_sealed(key):
            self.require_unchanged()
        return fault

    def read(self, key: str) -> bytes:
        """A chunk's file, as it was written. Raises if it is not."""
        chunk = _read(self.root.parent / key)
        if fault := self.fault_in(key, chunk):
            raise damage(self.name, f"the chunk {fault}")
        assert chunk is not None
        return chunk

    def _fault_in(self, key: str, value: bytes | np.ndarray | None) -> str | None:
        array, _, name = key.rpartition("/")
        if array not in self.grids or (index := chunks.chunk_index(name)) is None:
            return None
        if value is None:
            return f"{key} is missing"
        if not chunks.is_sound(value):
            return f"{key} fails its checksum"
        if array in self.checksums and chunks.checksum_of(value) != self.checksums[array][index]:
            return f"{key} is not the one that was written there"
        return None

    def require_unchanged(self) -> None:
        if _stamp(self.root) != self.stamp:
            raise MarlStatsError(
                f"{self.name} has been replaced, moved or changed since it was opened. Open it again, or run the "
                "command again."
            )


@dataclass(frozen=True)
class Snapshot:
    """A store's checked metadata."""

    root: Mapping[str, Any]
    manifest: Manifest
    guard: ChunkGuard

    @classmethod
    def of(cls, path: Path) -> "Snapshot":
        """Raises unless the path holds a finished store, with sound metadata in a format that we can read."""
        require_store(path)
        with reaching(path):
            file = root_file(path.absolute())
        stamp, root = _stamp(file), read_root(path)
        require_readable_format(root["attributes"], path)
        try:
            arrays = {name: array for name, array in seal.arrays_in(root).items() if _is_ours(array)}
            checksums = _checked_original(path, root) if arrays or is_original(path) else {}
            grids = {name: seal.chunk_grid(array) for name, array in arrays.items()}
        except _MALFORMED as error:
            ChunkGuard(path, file, stamp, {}, {}).require_unchanged()
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise damage(path, f"its metadata fails the check ({cause})") from error
        return cls(root, Manifest.read(root["attributes"], path), ChunkGuard(path, file, stamp, grids, checksums))

    @property
    def is_copy(self) -> bool:
        """Whether another program saved this store. Such a copy leaves out empty chunks on purpose."""
        return not self.guard.grids

    def first_fault(self) -> str | None:
        """Why the store is not whole, if it is not. Reads every chunk."""
        if self.is_copy:
            return "it is a copy that another program saved, and may be a subset"
        return next(filter(None, chain(self.metadata_faults(), self.chunk_faults())), None)

    def chunk_faults(self) -> Iterator[str | None]:
        """Read each chunk in turn, and yield what is wrong with it, or None."""
        folder = self.guard.root.parent
        for key in self.guard.chunk_keys():
            yield self.guard.fault_in(key, _read(folder / key))

    def metadata_faults(self) -> list[str]:
        """What is wrong with the arrays' own metadata, which programs read in place of the root's copy."""
        faults = _unlike_the_root(self.guard.root.parent, self.root)
        self.guard.require_unchanged()
        return faults


def _is_ours(array: Mapping[str, Any]) -> bool:
    return array.get("chunk_key_encoding") == _OUR_CHUNK_NAMES


def _checked_original(path: Path, root: Mapping[str, Any]) -> dict[str, np.ndarray]:
    if seal.SEAL in root["attributes"]:
        if not seal.arrays_in(root):
            raise ValueError("it is no longer consolidated; zarr.consolidate_metadata may mend that")
        return seal.sealed_checksums(root)
    if not root["attributes"]:
        raise ValueError(f"{ROOT} is missing, or has lost its attributes")
    # A store from before the seal has only its arrays' own metadata to compare with.
    if faults := _unlike_the_root(path, root):
        raise ValueError(faults[0])
    return {}


def _unlike_the_root(folder: Path, root: Mapping[str, Any]) -> list[str]:
    """The arrays of ours whose two copies of metadata differ. What a user has added is not compared."""
    faults = []
    for name, array in seal.arrays_in(root).items():
        file = _read(folder / name / ROOT)
        try:
            own = json.loads(file or b"{}")
            is_sound = not (_is_ours(own) or _is_ours(array)) or seal.as_written(own) == seal.as_written(array)
        except _MALFORMED:
            is_sound = False
        if not is_sound:
            faults.append(f"{name}/{ROOT} {'is missing' if file is None else 'differs from its copy in the root'}")
    return faults


def _read(file: Path) -> bytes | None:
    with reaching(file):
        try:
            return file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None


def _stamp(file: Path) -> object:
    """Something that changes whenever a file is written anew."""
    with reaching(file):
        try:
            status: Any = file.stat()
        except FileNotFoundError:
            return None
    return (status.as_info().get("ETag"), status.st_mtime) if is_remote(file) else (status.st_mtime_ns, status.st_size)
