"""Find the stores under the paths that a user gives."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import DEFAULT_FOLDER, PathLike, is_remote, natural_key, user_path
from marl_stats.store.metadata import (
    ROOT,
    STAGED_DATA,
    STAGED_OLD,
    STAGING_CLAIM,
    STAGING_SUFFIX,
    is_being_built,
    is_store,
    reaching,
    require_store,
    staging_folder,
)


def find_stores(paths: Sequence[PathLike]) -> list[Path]:
    """The given stores and all stores under the given folders, each once."""
    found: dict[Path, Path] = {}
    for path in [user_path(path) for path in paths] or [DEFAULT_FOLDER]:
        with reaching(path):
            is_folder = is_store(path) or (path.is_dir() and path.suffix != STAGING_SUFFIX)
            stores = list(_stores_under(path, set())) if is_folder else []
        if not stores and (path.suffix in (".zarr", STAGING_SUFFIX) or path.is_file()):
            require_store(path)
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
    if folder.suffix == STAGING_SUFFIX and (folder / STAGING_CLAIM).exists():
        warn(f"{folder} is unfinished and is left out. Run its collect command again to resume it.")
    elif is_store(folder):
        yield folder
    elif folder.suffix == ".zarr" and not is_being_built(folder):
        warn(f"{folder} is not a marl-stats store and is left out.")
    else:
        for child in sorted(folder.iterdir(), key=lambda path: natural_key(path.name)):
            if child.suffix == STAGING_SUFFIX and _is_in_place(child.with_suffix("")):
                yield child.with_suffix("")
            if not child.name.startswith(".") and _is_open_folder(child):
                yield from _stores_under(child, visited)


def _is_open_folder(path: Path) -> bool:
    if not path.is_dir():
        if not is_remote(path) and path.is_symlink() and not path.exists():
            warn(f"{path} is a link to nothing, and is left out.")
        return False
    if is_remote(path) or os.access(path, os.R_OK | os.X_OK):
        return True
    warn(f"There is no permission to read {path}, so any stores in it are left out.")
    return False


def _is_in_place(target: Path) -> bool:
    """Whether a store that is being built has a finished one at its path, which a listing may just have missed."""
    staged = staging_folder(target)
    # For a moment in an overwrite, neither the old store nor the new one is there.
    is_changing = (staged / STAGED_DATA / ROOT if is_remote(target) else staged / STAGED_OLD).exists()
    if is_store(target):
        return True
    if is_changing:
        raise MarlStatsError(
            f"{target} is being replaced. Run this command again, or its collect command if that was stopped."
        )
    return False
