"""Copy an HDF5 file into plain groups, without following anything that leads out of it."""

import io
import math
import re
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from marl_stats.checkpoints.containers.archives import limit_unpacked
from marl_stats.checkpoints.containers.numpy_files import as_tensor
from marl_stats.checkpoints.weights import Malformed

HDF5_START = b"\x89HDF\r\n\x1a\n"
_MOST_OBJECTS = 20_000
_MOST_DEPTH = 40
_HEAP_HEADER = 16  # Bytes, of a heap and of each object in it.
# Deflate, shuffle, Fletcher's checksum and LZF. For any other, HDF5 would look for a plugin to load.
_BUILT_IN_FILTERS = {1, 2, 3, 32000}


@dataclass
class Group:
    """An HDF5 group. Of its attributes only those with text are kept, each as a list."""

    texts: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, "Group"] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return "".join(self.texts.get(name, ()))

    def group(self, path: str) -> "Group":
        found = self
        for name in filter(None, path.split("/")):
            found = found.groups[name]
        return found

    def tensor(self, path: str) -> Tensor:
        folder, _, name = path.rpartition("/")
        return self.group(folder).tensors[name]


def read(data: bytes) -> Group:
    """The file's root group."""
    import h5py

    _check_heaps(data)
    with h5py.File(io.BytesIO(data), "r") as file:
        return _Copier(len(data)).group(file, 0)


def _check_heaps(data: bytes) -> None:
    """HDF5 walks a heap of texts by its objects' sizes, and never returns if damage leads it to a size of zero."""
    for heap in re.finditer(b"GCOL\x01", data):
        (size,) = struct.unpack_from("<8xQ", data, heap.start())
        place, end = heap.start() + _HEAP_HEADER, heap.start() + size
        while place + _HEAP_HEADER <= end:
            number, size = struct.unpack_from("<H6xQ", data, place)
            # Number 0 is the free space, whose size includes its header.
            place += _HEAP_HEADER + (size + 7) // 8 * 8 if number else size
            if not (number or size) or place > end:
                raise ValueError("a damaged heap")


class _Copier:
    """Counts what it copies, since links can form circles and a small file can declare a huge array."""

    def __init__(self, packed: int) -> None:
        self._packed, self._unpacked, self._objects = packed, 0, 0

    def group(self, source: Any, depth: int) -> Group:
        import h5py

        group = Group({name: texts for name in source.attrs if (texts := self._texts(source.attrs, name))})
        for name in source:
            self._objects += 1
            if self._objects > _MOST_OBJECTS or depth > _MOST_DEPTH:
                raise OverflowError("it has too many groups, or one that contains itself")
            # A soft link is refused too, because its path can pass through an external one.
            if not isinstance(source.get(name, getlink=True), h5py.HardLink):
                raise Malformed(f"has a link in place of {name}, and we follow none")
            if isinstance(member := source[name], h5py.Group):
                group.groups[name] = self.group(member, depth + 1)
            else:
                group.tensors[name] = self._tensor(member)
        return group

    def _spend(self, size: int) -> None:
        self._unpacked += size
        limit_unpacked(self._unpacked, self._packed)

    def _texts(self, attributes: Any, name: str) -> list[str]:
        import h5py

        attribute = attributes.get_id(name)
        if not h5py.check_string_dtype(attribute.dtype) or attribute.shape is None:
            return []
        self._spend(math.prod(attribute.shape) * attribute.dtype.itemsize)
        texts = [text.decode() if isinstance(text, bytes) else text for text in np.ravel(attributes[name]).tolist()]
        self._spend(sum(map(len, texts)))
        return texts

    def _tensor(self, dataset: Any) -> Tensor:
        if dataset.is_virtual or dataset.external:
            raise Malformed(f"keeps {dataset.name} in another file, which we do not open")
        storage = dataset.id.get_create_plist()
        if {storage.get_filter(place)[0] for place in range(storage.get_nfilters())} - _BUILT_IN_FILTERS:
            raise Malformed(f"has {dataset.name} in a compression that needs a plugin")
        if dataset.dtype.kind not in "biuf":
            raise Malformed(f"has {dataset.name} in a type that is no plain number")
        self._spend(max(math.prod(dataset.shape), math.prod(dataset.chunks or ())) * dataset.dtype.itemsize)
        return as_tensor(np.asarray(dataset[()]))
