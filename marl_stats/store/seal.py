"""The seal: one attribute that ties a store's metadata and every chunk of it to each other.

A chunk's own checksum shows that it is undamaged, but not where it belongs. So the seal lists the checksum that each
chunk was written with, and holds a SHA-256 of that list and of the metadata. Attributes and arrays that a user adds
afterwards are left out of it.
"""

import base64
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_stats.store import chunks

SEAL = "seal"
_CHECKSUM = np.dtype("<u4")
_ARRAY_ATTRIBUTES = ("description", "coordinates")


def arrays_in(root: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The metadata of each array, as consolidated in the root's."""
    return (root.get("consolidated_metadata") or {}).get("metadata", {})


def chunk_grid(array: Mapping[str, Any]) -> tuple[int, ...]:
    """How many chunks an array has along each dimension."""
    chunk_shape = array["chunk_grid"]["configuration"]["chunk_shape"]
    return tuple(math.ceil(size / chunk) for size, chunk in zip(array["shape"], chunk_shape, strict=True))


def sealed(root_file: bytes, checksums: Mapping[str, int]) -> bytes:
    """A store's root metadata with its seal, given the checksum of every chunk by its key."""
    root = json.loads(root_file)
    lists = {}
    for name, array in sorted(arrays_in(root).items()):
        in_order = [checksums[key] for key in chunks.chunk_keys(name, chunk_grid(array))]
        lists[name] = base64.b64encode(np.array(in_order, _CHECKSUM).tobytes()).decode()
    contents = {"attributes": list(root["attributes"]), "checksums": lists}
    root["attributes"][SEAL] = json.dumps(contents | {"sha256": _digest(root, contents)})
    return json.dumps(root, indent=2).encode()


def sealed_checksums(root: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Each array's checksums, in the shape of its chunk grid. Raises if the metadata is not what was sealed."""
    contents = json.loads(root["attributes"][SEAL])
    if contents.pop("sha256") != _digest(root, contents):
        raise ValueError("it differs from what was written")
    return {
        name: np.frombuffer(base64.b64decode(text), _CHECKSUM).reshape(chunk_grid(arrays_in(root)[name]))
        for name, text in contents["checksums"].items()
    }


def as_written(array: Mapping[str, Any]) -> dict[str, Any]:
    """An array's metadata without the attributes that a user may have added."""
    return {**array, "attributes": {key: array["attributes"].get(key) for key in _ARRAY_ATTRIBUTES}}


def added_attributes(array: Mapping[str, Any]) -> list[str]:
    """The names of those that a user has added."""
    return [key for key in array["attributes"] if key not in _ARRAY_ATTRIBUTES]


def _digest(root: Mapping[str, Any], contents: Mapping[str, Any]) -> str:
    covered = {
        **root,
        "attributes": {name: root["attributes"][name] for name in contents["attributes"]},
        "consolidated_metadata": {
            **root["consolidated_metadata"],
            "metadata": {name: as_written(arrays_in(root)[name]) for name in contents["checksums"]},
        },
    }
    return hashlib.sha256(json.dumps([covered, contents], sort_keys=True).encode()).hexdigest()
