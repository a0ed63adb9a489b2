"""Play on a GPU."""

import io
import re
from typing import TypeVar

import cloudpickle
import torch

from marl_stats.errors import MarlStatsError

T = TypeVar("T")


def checked_device(name: str) -> str:
    if not (match := re.fullmatch(r"cpu|cuda(?::([0-9]+))?", name.lower())):
        raise MarlStatsError(f"`device` takes cpu, cuda or cuda:N, not {name!r}.")
    if match[0] != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        cause = (
            f"torch sees {torch.cuda.device_count()} GPUs" if torch.version.cuda else "this torch is built without CUDA"
        )
        raise MarlStatsError(f"There is no {match[0]} here: {cause}. Drop `device` to use the CPU.")
    return match[0]


def moved(value: T, device: str) -> T:
    """A copy with every tensor on the device. What is read back is only what was written two lines above."""
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_module=cloudpickle)
    buffer.seek(0)
    # Worlds rebuild their constants as they are unpickled.
    with torch.device(device):
        return torch.load(buffer, map_location=device, weights_only=False)
