"""Tell a file's container from its first and last bytes, and read it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.containers import (
    keras_files,
    numpy_files,
    onnx_files,
    safetensors_files,
    sorted_tables,
    tensorflow_files,
    torch_files,
)
from marl_stats.checkpoints.containers.damage import refusing_damage
from marl_stats.checkpoints.containers.siblings import LFS_POINTER, Beside, nothing_beside
from marl_stats.checkpoints.weights import Malformed

START_BYTES = 512


@dataclass(frozen=True)
class _Container:
    name: str
    # Given the first `START_BYTES` of a file.
    begins: Callable[[bytes], bool]
    # Given the arguments of `contents_of`.
    read: Callable[[bytes, Beside, str], Any]
    # What each of its files ends with, where it has such a mark.
    ending: bytes | None = None

    def claims(self, start: bytes, end: bytes) -> bool:
        return self.begins(start) or (self.ending is not None and end.endswith(self.ending))


def _alone(read: Callable[[bytes], Any]) -> Callable[[bytes, Beside, str], Any]:
    return lambda data, beside, name: read(data)


# The first that claims a file reads it. Torch's comes last, since it claims every archive and every pickle.
_CONTAINERS = (
    _Container("safetensors", safetensors_files.is_safetensors, _alone(safetensors_files.read)),
    _Container("npz", numpy_files.is_npz, _alone(numpy_files.read)),
    _Container("Keras", keras_files.is_keras_file, _alone(keras_files.read)),
    _Container("ONNX", onnx_files.is_onnx, lambda data, beside, name: onnx_files.read(data, beside)),
    _Container("TensorFlow", tensorflow_files.is_index, tensorflow_files.read, sorted_tables.ENDING),
    _Container("torch.save", torch_files.is_torch_file, _alone(torch_files.unpickle)),
)


def may_hold_weights(start: bytes, end: bytes = b"") -> bool:
    """Whether a file with these first and last `START_BYTES` is in a container that we read, or stands in for one."""
    return start.startswith(LFS_POINTER) or any(container.claims(start, end) for container in _CONTAINERS)


def contents_of(data: bytes, beside: Beside = nothing_beside, name: str = "") -> Any:
    """A file as tensors, plain containers, modules and inert records. Raises `Malformed` if it cannot be read.

    Some containers keep their numbers in other files, which `beside` reads. TensorFlow names them after this one.
    """
    if not data:
        raise Malformed("is empty")
    if data.startswith(LFS_POINTER):
        raise Malformed("is a Git LFS pointer and not the file itself, which `git lfs pull` fetches")
    for container in _CONTAINERS:
        if container.claims(data[:START_BYTES], data[-START_BYTES:]):
            with refusing_damage():
                return container.read(data, beside, name)
    raise Malformed(f"is in none of the containers that we read ({', '.join(one.name for one in _CONTAINERS)})")


def may_be_checkpoint(file: Path) -> bool:
    """Whether a file looks, from its first bytes, as if it were in a container that we read."""
    with file.open("rb") as handle:
        return may_hold_weights(handle.read(START_BYTES))
