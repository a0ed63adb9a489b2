"""Play on a GPU."""

import io
import re
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import torch

from marl_stats.cluster import ask_workers
from marl_stats.errors import MarlStatsError

T = TypeVar("T")


def device_named(name: str) -> str:
    """A device's name in lower case."""
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", name.lower()):
        raise MarlStatsError(f"`device` takes cpu, cuda or cuda:N, not {name!r}.")
    return name.lower()


def require_device(device: str, client: Any) -> None:
    """Raise unless the device is there: on every worker of the Dask `client`, or else on this machine."""
    if device == "cpu":
        return
    ask = partial(_why_absent, device)
    if client:
        causes = {f"on the worker at {worker}": cause for worker, cause in ask_workers(client, ask).items()}
    else:
        causes = {"here": ask()}
    for place, cause in causes.items():
        if cause:
            raise MarlStatsError(f"There is no {device} {place}: {cause}. Drop `device` to use the CPU.")


def _why_absent(device: str) -> str | None:
    count = torch.cuda.device_count()
    if int(device.partition(":")[2] or 0) < count:
        return None
    return f"torch sees {count} GPUs" if torch.version.cuda else "this torch is built without CUDA"


def moved(value: T, device: str) -> T:
    """A copy of a value with every tensor on the device. Unpickling is safe here, as the bytes are our own."""
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_module=cloudpickle)
    buffer.seek(0)
    # Worlds rebuild their constants as they are unpickled.
    with torch.device(device):
        return torch.load(buffer, map_location=device, weights_only=False)
