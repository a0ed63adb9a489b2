"""Read a whole pickled module, which has become an inert record, as a state dict."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.weights import WRAPPED, Malformed, unwrapped_name

_MOST_ENTRIES = 5000
_MOST_WRAPPERS = 8


def is_module(value: Any) -> bool:
    """Whether a value is the record of a pickled `torch.nn.Module`."""
    return isinstance(value, Record) and isinstance(value.get("_modules"), Mapping)


def children(value: Any) -> set[str]:
    """The names of a pickled module's own parts, inside any of torch's wrappers. Anything else has none."""
    for _ in range(_MOST_WRAPPERS):
        parts = value.get("_modules") if is_module(value) else {}
        if len(parts) != 1 or next(iter(parts)) not in WRAPPED:
            return set(parts)
        (value,) = parts.values()
    return set()


def flattened(module: Record) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A pickled module's state dict, and the class of each module in it by its unwrapped name."""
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
                    # A wrapped module takes its wrapper's place.
                    if place := unwrapped_name(f"{prefix}{name}.").removesuffix("."):
                        kinds[place] = value.kind
                    waiting.append((f"{prefix}{name}.", value))
    return tensors, kinds
