"""List the tensors and the modules of a file, wherever they lie in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record, to_array
from marl_stats.checkpoints.containers.modules import Module, Unordered, as_module
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.weights import WRAPPED, Malformed

# The keys that lead to something in a file.
Place = tuple[str, ...]

_MOST_ENTRIES, _DEEPEST = 200_000, 16
_MOST_TENSORS, _NUMBERS_FOR_AN_ENTRY = 20_000, 1000


@dataclass
class Inventory:
    """What may belong to an actor, in the order in which it was saved."""

    tensors: dict[Place, Tensor] = field(default_factory=dict)
    modules: dict[Place, Module] = field(default_factory=dict)
    # The critics, targets and optimisers that were left out, each with its tensor if it is one.
    left_out: dict[Place, Tensor | None] = field(default_factory=dict)
    leaves_out: bool = True
    keeps_order: bool = True
    visited: int = 0

    @property
    def is_ordered(self) -> bool:
        """Whether the order of saving is that in which the layers were made. A sorted file has lost it."""
        return self.keeps_order and list(self.tensors) != sorted(self.tensors)


def inventory_of(contents: Any, whole: bool = False) -> Inventory:
    """Everything in a file's contents that is no critic, target or optimiser; with `whole`, those too."""
    inventory = Inventory(leaves_out=not whole)
    _add(inventory, contents, (), ())
    return inventory


def name_of(place: Place) -> str:
    """A place as users write it."""
    return ".".join(place)


def place_named(name: str) -> Place:
    """A saved name as a place. Flax joins its keys with commas, and TensorFlow with slashes.

    >>> place_named("module.net/0.kernel:0")
    ('net', '0', 'kernel')
    """
    return tuple(key for key in re.split(r"[./,]", name.removesuffix(":0")) if key and key not in WRAPPED)


def _add(inventory: Inventory, value: Any, place: Place, holders: tuple[int, ...]) -> None:
    inventory.visited += 1
    if inventory.visited > _MOST_ENTRIES or len(inventory.tensors) > _MOST_TENSORS:
        raise Malformed("has too many entries to be searched for an actor")
    if (array := to_array(value)) is not None:
        value = torch.from_numpy(array)
    elif isinstance(value, list) and value and all(type(number) is float for number in value):
        value = torch.tensor(value)
    if isinstance(value, Tensor):
        # Many names can point at one array, so the file's size does not bound this.
        inventory.visited += value.numel() // _NUMBERS_FOR_AN_ENTRY
        if value.is_floating_point() and inventory.tensors.setdefault(place, value) is not value:
            raise Malformed(f"holds {name_of(place)} twice, under different wrappers")
        return
    if id(value) in holders or len(holders) > _DEEPEST:
        return
    if module := as_module(value):
        inventory.modules[place] = module
    if isinstance(value, Unordered) or (module and module.settings.get("ordered") is False):
        inventory.keeps_order = False
    for key, entry in (module.entries if module else _entries(value)).items():
        if not isinstance(key, str | int) or isinstance(entry, str | int | float | None):
            continue
        keys = place_named(str(key))
        if (inventory.leaves_out and any(read_label(one).is_no_actor for one in keys)) or _is_an_optimiser(entry):
            weight = inner.entries.get("weight") if (inner := as_module(entry)) else None
            inventory.left_out[*place, *keys] = entry if isinstance(entry, Tensor) else None
            inventory.left_out |= {(*place, *keys, "weight"): weight} if isinstance(weight, Tensor) else {}
        else:
            _add(inventory, entry, (*place, *keys), (*holders, id(value)))


def _entries(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Record):
        return value.items or (value.state if isinstance(value.state, Mapping) else {})
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}


def _is_an_optimiser(value: Any) -> bool:
    return isinstance(value, Mapping | Record) and "param_groups" in _entries(value)
