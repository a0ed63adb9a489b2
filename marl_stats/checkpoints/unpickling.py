"""Turn a file's bytes into tensors and plain containers, without running anything from it."""

import io
import pickle
import re
import warnings
import zipfile
from typing import Any

import torch

from marl_stats.checkpoints.team import Malformed

_LFS_POINTER = b"version https://git-lfs"
_ZIP_START = b"PK\x03\x04"
_PICKLE_START = b"\x80"


def unpickle(data: bytes) -> Any:
    if not data:
        raise Malformed("is empty")
    if data.startswith(_LFS_POINTER):
        raise Malformed("is a Git LFS pointer and not the file itself, which `git lfs pull` fetches")
    if not data.startswith((_ZIP_START, _PICKLE_START)):
        raise Malformed("is not a file that torch.save wrote")
    try:
        if data.startswith(_ZIP_START):
            _check_archive(data)
        with warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    # A damaged file can fail anywhere inside torch, with any kind of exception.
    except Exception as error:
        wanted = re.search(r"GLOBAL ([\w.]+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        # A file that ends in the middle of a name also seems to ask for an unknown one.
        if wanted and f"{wanted[1].rpartition('.')[2]}\n".encode() in data:
            raise Malformed(f"holds a Python object ({wanted[1]}) that could run code when loaded") from error
        raise Malformed("is truncated or damaged") from error


def _check_archive(data: bytes) -> None:
    """Torch does not look at the checksums, so a flipped bit would load as another weight."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # Torch can be told to leave them all at zero.
        if any(entry.CRC for entry in archive.infolist()) and (name := archive.testzip()):
            raise zipfile.BadZipFile(name)
