"""Identify a user's callable by all that it is made of, alike in every process that runs the same program.

Installed libraries count by name. Everything else counts by content: code, the values that it can reach, and theirs.
"""

import copyreg
import dis
import hashlib
import importlib.util
import inspect
import io
import random
import secrets
import sys
import sysconfig
import threading
import warnings
import weakref
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import torch

from marl_stats.errors import warn

_PLAIN = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_LIBRARY_FOLDERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent)
# What Python keeps in a class about the class itself, beside names such as __doc__.
_BOOKKEEPING = ("_abc_impl",)
_IMMUTABLE_TYPE = 1 << 8  # CPython's flag.
# Each source file's hash when this process first read it.
_first_read: dict[Path, bytes] = {}


def digest_of(value: object, what: str) -> str:
    """A SHA-256 of a value and of all that it holds.

    If a part cannot be read, the digest matches no other, with a warning that begins with `what`.

    >>> digest_of(lambda pay=1: pay, "It") == digest_of(lambda pay=5: pay, "It")
    False
    """
    try:
        return _Walk().digest(value).hex()
    # Reading an object runs its own pickling code, which can raise anything.
    except Exception as error:
        warn(
            f"{what} holds something that cannot be compared between collects ({type(error).__name__}: {error}). "
            "So its store is never up to date, resumed or pooled with another. "
            "Have it make that part when it is called, in a function under functools.cache."
        )
        return secrets.token_hex(32)


def digest_of_other_files(files: Iterable[str], value: object) -> str:
    """A SHA-256 of the user's source files among these that `digest_of(value)` does not reach. Empty without any."""
    walk = _Walk()
    with suppress(Exception):  # `digest_of` has warned of it.
        walk.digest(value)
    others = sorted(Path(file) for file in set(files) - walk.files if not _is_library_file(file))
    if not (sources := [file for file in others if file.suffix == ".py" and file.is_file()]):
        return ""
    imports = {name for file in sources for name in _imports_in(file)}
    return _Walk().digest([_source_hashes(sources), _imported_sources(imports)]).hex()


def is_library_code(value: object) -> bool:
    """Whether a value is a library's function or class that holds no values, and none of the user's code."""
    walk = _Walk()
    try:
        walk.digest(value)
    except Exception:
        return False
    return isinstance(value, FunctionType | type) and not walk.found_content


class _Walk:
    """Hashes each value from the hashes of its parts."""

    def __init__(self) -> None:
        self.found_content = False
        self.files: set[str] = set()  # Of the code that was read.
        self._depths: dict[int, int] = {}  # Of the values whose parts are being read.
        # Each value is kept beside its hash, so that its id is not used again.
        self._done: ChainMap[int, tuple[object, bytes]] = ChainMap()

    def digest(self, value: object) -> bytes:
        if id(value) in self._done:
            return self._done[id(value)][1]
        if id(value) in self._depths:
            return _hashed(f"back {len(self._depths) - self._depths[id(value)]}".encode())
        if type(value) is bytes or type(value) in _PLAIN:
            self.found_content |= value is not None
            return _hashed(type(value).__name__.encode(), value if type(value) is bytes else ascii(value).encode())
        self._depths[id(value)] = len(self._depths)
        label, parts = self._taken_apart(value)
        digest = _hashed(ascii(label).encode(), *[self.digest(part) for part in parts])
        del self._depths[id(value)]
        self._done[id(value)] = value, digest
        return digest

    def _taken_apart(self, value: Any) -> tuple[str, Iterable[object]]:
        kind = type(value)
        if kind in (tuple, list):
            return kind.__name__, value
        if kind in (dict, MappingProxyType):
            return "dict", value.items()
        if isinstance(value, set | frozenset):
            return "set", [kind, sorted(map(self._aside, value))]
        if isinstance(value, FunctionType):
            return _function(value)
        if isinstance(value, CodeType):
            self.files.add(value.co_filename)
            signature = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            return "code", [value.co_code, value.co_exceptiontable, value.co_consts, names, signature]
        if isinstance(value, ModuleType):
            return _module(value, vars(value))
        if isinstance(value, _Used):
            return _module(value.module, value.names)
        if isinstance(value, type):
            return _class(value)
        return _instance(value)

    def _aside(self, member: object) -> bytes:
        """A set's order differs between processes, so reading one member must leave no trace for the next."""
        self._done = self._done.new_child()
        digest = self.digest(member)
        self._done = self._done.parents
        return digest


