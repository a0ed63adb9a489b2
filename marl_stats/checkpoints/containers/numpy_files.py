"""Read what np.savez and np.savez_compressed write."""

import io
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.checkpoints.containers.archives import Archive, first_name
from marl_stats.checkpoints.weights import Malformed


def is_npz(start: bytes) -> bool:
    """Whether a file that begins so is an archive of arrays."""
    return first_name(start).endswith(b".npy")


def read(data: bytes) -> dict[str, Any]:
    """The arrays in the order in which they were saved: tensors where they hold numbers, and otherwise as they are."""
    archive, found = Archive(data), {}
    for entry in archive.names:
        name = entry.removesuffix(".npy")
        array = _array(name, archive.read(entry))
        found[name] = as_tensor(array) if array.dtype.kind in "biufc" else array
    return found


def as_tensor(array: np.ndarray) -> Tensor:
    """A copy of an array of numbers. Torch has neither foreign byte orders nor long doubles."""
    widest = 16 if array.dtype.kind == "c" else 8
    return torch.from_numpy(array.astype(f"{array.dtype.kind}{min(array.itemsize, widest)}", order="C"))


def _array(name: str, data: bytes) -> np.ndarray:
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except ValueError as error:
        if "Object arrays" not in str(error):
            raise
        raise Malformed(
            f"holds pickled objects in {name}, which could run code: save each array under a name of its own"
        ) from error
