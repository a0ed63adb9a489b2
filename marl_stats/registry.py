"""Where formats, scenarios and metrics are found: in our packages, at entry points, and by MODULE:NAME."""

import hashlib
import importlib
import inspect
import math
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import entry_points
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from marl_stats.errors import MarlStatsError, unknown, warn
from marl_stats.naming import plain_name

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry]):
    """Everything of one kind, by its `name`. It is filled when it is first used.

    Ours are the entries in the modules of `package`, which are read by their `ORDER`, if any, and then by name.
    Installed packages add theirs at the entry points of the group marl_stats.<noun>s.
    """

    def __init__(
        self, noun: str, package: str, is_entry: Callable[[Any], bool], adapt: Callable[[Any], Any] = lambda one: one
    ) -> None:
        """`adapt` turns what a package offers in a simpler form into an entry."""
        self._noun, self._package, self._is_entry, self._adapt = noun, package, is_entry, adapt

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def named(self, text: str) -> Entry:
        """The entry with this name, in any case, or the one that MODULE:NAME stands for."""
        if ":" not in text:
            by_plain_name = {plain_name(name): entry for name, entry in self.items()}
            if plain_name(text) not in by_plain_name:
                raise unknown(self._noun, text, self)
            return by_plain_name[plain_name(text)]
        entry = importable(f"The {self._noun}", text)
        if not self._is_entry(entry):
            raise MarlStatsError(
                f"{text} is no {self._noun}: its type is {type(entry).__name__}. See docs/extending.md."
            )
        self._require_own_name(entry, self._entries, text)
        return entry

    def fingerprint(self, entry: Any, code: Any) -> str:
        """Empty for one of ours. For any other, it changes when the module that defines `code` is edited."""
        return "" if entry.name in self._ours else _source_digest(code)

    @cached_property
    def _ours(self) -> dict[str, Entry]:
        names = [module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__)]
        modules = [importlib.import_module(f"{self._package}.{name}") for name in names]
        modules.sort(key=lambda module: getattr(module, "ORDER", math.inf))
        return {entry.name: entry for module in modules for entry in self._entries_in(module)}

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        entries = dict(self._ours)
        for point in sorted(entry_points(group=f"marl_stats.{self._noun}s"), key=lambda point: point.name):
            # One broken package must not stop the work that does not use it.
            try:
                if not (offered := self._entries_in(point.load())):
                    raise MarlStatsError(f"It holds no {self._noun}.")
                for entry in offered:
                    self._require_own_name(entry, entries, "It")
                entries |= {entry.name: entry for entry in offered}
            except Exception as error:
                warn(f"The entry point {point.value} is left out. {type(error).__name__}: {error}")
        return entries

    def _entries_in(self, offer: Any) -> list[Any]:
        """An entry itself, those in a tuple, or those in a module."""
        if isinstance(offer, ModuleType):
            values = [value for value in vars(offer).values() if not isinstance(value, ModuleType)]
            return [entry for value in values for entry in self._entries_in(value)]
        return list(filter(self._is_entry, map(self._adapt, offer if isinstance(offer, tuple | list) else [offer])))

    def _require_own_name(self, entry: Any, taken: Mapping[str, Entry], who: str) -> None:
        """Results are pooled and labelled by name, so two entries must never share one."""
        if any(plain_name(name) == plain_name(entry.name) and other is not entry for name, other in taken.items()):
            raise MarlStatsError(f"{who} takes the name of another {self._noun}, {entry.name}. Give it its own.")


def imported(what: str, spec: str, folder: Path) -> Any:
    """The object that MODULE:NAME stands for, looking in `folder` first. `what` begins an error's sentence."""
    # It stays on the path, since such modules import their scenarios late.
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        return attrgetter(spec.partition(":")[2])(importlib.import_module(_module_of(spec)))
    except Exception as error:
        raise MarlStatsError(
            f"{what} {spec} cannot be imported ({type(error).__name__}: {error}). "
            "Give MODULE:NAME, for a module that is installed or lies in the working folder."
        ) from error


def importable(what: str, spec: str) -> Any:
    """The object that MODULE:NAME stands for. It goes to a cluster whole, so workers need not have the module."""
    found = imported(what, spec, Path.cwd())
    cloudpickle.register_pickle_by_value(sys.modules[_module_of(spec)])
    return found


def _module_of(spec: str) -> str:
    return spec.partition(":")[0].removesuffix(".py").replace("/", ".")


@cache  # The file can be edited while this process goes on with the code that it imported.
def _source_digest(code: Any) -> str:
    try:
        text = inspect.getsource(inspect.getmodule(getattr(code, "func", code)) or code)
    except (OSError, TypeError) as error:
        raise MarlStatsError(f"{code!r} has no source file. Define it in one.") from error
    return hashlib.sha256(text.encode()).hexdigest()[:16]
