"""Tell a file's container from its first bytes, and read it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.containers import keras_files, numpy_files, safetensors_files, torch_files
from marl_stats.checkpoints.containers.damage import refusing_damage
from marl_stats.checkpoints.weights import Malformed

START_BYTES = 512
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class _Container:
    name: str
    # Given the first `START_BYTES` of a file.
    begins: Callable[[bytes], bool]
    read: Callable[[bytes], Any]


# The first that claims a file reads it. Torch's comes last, since it claims every archive and every pickle.
_CONTAINERS = (
    _Container("safetensors", safetensors_files.is_safetensors, safetensors_files.read),
    _Container("npz", numpy_files.is_npz, numpy_files.read),
    _Container("Keras", keras_files.is_keras_file, keras_files.read),
    _Container("torch.save", torch_files.is_torch_file, torch_files.unpickle),
)


def may_hold_weights(start: bytes) -> bool:
    """Whether a file that begins so is in a container that we read, or stands in for one."""
    return start.startswith(_LFS_POINTER) or any(container.begins(start) for container in _CONTAINERS)


def contents_of(data: bytes) -> Any:
    """A file as tensors, plain containers, modules and inert records. Raises `Malformed` if it cannot be read."""
    if not data:
        raise Malformed("is empty")
    if data.startswith(_LFS_POINTER):
        raise Malformed("is a Git LFS pointer and not the file itself, which `git lfs pull` fetches")
    for container in _CONTAINERS:
        if container.begins(data[:START_BYTES]):
            with refusing_damage():
                return container.read(data)
    raise Malformed(f"is in none of the containers that we read ({', '.join(one.name for one in _CONTAINERS)})")


def may_be_checkpoint(file: Path) -> bool:
    """Whether a file looks, from its first bytes, as if it were in a container that we read."""
    with file.open("rb") as handle:
        return may_hold_weights(handle.read(START_BYTES))
