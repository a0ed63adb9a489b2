"""Read safetensors: a length, that much JSON, and the numbers."""

from marl_stats.checkpoints.containers.modules import Unordered


def is_safetensors(start: bytes) -> bool:
    """Whether a file begins with a length of under 4 GiB in eight bytes, and then a JSON object."""
    return start[4:9] == b"\0\0\0\0{"


def read(data: bytes) -> Unordered:
    """The tensors by name. The writer sorts them, so the order in which they were made is lost."""
    from safetensors.torch import load

    return Unordered(sorted(load(data).items()))
