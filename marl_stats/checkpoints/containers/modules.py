"""Whole modules, as pickles and Keras files hold them: their tensors, and what they say of their layers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.networks import Layer
from marl_stats.checkpoints.weights import WRAPPED, Malformed, unwrapped_name

_MOST_ENTRIES = 5000
_MOST_WRAPPERS = 8


class Unordered(dict[str, Tensor]):
    """Tensors by name, from a container that sorts them: the order of the names is no evidence of that of layers."""


@dataclass(frozen=True, eq=False)
class Module:
    """A module in torch's terms, whichever library saved it."""

    # torch's name for its class. The entries of a "Sequential" run in their order.
    kind: str
    # Tensors and further modules, in the order in which they were made.
    entries: Mapping[str, Any] = field(default_factory=dict)
    # Its attributes, such as `eps` and `negative_slope`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Where the file holds the whole computation: one layer that runs it. `entries` are then its tensors.
    runs_as: Layer | None = None


def as_module(value: Any) -> Module | None:
    """A module, or the one that the record of a pickled `torch.nn.Module` stands for. Otherwise None."""
    if not (isinstance(value, Record) and isinstance(value.get("_modules"), Mapping)):
        return value if isinstance(value, Module) else None
    groups = [value.get(group) for group in ("_parameters", "_buffers", "_modules")]
    entries = {name: entry for group in groups if isinstance(group, Mapping) for name, entry in group.items()}
    return Module(value.kind, entries, value.state)


def children(value: Any) -> set[str]:
    """The names of a module's own modules, inside any of torch's wrappers. Anything else has none."""
    for _ in range(_MOST_WRAPPERS):
        module = as_module(value)
        parts = {name: entry for name, entry in module.entries.items() if as_module(entry)} if module else {}
        if len(parts) != 1 or next(iter(parts)) not in WRAPPED:
            return set(parts)
        (value,) = parts.values()
    return set()


def flattened(module: Any) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A module's state dict, and the class of each module in it by its unwrapped name."""
    tensors, kinds = {}, {}
    for count, (name, value) in enumerate(_descendants(module, "")):
        if count > _MOST_ENTRIES or len(name) > 200:
            raise Malformed("holds a module that contains itself, or has too many parts")
        if isinstance(value, Tensor):
            tensors[name] = value
        # A wrapped module takes its wrapper's place.
        elif (inner := as_module(value)) and (place := unwrapped_name(f"{name}.").removesuffix(".")):
            kinds[place] = inner.kind
    return tensors, kinds


def _descendants(value: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    module = as_module(value)
    for name, entry in module.entries.items() if module else ():
        yield f"{prefix}{name}", entry
        yield from _descendants(entry, f"{prefix}{name}.")
