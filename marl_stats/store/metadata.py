"""What a folder says about itself, read without opening its arrays."""

import json
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.naming import is_remote
from marl_stats.store import chunks
from marl_stats.store.blueprint import Blueprint
from marl_stats.store.manifest import VERSION_ATTRIBUTE, Manifest

STAGING_SUFFIX = ".partial"
STAGING_CLAIM = "marl-stats"


def staging_folder(target: Path) -> Path:
    """The folder beside a store in which it is built."""
    return target.parent / (target.name + STAGING_SUFFIX)


def read_root(path: Path) -> dict[str, Any]:
    """The root metadata of a Zarr group, or nothing where the folder is not one."""
    try:
        if (path / ".zattrs").is_file():  # A copy saved in Zarr format 2.
            return {"attributes": json.loads((path / ".zattrs").read_bytes())}
        root = json.loads((path / "zarr.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except Exception as error:  # Object storage has errors of its own.
        if is_remote(path):
            message = f"{path} cannot be reached ({error}). Check the address and the credentials."
        else:
            message = (
                f"The metadata of {path} cannot be read ({error}). Restore the store, or remove it and collect again."
            )
        raise MarlStatsError(message) from error
    return root if isinstance(root, dict) else {}


def is_store(path: Path) -> bool:
    """Whether a folder is a finished marl-stats store."""
    return VERSION_ATTRIBUTE in read_root(path).get("attributes", {})


def read_manifest(path: Path) -> Manifest:
    """The manifest of a whole store in a format that this version can read."""
    attributes = read_root(path).get("attributes", {})
    if VERSION_ATTRIBUTE not in attributes:
        if path.suffix == STAGING_SUFFIX or (staging_folder(path) / STAGING_CLAIM).exists():
            raise MarlStatsError(f"{path} is unfinished. Run its collect command again to resume it.")
        if not path.exists():
            raise MarlStatsError(f"There is no store at {path}. Check the path, or run `marl-stats collect`.")
        raise MarlStatsError(f"{path} is not a marl-stats store. Give a folder that `marl-stats collect` wrote.")
    return Manifest.read(attributes, path)


def gapless_arrays(path: Path) -> dict[str, dict[str, Any]]:
    """The metadata of the arrays that we wrote ourselves, which have a file for every chunk."""
    arrays = (read_root(path).get("consolidated_metadata") or {}).get("metadata", {})
    ours = {"name": "default", "configuration": {"separator": chunks.SEPARATOR}}
    return {name: array for name, array in arrays.items() if array.get("chunk_key_encoding") == ours}


def chunk_files(path: Path) -> list[Path]:
    """The files that a store must have."""
    return [
        path / name / chunk
        for name, array in gapless_arrays(path).items()
        for chunk in chunks.chunk_names(array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"])
    ]


def missing_chunks(path: Path, blueprint: Blueprint) -> str | None:
    """What a store lacks of its blueprint, in words."""
    arrays, layout = gapless_arrays(path), blueprint.layout
    for variable in layout.variables:
        if tuple(arrays.get(variable.name, {}).get("shape", ())) != layout.shape(variable.dims):
            return f"{variable.name} is not as it was collected"
    absent = next((file for file in chunk_files(path) if not file.exists()), None)
    return f"{absent.relative_to(path)} is missing" if absent else None
