"""Notice where the files around a store no longer go with it."""

import hashlib
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG

from marl_stats.errors import counted, warn
from marl_stats.naming import listed
from marl_stats.store.manifest import Manifest, StoredSource
from marl_stats.store.metadata import ROOT


def warn_of_changed_checkpoints(store: Path, manifest: Manifest) -> None:
    """Warn where a checkpoint is still at its path, and is no longer the one that played."""
    if changed := [source.name for source in manifest.sources if _has_changed(source)]:
        warn(
            f"The checkpoint of {listed(changed)} has changed since {store} was collected, and the store holds the "
            "earlier one's episodes. To play the new one, collect again with `overwrite=True`."
        )


def _has_changed(source: StoredSource) -> bool:
    return any(_digest_now(Path(file)) not in (digest, None) for file, digest in (source.files or {}).items())


def _digest_now(file: Path) -> str | None:
    """None where the file cannot be reached, as on another machine."""
    try:
        status = file.stat()
        return (
            _digest(file, status.st_mtime_ns, status.st_ctime_ns, status.st_size) if S_ISREG(status.st_mode) else None
        )
    except (OSError, ValueError):
        return None


# Many stores share their checkpoints.
@lru_cache(maxsize=4096)
def _digest(file: Path, *version: int) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def folder_beside(store: Path, kind: str) -> Path:
    """Where a store's "stats" or "gifs" go by default."""
    return store.parent / f"{store.name.removesuffix('.zarr')}_{kind}"


def warn_of_older_files(store: Path, kind: str) -> None:
    """Warn of exports that were made before a store was written, and so from another one."""
    folder, written = folder_beside(store, kind), (store / ROOT).stat().st_mtime_ns
    if older := [file for file in folder.rglob("*") if file.is_file() and file.stat().st_mtime_ns < written]:
        warn(f"{folder} still holds {counted(len(older), 'older file')}, from before this store was written.")
