"""A store's metadata and coordinates."""

import json
import warnings
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, TransposeCodec
from zarr.storage import MemoryStore

from marl_stats.errors import MarlStatsError
from marl_stats.store import chunks
from marl_stats.store.blueprint import Blueprint
from marl_stats.store.chunks import Encoding
from marl_stats.store.schema import LABEL, LABEL_WIDTH, Layout, Variable, coordinate_named

_HASHES = ("source_hash", "source_weights")
_COORDINATE_CHUNK = 2**20


def skeleton(blueprint: Blueprint) -> dict[str, bytes]:
    """Every file of a store but the blocks' chunks, by key. The root still lacks its seal."""
    layout = blueprint.layout
    files: dict[str, Any] = {}
    encoded: dict[str, bytes] = {}
    folder = MemoryStore(files)
    auxiliary = [one for one in map(coordinate_named, layout.coordinates) if one.dims != (one.name,)]

    def create(variable: Variable, shape: tuple, chunk_shape: tuple, encoding: Encoding, **extra: str) -> None:
        zarr.create_array(
            folder,
            name=variable.name,
            shape=shape,
            chunks=chunk_shape,
            attributes={"description": variable.description, **extra},
            zarr_format=3,
            **_array_options(variable, encoding),
        )

    with warnings.catch_warnings():
        # Zarr warns that fixed-width text and consolidated metadata are not yet in the format's specification.
        warnings.filterwarnings("ignore", message=".*does not have a Zarr V3 specification")
        warnings.filterwarnings("ignore", message="Consolidated metadata is currently not part")
        zarr.create_group(folder, zarr_format=3, attributes=blueprint.manifest.attributes() | _labels(layout))
        for name, labels in layout.coordinates.items():
            coordinate = coordinate_named(name)
            values: np.ndarray = np.arange(labels.stop) if isinstance(labels, range) else labels
            if coordinate.dtype == LABEL and np.strings.str_len(values).max() > LABEL_WIDTH:
                longest = max(values.flat, key=len)
                raise MarlStatsError(f"The name {longest} is over {LABEL_WIDTH} characters long. Shorten it.")
            chunk_shape = (min(len(values), _COORDINATE_CHUNK), *values.shape[1:])
            create(coordinate, values.shape, chunk_shape, Encoding())
            encoded |= _encoded(coordinate, values, chunk_shape)
        for variable in layout.variables:
            shape = layout.shape(variable.dims)
            # xarray takes as coordinates only what some variable names, so one of them names all.
            names = [one.name for one in auxiliary if set(one.dims) <= set(variable.dims) or variable.name == "valid"]
            encoding = blueprint.encoding(variable)
            create(variable, shape, blueprint.chunk_shape(variable), encoding, coordinates=" ".join(names))
        zarr.consolidate_metadata(folder)
    return {key: buffer.to_bytes() for key, buffer in files.items()} | encoded


def _array_options(variable: Variable, encoding: Encoding) -> dict[str, Any]:
    """The keywords for `zarr.create_array` that declare how we encode a variable's chunks."""
    blosc = BloscCodec(cname="lz4", clevel=chunks.LEVEL, shuffle="noshuffle")
    return {
        "dtype": variable.dtype,
        "fill_value": variable.fill_value,
        "dimension_names": variable.dims,
        "filters": [TransposeCodec(order=encoding.axes(len(variable.dims)))] if encoding.episodes_last else None,
        "compressors": [blosc, Crc32cCodec()] if encoding.compressed else [Crc32cCodec()],
        "chunk_key_encoding": {"name": "default", "separator": chunks.SEPARATOR},
        "config": {"write_empty_chunks": True},
    }


def _encoded(coordinate: Variable, values: np.ndarray, chunk_shape: tuple[int, ...]) -> dict[str, bytes]:
    """A coordinate's chunks, by key."""
    encoded = {}
    for index, first in enumerate(range(0, len(values), chunk_shape[0])):
        part, chunk = values[first : first + chunk_shape[0]], np.zeros(chunk_shape, coordinate.dtype)
        chunk[: len(part)] = part
        encoded[f"{coordinate.name}/{chunks.chunk_name((index,), values.ndim)}"] = chunks.encode(chunk)
    return encoded


def _labels(layout: Layout) -> dict[str, str]:
    """The text coordinates again, as an attribute. Zarr libraries in other languages cannot read arrays of text."""
    names = [name for name in layout.coordinates if coordinate_named(name).dtype == LABEL and name not in _HASHES]
    return {"labels": json.dumps({name: np.asarray(layout.coordinates[name]).tolist() for name in names})}
