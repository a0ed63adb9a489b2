"""Find the files of the code that an environment holds. Its factory may have loaded them by a computed name."""

from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, MethodType, ModuleType
from typing import Any

# Far enough for an environment's scenario, its callbacks, and the bodies of its world.
_DEPTH = 3
_MOST_ITEMS = 100


def files_behind(value: Any, depth: int = _DEPTH) -> set[str]:
    """The files that define a value's functions and classes, and those of what it holds."""
    if isinstance(value, ModuleType):
        return {file} if (file := vars(value).get("__file__")) else set()
    members = [member for kind in type(value).__mro__ for member in vars(kind).values()]
    files = {one.__code__.co_filename for one in (value, *members) if isinstance(one, FunctionType)}
    return files.union(*(files_behind(part, depth - 1) for part in _parts(value))) if depth else files


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, FunctionType):
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # It is not assigned yet.
                yield cell.cell_contents
    elif isinstance(value, list | tuple):
        yield from value[:_MOST_ITEMS]
    else:
        yield from getattr(value, "__dict__", {}).values()
