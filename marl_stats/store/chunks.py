"""Chunk files: plain or Blosc-compressed, and followed by a CRC32C, as the arrays' Zarr metadata declares.

Blocks are encoded here and not through zarr, which spends 2 to 3 ms on each chunk and casts silently.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc
from zarr.codecs import BloscCodec, Crc32cCodec

from marl_stats.store.schema import Variable

# Zarr's default separator is "/". Ours also marks an array in which no chunk was skipped for being empty,
# since xarray does not carry the separator over when it saves a copy.
SEPARATOR = "."
_CHECKSUM_BYTES = 4
_LEVEL = 1
_PIECE_BYTES = 2**20


def array_options(variable: Variable, *, plain: bool = False) -> dict[str, Any]:
    """The keywords for `zarr.create_array` that declare how this module encodes a variable's chunks."""
    blosc = BloscCodec(cname="lz4", clevel=_LEVEL, shuffle="noshuffle")
    return {
        "dtype": variable.dtype,
        "fill_value": variable.fill_value,
        "dimension_names": variable.dims,
        "compressors": [Crc32cCodec()] if plain else [blosc, Crc32cCodec()],
        "chunk_key_encoding": {"name": "default", "separator": SEPARATOR},
        "config": {"write_empty_chunks": True},
    }


def chunk_name(index: Sequence[int], dimensions: int) -> str:
    """A chunk's file name, from its index along the leading dimensions.

    >>> chunk_name((2, 7), dimensions=4)
    'c.2.7.0.0'
    """
    return SEPARATOR.join(["c", *map(str, index), *["0"] * (dimensions - len(index))])


def chunk_keys(array: str, grid: Sequence[int]) -> Iterator[str]:
    """The keys of all an array's chunks, given how many it has along each dimension."""
    return (f"{array}/{chunk_name(index, len(grid))}" for index in itertools.product(*map(range, grid)))


def chunk_index(name: str) -> tuple[int, ...] | None:
    """The index in a chunk's file name, or None for another file.

    >>> chunk_index("c.2.7.0"), chunk_index("zarr.json")
    ((2, 7, 0), None)
    """
    first, *index = name.split(SEPARATOR)
    return tuple(map(int, index)) if first == "c" else None


def encode(values: np.ndarray) -> bytes:
    """The bytes of a compressed chunk, with its checksum."""
    little_endian, stored = values, values.dtype.newbyteorder("<")
    if not values.flags.c_contiguous or values.dtype != stored:
        little_endian, count = np.empty(values.shape, stored), _rows_in_piece(values)
        for first in range(0, len(values), count):
            _copy(values[first : first + count], little_endian[first : first + count])
    body = Blosc("lz4", _LEVEL, Blosc.NOSHUFFLE).encode(little_endian)
    return body + google_crc32c.value(body).to_bytes(_CHECKSUM_BYTES, "little")


def plain_pieces(rows: np.ndarray) -> Iterator[memoryview]:
    """An uncompressed chunk, in pieces that fit the cache. Each is overwritten by the next."""
    count = _rows_in_piece(rows)
    buffer, checksum = np.empty((count, *rows.shape[1:]), rows.dtype.newbyteorder("<")), 0
    for first in range(0, len(rows), count):
        piece = buffer[: len(rows) - first]
        _copy(rows[first : first + count], piece)
        checksum = google_crc32c.extend(checksum, piece)
        yield piece.data
    yield memoryview(checksum.to_bytes(_CHECKSUM_BYTES, "little"))


def _rows_in_piece(rows: np.ndarray) -> int:
    """The rows to copy at once. The number is odd, so that a piece's strides do not collide in the cache."""
    return _PIECE_BYTES // rows[0].nbytes | 1


def _copy(rows: np.ndarray, out: np.ndarray) -> None:
    # The simulator keeps episodes last in memory. Turning them round in a compact copy is up to six times faster.
    out[...] = rows if rows.flags.c_contiguous else rows.copy(order="K")


def checksum_of(chunk: bytes | memoryview | np.ndarray) -> int:
    """The checksum that a chunk ends in."""
    return int.from_bytes(bytes(chunk[-_CHECKSUM_BYTES:]), "little")


def is_sound(chunk: bytes | np.ndarray) -> bool:
    """Whether a chunk's bytes match its checksum."""
    body = np.frombuffer(chunk, np.uint8)[:-_CHECKSUM_BYTES]
    return body.size > 0 and google_crc32c.value(body) == checksum_of(chunk)
