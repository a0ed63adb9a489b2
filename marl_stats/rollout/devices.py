"""Play on a GPU."""

import io
import re
from typing import TypeVar

import cloudpickle
import torch

from marl_stats.errors import MarlStatsError

T = TypeVar("T")


def checked_device(name: str) -> str:
    """A device's name in lower case. Raises if this machine has no such device."""
    if not (match := re.fullmatch(r"cpu|cuda(?::([0-9]+))?", name.lower())):
        raise MarlStatsError(f"`device` takes cpu, cuda or cuda:N, not {name!r}.")
    if match[0] != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        count = torch.cuda.device_count()
        cause = f"torch sees {count} GPUs" if torch.version.cuda else "this torch is built without CUDA"
        raise MarlStatsError(f"There is no {match[0]} here: {cause}. Drop `device` to use the CPU.")
    return match[0]


def moved(value: T, device: str) -> T:
    """A copy of a value with every tensor on the device. Unpickling is safe here, as the bytes are our own."""
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_module=cloudpickle)
    buffer.seek(0)
    # Worlds rebuild their constants as they are unpickled.
    with torch.device(device):
        return torch.load(buffer, map_location=device, weights_only=False)
