"""Turn a file that torch.save wrote into tensors, plain containers and inert records.

torch.load cannot do this: it either runs the file's code, or refuses whole modules in the older container.
"""

import io
import math
import struct
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from marl_stats import defaults
from marl_stats.checkpoints.containers.archives import ZIP_START, Archive
from marl_stats.checkpoints.containers.damage import refusing_damage
from marl_stats.checkpoints.containers.inert import Reader, Record
from marl_stats.checkpoints.weights import Malformed, UnknownNetwork

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_OLDER_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
    "ComplexFloat": torch.complex64,
    "ComplexDouble": torch.complex128,
    # A quantised tensor stays a record, so only the size of its numbers matters.
    **dict.fromkeys(("QInt8", "QUInt8", "QUInt4x2", "QUInt2x4"), torch.uint8),
    "QInt32": torch.int32,
    # Newer types have no storage of their own, and the tensor names its type.
    "Untyped": torch.uint8,
}
_DTYPES = {str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)}
# Tensors may share a storage, as tied weights do, but not so often that copying them would fill the memory.
# The limit is this many times the file, or the size of the largest file that is read if that is more.
_MOST_SHARING = 16


def is_torch_file(start: bytes) -> bool:
    """Whether a file that begins so is a pickle or an archive."""
    return start.startswith((ZIP_START, *_PICKLE_STARTS))


def unpickle(data: bytes) -> Any:
    """The object that torch.save wrote into these bytes. Raises `Malformed` for anything else."""
    with refusing_damage():
        return _from_archive(data) if data.startswith(ZIP_START) else _from_older_container(data)


class _Storages:
    """The storages that a pickle asks for. They start empty, and can hold no more than the file does."""

    def __init__(self, room: int) -> None:
        self.found: dict[str, Tensor] = {}
        self._room, self._viewed = room, 0
        self._most_viewed = max(_MOST_SHARING * room, defaults.MOST_CHECKPOINT_BYTES)
        makers: dict[str, Callable[..., Any]]
        makers = dict.fromkeys(("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"), self._tensor)
        makers["torch._utils._rebuild_tensor_v3"] = self._typed_tensor
        parameters = ("_utils._rebuild_parameter", "_utils._rebuild_parameter_with_state", "nn.parameter.Parameter")
        makers |= {f"torch.{name}": lambda tensor, *_: tensor for name in parameters}
        # In a plain pickle, each storage is a small file of torch's own.
        makers["torch.storage._load_from_bytes"] = self._nested
        self.reader = Reader(makers, self._persistent)

    def fill(self, key: str, raw: bytes) -> None:
        target = self.found[key].view(torch.uint8).numpy()
        target.data[:] = raw

    def _nested(self, data: Any) -> Tensor:
        if isinstance(data, Record):  # Protocol 2 sends bytes as text.
            data = data.arguments[0].encode("latin-1")
        self._room -= len(data)
        if self._room < 0 or not isinstance(storage := _from_older_container(data), Tensor):
            raise ValueError("a storage that is none")
        return storage

    def _persistent(self, identity: Any) -> Any:
        if identity[0] == "module":  # The older container's class, followed by its source, which is ignored.
            return identity[1]
        _, kind, key, _, count, *view = identity
        dtype = _STORAGES[kind.kind.removesuffix("Storage")]
        if not isinstance(key, str | int) or type(count) is not int or count < 0:
            raise ValueError("a storage without a size")
        if str(key) not in self.found:
            self._room -= count * dtype.itemsize
            if self._room < 0:
                raise ValueError("storages larger than the file")
            self.found[str(key)] = torch.zeros(count, dtype=dtype)
        storage = self.found[str(key)]
        return storage.narrow(0, *map(_size, view[0][1:])) if view and view[0] else storage

    def _tensor(self, storage: Any, offset: Any, shape: Any, strides: Any, *_: Any) -> Tensor:
        if not isinstance(storage, Tensor) or storage.stride() != (1,) or len(shape) > 8:
            raise ValueError("a tensor without a storage")
        offset, shape, strides = _size(offset), [*map(_size, shape)], [*map(_size, strides[:9])]
        last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if 0 not in shape and last >= len(storage):
            raise ValueError("a tensor outside its storage")
        self._viewed += math.prod(max(size, 1) for size in shape) * storage.itemsize
        if self._viewed > self._most_viewed:
            raise OverflowError(
                f"its tensors take over {self._most_viewed:,} bytes, with shared ones counted each time"
            )
        return storage.as_strided(shape, strides, storage.storage_offset() + offset)

    def _typed_tensor(self, storage: Any, offset: Any, shape: Any, strides: Any, *rest: Any) -> Tensor | Record:
        _, _, dtype, *_ = rest
        if not isinstance(storage, Tensor) or dtype.name not in _DTYPES:
            return Record("torch.Tensor")
        return self._tensor(storage.view(_DTYPES[dtype.name]), offset, shape, strides)


def _size(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**40:
        raise ValueError("a size that is no count")
    return value


def _from_archive(data: bytes) -> Any:
    archive = Archive(data)
    names = {name.partition("/")[2]: name for name in archive.names}
    if "data.pkl" not in names or "constants.pkl" in names:
        raise UnknownNetwork("is an archive that torch.save did not write, such as TorchScript")
    if "byteorder" in names and archive.read(names["byteorder"]) != b"little":
        raise Malformed("was saved on a big-endian machine")
    storages = _Storages(archive.unpacked)
    found = storages.reader.read(io.BytesIO(archive.read(names["data.pkl"])))
    for key in storages.found:
        storages.fill(key, archive.read(names[f"data/{key}"]))
    return found


def _from_older_container(data: bytes) -> Any:
    """Five pickles (a magic number, a version, the system, the object, the storages' keys), then the storages."""
    file, storages = io.BytesIO(data), _Storages(len(data))
    magic = storages.reader.read(file)
    if not isinstance(magic, int) or magic != _OLDER_MAGIC:
        return magic  # A plain pickle is just the object.
    _, _, found, keys = (storages.reader.read(file) for _ in range(4))
    if not all(isinstance(key, str | int) for key in keys) or sorted(map(str, keys)) != sorted(storages.found):
        raise ValueError("other storages than the pickle names")
    for key in map(str, keys):
        (count,) = struct.unpack("<q", file.read(8))
        if count != len(storages.found[key]):
            raise ValueError("a storage of another size")
        storages.fill(key, file.read(storages.found[key].nbytes))
    return found
