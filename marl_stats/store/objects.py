"""List, copy and delete objects by their exact keys.

s3fs's own `rm` reads names as patterns and hides failures, and its `find` also returns folders, which some servers
keep for a while after their last object.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.naming import is_remote
from marl_stats.store.metadata import reaching

# A UPath, whose package is an extra.
RemotePath = Any
_REQUESTS_AT_ONCE = 8


def storage_errors(path: object) -> tuple[type[Exception], ...]:
    """What the storage of a path raises when it fails. s3fs passes botocore's connection errors on as they are."""
    if not is_remote(path):
        return (OSError,)
    from botocore.exceptions import BotoCoreError, ClientError

    return OSError, BotoCoreError, ClientError


def keys_under(folder: RemotePath) -> set[str]:
    """The objects below a folder, relative to it."""
    prefix = f"{folder.path.rstrip('/')}/"
    return {
        name.removeprefix(prefix)
        for name, entry in folder.fs.find(folder.path, detail=True).items()
        if entry["type"] == "file" and name.startswith(prefix) and not name.endswith("/")
    }


def require_bucket(folder: RemotePath) -> None:
    """Raise unless a folder can be listed. Credentials that reach one prefix may not ask about the bucket itself."""
    bucket, _, prefix = folder.path.partition("/")
    with reaching(folder):
        try:
            folder.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{prefix}/", MaxKeys=1)
        except FileNotFoundError:
            raise MarlStatsError(f"There is no bucket for {folder}. Create it, or check the address.") from None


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
