"""Chunk files: plain or Blosc-compressed, and followed by a CRC32C, as the arrays' Zarr metadata declares.

Blocks are encoded here and not through zarr, which spends 2 to 3 ms on each chunk and casts silently.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc

from marl_stats.store.schema import EPISODE

# Zarr's default separator is "/". Ours also marks an array in which no chunk was skipped for being empty,
# since xarray does not carry the separator over when it saves a copy.
SEPARATOR = "."
LEVEL = 1
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class Encoding:
    """How an array's chunks are laid out in their files."""

    compressed: bool = True
    # With lineups and episodes as the fastest axes, a block of the built-in simulator is written as it lies in memory.
    episodes_last: bool = False

    @staticmethod
    def declared_by(array: Mapping[str, Any]) -> "Encoding":
        """The encoding in the metadata of an array that we wrote."""
        codecs = {codec["name"] for codec in array["codecs"]}
        return Encoding("blosc" in codecs, "transpose" in codecs)

    def axes(self, dimensions: int) -> list[int]:
        """The axes in the order in which they are stored, slowest first."""
        axes = list(range(dimensions))
        return [*axes[len(EPISODE) :], *axes[: len(EPISODE)]] if self.episodes_last else axes

    def pieces(self, values: np.ndarray) -> list[memoryview]:
        """A chunk's body and its checksum."""
        stored = np.ascontiguousarray(values.transpose(self.axes(values.ndim)), values.dtype.newbyteorder("<"))
        body = np.frombuffer(Blosc("lz4", LEVEL, Blosc.NOSHUFFLE).encode(stored) if self.compressed else stored, "u1")
        return [body.data, memoryview(google_crc32c.value(body).to_bytes(_CHECKSUM_BYTES, "little"))]

    def decoded(self, chunk: bytes, shape: Sequence[int], dtype: str) -> np.ndarray:
        """The values in a sound chunk."""
        body, axes = memoryview(chunk)[:-_CHECKSUM_BYTES], self.axes(len(shape))
        stored = np.frombuffer(Blosc().decode(body) if self.compressed else body, np.dtype(dtype).newbyteorder("<"))
        return stored.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))

    def filled(self, shape: Sequence[int], value: float | str, dtype: str) -> np.ndarray:
        """An array of one value, laid out in memory as it will be stored."""
        axes = self.axes(len(shape))
        return np.full([shape[axis] for axis in axes], value, dtype).transpose(np.argsort(axes))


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
    return b"".join(Encoding().pieces(values))


def checksum_of(chunk: bytes | memoryview | np.ndarray) -> int:
    """The checksum that a chunk ends in."""
    return int.from_bytes(bytes(chunk[-_CHECKSUM_BYTES:]), "little")


def is_sound(chunk: bytes | np.ndarray) -> bool:
    """Whether a chunk's bytes match its checksum."""
    body = np.frombuffer(chunk, np.uint8)[:-_CHECKSUM_BYTES]
    return body.size > 0 and google_crc32c.value(body) == checksum_of(chunk)