@dataclass(frozen=True)
class _Used:
    """A module, of which some code uses only these names."""

    module: ModuleType
    names: frozenset[str]


def _hashed(label: bytes, *parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join([label, *parts])).digest()


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


@cache
def _is_library_file(file: str) -> bool:
    path = Path(file)
    if file.startswith("<frozen") or {"site-packages", "dist-packages"} & set(path.parts):
        return True
    return any(path.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def is_library(module: ModuleType | None) -> bool:
    """Whether a module is Python's, ours or an installed package's. An editable install is the user's own code."""
    if module is None or module.__name__ == "__main__":
        return False
    # A compiled or made-up submodule has no file, and goes with its package.
    package = sys.modules.get(module.__name__.partition(".")[0], module)
    places = [vars(one).get("__file__") for one in (module, package)] + list(vars(package).get("__path__", ()))
    place = next(filter(None, places), None)
    return _is_library_file(place) if place else package.__name__ in sys.stdlib_module_names


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _operands(code: CodeType, *operations: str) -> set[str]:
    return {one.argval for own in _nested(code) for one in dis.get_instructions(own) if one.opname in operations}


def _function(function: FunctionType) -> tuple[str, list[object]]:
    code = function.__code__
    captured = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            captured[name] = cell.cell_contents
        except ValueError:  # It is not assigned yet.
            continue
    defaults = function.__defaults__, function.__kwdefaults__
    if _is_library_file(code.co_filename):
        # A function that a library's function makes, such as a decorator's, can hold what the user gave it.
        held = [*captured.values(), defaults] if "<locals>" in code.co_qualname else []
        return f"{function.__globals__.get('__name__')}.{code.co_qualname}", held
    wanted = _operands(code, "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    if wanted & {"globals", "eval", "exec"}:
        wanted = set(function.__globals__)
    used = {name: function.__globals__[name] for name in sorted(wanted & set(function.__globals__))}
    names = frozenset(name for own in _nested(code) for name in own.co_names)
    reached = [
        (name, _Used(value, names) if isinstance(value, ModuleType) else value)
        for name, value in (*captured.items(), *used.items())
        if name in captured or not _is_special(name)
    ]
    imports = _operands(code, "IMPORT_NAME")
    if any(_is_relative_import(own) for own in _nested(code)):
        imports.add(function.__globals__.get("__package__") or "")
    return "function", [code, defaults, reached, vars(function), _imported_sources(imports)]


def _is_relative_import(code: CodeType) -> bool:
    # An import loads its level, then its names.
    steps = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    return any(step.opname == "IMPORT_NAME" and level.argval for level, step in zip(steps, steps[2:], strict=False))


def _module(module: ModuleType, names: Iterable[str]) -> tuple[str, list[object]]:
    if is_library(module):
        return module.__name__, []
    names, members = frozenset(names), vars(module)
    parts: list[object] = []
    for name in sorted(names & set(members)):
        member = members[name]
        # Narrowing only submodules, which cannot lead round in a circle.
        if isinstance(member, ModuleType) and member.__name__.startswith(f"{module.__name__}."):
            member = _Used(member, names)
        if not _is_special(name):
            parts += [name, member]
    # Its code can reach more by a computed name, as the 2017 simulator does when it loads a scenario's file.
    return "module", [*parts, _source_hashes(_files(members.get("__file__"), members.get("__path__")))]


def _files(origin: str | None, folders: Iterable[str] | None) -> list[Path]:
    """A module's file, or all the files of a package."""
    if folders:
        return [file for folder in folders for file in sorted(Path(folder).rglob("*.py")) if file.is_file()]
    return [Path(origin)] if origin and Path(origin).is_file() else []


def _source_hashes(files: Iterable[Path]) -> list[object]:
    hashes: list[object] = []
    for file in files:
        now = _hashed(file.read_bytes())
        # After an edit, this process may hold the old code or the new, so it matches neither.
        hashes.append((file.name, _first_read.setdefault(file, now), now))
    return hashes


def _imported_sources(modules: set[str]) -> list[object]:
    """The hashes of the user's packages that a function imports when it runs, and of those that they import."""
    found: dict[str, list[Path]] = {}
    waiting = set(modules)
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name in found or name in ("", "__main__"):
            continue
        # Finding a top-level module runs none of its code.
        loaded = sys.modules.get(name)
        spec = loaded.__spec__ if loaded else importlib.util.find_spec(name)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        is_own = spec is not None and not any(_is_library_file(place) for place in places if place)
        found[name] = _files(spec.origin, spec.submodule_search_locations) if spec and is_own else []
        for file in found[name]:
            waiting |= _imports_in(file)
    return _source_hashes(file for name in sorted(found) for file in found[name])


def _imports_in(file: Path) -> set[str]:
    # A file that does not compile cannot be imported either.
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return _operands(compile(file.read_bytes(), file, "exec"), "IMPORT_NAME")
    return set()


def _class(kind: type) -> tuple[str, list[object]]:
    module = sys.modules.get(kind.__module__)
    # A class that a library's function makes can hold what the user gave that function.
    is_fixed = kind.__flags__ & _IMMUTABLE_TYPE or hasattr(module, kind.__qualname__.partition(".")[0])
    if is_library(module) and is_fixed and "<locals>" not in kind.__qualname__:
        return f"{kind.__module__}.{kind.__qualname__}", []
    members = [
        (name, member)
        for name, member in sorted(vars(kind).items())
        if name not in _BOOKKEEPING and (not _is_special(name) or callable(member) or isinstance(member, property))
    ]
    return f"class {kind.__name__}", [kind.__bases__, members]


def _instance(value: Any) -> tuple[str, list[object]]:
    kind = type(value)
    if isinstance(value, torch.Tensor):
        numbers = value.detach().cpu().to_dense().resolve_conj().resolve_neg()
        numbers = numbers.dequantize() if numbers.is_quantized else numbers
        raw = torch.empty(numbers.shape, dtype=numbers.dtype).copy_(numbers).flatten().view(torch.uint8)
        return f"tensor {value.dtype} {tuple(value.shape)}", [raw.numpy().tobytes()]
    if kind is np.ndarray and not value.dtype.hasobject:
        return f"array {value.dtype} {value.shape}", [value.tobytes()]
    if isinstance(value, torch.jit.ScriptModule):
        # TorchScript does not pickle, and its own archives differ between processes.
        modules = [(name, _script(module)) for name, module in value.named_modules()]
        return "script", [modules, dict(value.state_dict())]
    if isinstance(value, property):
        return "property", [value.fget, value.fset]
    if isinstance(value, staticmethod | classmethod):
        return kind.__name__, [value.__func__]
    if inspect.ismethod(value):
        return "method", [value.__func__, value.__self__]
    if isinstance(value, weakref.ref):
        return "reference", [value()]
    if _decides_nothing(value):
        return "nothing", []
    reducer = copyreg.dispatch_table.get(kind)
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # It pickles by its name, as a built-in or a cached function does.
        return f"{getattr(value, '__module__', '')}.{recipe}", [getattr(value, "__wrapped__", None)]
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
    if not is_library(sys.modules.get(kind.__module__)):
        # A class's own way of pickling may leave out what was set after it was made.
        parts += [kind, getattr(value, "__dict__", None)]
    return "object", parts


def _script(module: Any) -> object:
    """A TorchScript module's code with its constants, where it has any, and its plain attributes."""
    code = module.code_with_constants if module._c._has_method("forward") else ("", None)
    attributes = torch._C._jit_debug_module_iterators(module._c)["named_attributes"]  # type: ignore[attr-defined]
    plain = [(name, one) for name, one in attributes if not isinstance(one, torch._C.ScriptModule)]
    return code[0], getattr(code[1], "const_mapping", None), plain


def _decides_nothing(value: Any) -> bool:
    """Locks and logs hold nothing that decides an episode, and each episode seeds the global generators itself."""
    is_log = isinstance(value, io.IOBase) and (
        value in (sys.stdout, sys.stderr) or value.closed or not value.readable()
    )
    generators = random.random.__self__, np.random.random.__self__  # type: ignore[attr-defined]
    return isinstance(value, _LOCKS) or is_log or any(value is generator for generator in generators)
