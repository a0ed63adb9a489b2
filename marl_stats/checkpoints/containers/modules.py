"""Read a whole pickled module, which has become an inert record, as a state dict."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.weights import Malformed

_MOST_ENTRIES = 5000


def is_module(value: Any) -> bool:
    """Whether a value is the record of a pickled `torch.nn.Module`."""
    return isinstance(value, Record) and isinstance(value.get("_modules"), Mapping)


def flattened(module: Record) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A pickled module's tensors, and the class of each child module, by their dotted names."""
    tensors, kinds, waiting, seen = {}, {}, [("", module)], 0
    while waiting:
        prefix, current = waiting.pop()
        for group in ("_parameters", "_buffers", "_modules"):
            for name, value in (current.get(group) or {}).items():
                seen += 1
                if seen > _MOST_ENTRIES or len(prefix) > 200:
                    raise Malformed("holds a module that contains itself, or has too many parts")
                if isinstance(value, Tensor):
                    tensors[f"{prefix}{name}"] = value
                elif is_module(value):
                    kinds[f"{prefix}{name}"] = value.kind
                    waiting.append((f"{prefix}{name}.", value))
    return tensors, kinds
