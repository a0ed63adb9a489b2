"""List, copy and delete objects by their exact keys.

s3fs's own `rm` reads names as patterns and hides failures, and its `find` also returns folders, which some servers
keep for a while after their last object.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

# A UPath, whose package is an extra.
RemotePath = Any
_REQUESTS_AT_ONCE = 8


def keys_under(folder: RemotePath) -> set[str]:
    """The objects below a folder, relative to it."""
    prefix = f"{folder.path.rstrip('/')}/"
    return {
        name.removeprefix(prefix)
        for name, entry in folder.fs.find(folder.path, detail=True).items()
        if entry["type"] == "file" and name.startswith(prefix) and not name.endswith("/")
    }


def delete(*objects: RemotePath) -> None:
    """Delete objects, passing over those that are gone already."""

    def delete_one(path: RemotePath) -> None:
        with suppress(FileNotFoundError):
            path.fs.rm_file(path.path)

    _for_each(delete_one, objects)


def copy(source: RemotePath, target: RemotePath, keys: Iterable[str]) -> None:
    """Copy the objects with these keys from one folder to another, on the server."""
    _for_each(lambda key: source.fs.cp_file((source / key).path, (target / key).path), keys)


def _for_each(request: Callable[[Any], None], items: Iterable[Any]) -> None:
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)
