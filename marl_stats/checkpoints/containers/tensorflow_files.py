"""Read TensorFlow's bundles without TensorFlow: an index, and the numbers in data files beside it."""

import math
import re
from functools import cache

import torch
from torch import Tensor

from marl_stats.checkpoints.containers.archives import limit_unpacked
from marl_stats.checkpoints.containers.modules import Unordered
from marl_stats.checkpoints.containers.siblings import Beside, sibling
from marl_stats.checkpoints.containers.sorted_tables import checksum, entries, fields
from marl_stats.checkpoints.weights import Malformed

# The first entry has no key, and its value holds the count of data files and then the version.
_START = re.compile(b"\0\0.\x08..?(\x10\x01)?\x1a.\x08", re.DOTALL)
_DTYPES = {
    **{1: torch.float32, 2: torch.float64, 14: torch.bfloat16, 19: torch.float16, 10: torch.bool},
    **{3: torch.int32, 4: torch.uint8, 5: torch.int16, 6: torch.int8, 9: torch.int64},
    **{17: torch.uint16, 22: torch.uint32, 23: torch.uint64, 8: torch.complex64, 18: torch.complex128},
}
_TEXT_AND_HANDLES = (7, 20, 21)
# The numbers of the fields in the header, and in the entry of a tensor. One that is absent is zero.
_SHARDS, _BIG_ENDIAN = 1, 2
_DTYPE, _SHAPE, _SHARD, _OFFSET, _BYTES, _CHECKSUM = range(1, 7)


def is_index(start: bytes) -> bool:
    """Whether a file begins as an index does. Its mark is at its end, which a truncated one has lost."""
    return bool(_START.match(start))


def read(data: bytes, beside: Beside, name: str) -> Unordered:
    """The tensors by their variables' names, given the index and the name of its file. Text is left out."""
    table = dict(entries(data))
    header = fields(table.pop(b""))
    if any(header[_BIG_ENDIAN]):
        raise Malformed("was saved on a big-endian machine")
    # The key of a slice begins with a zero.
    if any(key.startswith(b"\0") for key in table):
        raise Malformed("holds partitioned variables, saved in slices, which we do not join: save them whole")
    prefix, (shards,) = name.removesuffix(".index"), header[_SHARDS]
    file_called = cache(lambda file: sibling(beside, file))
    found, sizes, total = Unordered(), {}, 0
    for key, value in table.items():
        entry, variable = fields(value), key.decode()
        dtype, shard, start, size, saved = (sum(entry[one]) for one in (_DTYPE, _SHARD, _OFFSET, _BYTES, _CHECKSUM))
        if dtype in _TEXT_AND_HANDLES:
            continue
        if dtype not in _DTYPES:
            raise Malformed(f"has {variable} in a type that is no plain number")
        file = f"{prefix}.data-{shard:05}-of-{shards:05}"
        raw, sizes[file] = file_called(file)[start : start + size], len(file_called(file))
        if len(raw) < size:
            raise Malformed(f"keeps its weights in {file}, which is truncated")
        if checksum(raw) != saved:
            raise Malformed(f"keeps its weights in {file}, which is damaged or from another save ({variable})")
        limit_unpacked(total := total + size, sum(sizes.values()))
        found[variable] = _tensor(raw, _DTYPES[dtype], b"".join(entry[_SHAPE]))
    return found


def _tensor(raw: bytes, dtype: torch.dtype, saved_shape: bytes) -> Tensor:
    shape = [sum(fields(axis)[1]) for axis in fields(saved_shape)[2]]
    if math.prod(shape) * dtype.itemsize != len(raw):
        raise ValueError("a tensor of another size than its shape")
    return torch.frombuffer(bytearray(raw), dtype=dtype).view(shape) if raw else torch.zeros(shape, dtype=dtype)
