"""What a folder says about itself, read without opening its arrays."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError, NeedsOverwrite
from marl_stats.naming import is_remote
from marl_stats.store.manifest import VERSION_ATTRIBUTE

ROOT = "zarr.json"
STAGING_SUFFIX = ".partial"
STAGING_CLAIM = "marl-stats"
STAGED_DATA, STAGED_OLD = "data", "replaced"
# Every store that we write has this file. A copy that xarray saves names its chunks otherwise.
_OUR_CHUNK = "source_weights/c.0.0"


def staging_folder(target: Path) -> Path:
    """The folder beside a store in which it is built."""
    return target.parent / (target.name + STAGING_SUFFIX)


def is_being_built(target: Path) -> bool:
    """Whether a collect has begun a store at this path, and has not finished."""
    return (staging_folder(target) / STAGING_CLAIM).exists()


def damage(path: Path, cause: object) -> MarlStatsError:
    """The error for a store that is not as it was written."""
    return NeedsOverwrite(f"{path} is damaged: {cause}. Restore the store, or collect it again with `overwrite=True`.")


@contextmanager
def reaching(path: Path) -> Iterator[None]:
    """Turn a failure of the disk, the network or the credentials into an error that names the path."""
    try:
        yield
    except MarlStatsError:
        raise
    except Exception as error:  # Object storage has errors of its own.
        if is_remote(path):
            message = f"{path} cannot be reached ({error}). Check the address and the credentials."
        elif isinstance(error, OSError):
            message = f"{path} cannot be read ({error.strerror or error}). Check the path and its permissions."
        else:
            raise
        raise MarlStatsError(message) from error


def root_file(path: Path) -> Path:
    """The file that holds a Zarr group's attributes. A copy may have been saved in Zarr format 2."""
    return path / ".zattrs" if (path / ".zattrs").is_file() else path / ROOT


def read_root(path: Path) -> dict[str, Any]:
    """The root metadata of a Zarr group, with no attributes where the folder is not one."""
    with reaching(path):
        file = root_file(path)
        try:
            text = file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return {"attributes": {}}
    try:
        root = json.loads(text) if file.name == ROOT else {"attributes": json.loads(text)}
        return {**root, "attributes": dict(root.get("attributes", {}))}
    except (ValueError, TypeError) as error:
        raise damage(path, f"its metadata cannot be read ({error})") from error


def is_original(path: Path) -> bool:
    """Whether we wrote a folder's arrays ourselves. This holds however damaged its metadata is."""
    with reaching(path):
        return (path / _OUR_CHUNK).exists()


def is_store(path: Path) -> bool:
    """Whether a folder is a finished marl-stats store, sound or not."""
    if not is_original(path):
        return VERSION_ATTRIBUTE in read_root(path)["attributes"]
    # On object storage a store is built in place, and its root is written last.
    with reaching(path):
        return not is_remote(path) or (path / ROOT).exists() or not is_being_built(path)


def enclosing_store(path: Path) -> Path | None:
    """The store that a path lies inside, if any."""
    for folder in path.absolute().parents:
        # Credentials may reach the path and not the folders above it.
        with suppress(MarlStatsError):
            if is_store(folder):
                return folder
    return None


def require_store(path: Path) -> None:
    """Raise unless there is a finished store at the path, and say what is there instead."""
    if is_store(path):
        return
    if path.suffix == STAGING_SUFFIX or is_being_built(path):
        raise MarlStatsError(f"{path} is unfinished. Run its collect command again to resume it.")
    if not path.exists():
        raise MarlStatsError(f"There is no store at {path}. Check the path, or run `marl-stats collect`.")
    raise MarlStatsError(f"{path} is not a marl-stats store. Give a folder that `marl-stats collect` wrote.")
