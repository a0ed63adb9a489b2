"""Read a pickle as data. Nothing is imported or called: an object becomes a record of its name and parts."""

import pickletools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

MOST_OPERATIONS = 3_000_000

_VALUES = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT", "STRING", "BINSTRING"),
    *("SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE"),
    *("BINUNICODE8", "BYTEARRAY8"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_DICTS = ("collections.OrderedDict", "collections.defaultdict", "builtins.dict")
_LONGEST_KEY = 1000
_NUMBER_CODES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")


@dataclass(eq=False, repr=False)
class Record:
    """A stand-in for a pickled class, function or object: its name, and the parts that would have built it."""

    name: str
    arguments: tuple = ()
    state: Any = None
    items: dict = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """The class's name without its module, which differs between copies of a trainer."""
        return self.name.rpartition(".")[2]

    def get(self, attribute: str) -> Any:
        return self.state.get(attribute) if isinstance(self.state, dict) else None


class Reader:
    """Reads pickles without running them.

    `makers` turn the calls that we understand into values, and `persistent` does so for torch's storages.
    """

    def __init__(self, makers: dict[str, Callable[..., Any]], persistent: Callable[[Any], Any]) -> None:
        self._makers, self._persistent = makers, persistent
        self._budget = MOST_OPERATIONS

    def read(self, file: BinaryIO) -> Any:
        """One pickle. A malformed one raises ValueError, or any error that indexing and unpacking can."""
        stack: list[Any] = []
        outer: list[list[Any]] = []
        memo: dict[Any, Any] = {}
        for opcode, argument, _ in pickletools.genops(file):
            name = opcode.name
            self._spend(1)
            if name in _VALUES:
                stack.append(argument)
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            elif name == "MEMOIZE":
                memo[len(memo)] = stack[-1]
            elif name in ("PUT", "BINPUT", "LONG_BINPUT"):
                memo[str(argument) if name == "PUT" else argument] = stack[-1]
            elif name in ("GET", "BINGET", "LONG_BINGET"):
                stack.append(memo[str(argument) if name == "GET" else argument])
            elif name == "MARK":
                outer.append(stack)
                stack = []
            elif name in ("TUPLE", "LIST", "DICT", "APPENDS", "SETITEMS", "ADDITEMS", "FROZENSET", "POP_MARK"):
                marked, stack = stack, outer.pop()
                self._with_marked(name, marked, stack)
            elif name == "STOP":
                return stack.pop()
            elif name not in ("PROTO", "FRAME"):
                self._operate(name, argument, stack)
        raise ValueError("no end")

    def _spend(self, operations: int) -> None:
        self._budget -= operations
        if self._budget < 0:
            raise OverflowError(f"more than {MOST_OPERATIONS:,} pickle operations")

    def _with_marked(self, name: str, marked: list[Any], stack: list[Any]) -> None:
        if name in ("TUPLE", "LIST", "FROZENSET"):
            stack.append(tuple(marked) if name == "TUPLE" else marked)
        elif name in ("DICT", "SETITEMS"):
            if name == "DICT":
                stack.append({})
            _set_items(stack[-1], zip(marked[::2], marked[1::2], strict=True))
        elif name != "POP_MARK" and isinstance(stack[-1], list):
            stack[-1] += marked

    def _operate(self, name: str, argument: Any, stack: list[Any]) -> None:
        def popped(count: int) -> list[Any]:
            return [stack.pop() for _ in range(count)][::-1]

        if name in ("EMPTY_LIST", "EMPTY_SET", "EMPTY_DICT"):
            stack.append({} if name == "EMPTY_DICT" else [])
        elif name in ("TUPLE1", "TUPLE2", "TUPLE3"):
            stack.append(tuple(popped(int(name[-1]))))
        elif name in ("APPEND", "SETITEM"):
            self._with_marked(f"{name}S", popped(1 if name == "APPEND" else 2), stack)
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            parts = argument.split(" ") if name == "GLOBAL" else popped(2)
            stack.append(Record(".".join(part[:200] for part in parts).replace("__builtin__.", "builtins.")))
        elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            maker, arguments = popped(3 if name == "NEWOBJ_EX" else 2)[:2]
            stack.append(self._made(maker, arguments))
        elif name == "BUILD":
            state = stack.pop()
            if isinstance(stack[-1], Record):
                stack[-1].state = state
        elif name == "BINPERSID":
            stack.append(self._persistent(stack.pop()))
        elif name == "POP":
            stack.pop()
        elif name == "DUP":
            stack.append(stack[-1])
        else:
            raise ValueError(f"the pickle operation {name}")

    def _made(self, maker: Any, arguments: Any) -> Any:
        if not isinstance(maker, Record) or not isinstance(arguments, tuple):
            raise ValueError("a call of something that is no class")
        if maker.name in _DICTS:
            made: dict = {}
            # Older files give an OrderedDict its items as an argument.
            if arguments and isinstance(arguments[0], list):
                self._spend(len(arguments[0]))
                _set_items(made, arguments[0])
            return made
        if maker.name in self._makers:
            self._spend(10)
            return self._makers[maker.name](*arguments)
        if maker.kind == "scalar" and maker.name.startswith("numpy."):
            return _numbers(arguments[0], arguments[1], count=1)[0].item() if _dtype(arguments[0]) else None
        return Record(maker.name, arguments)


def _set_items(target: Any, pairs: Any) -> None:
    items = target.items if isinstance(target, Record) else target
    if not isinstance(items, dict):
        raise ValueError("items set on something that is no dict")
    for key, value in pairs:
        # Hashing a crafted tuple or a huge integer can take for ever, and no format has such keys.
        plain = (isinstance(key, str) and len(key) <= _LONGEST_KEY) or (isinstance(key, int) and abs(key) < 2**60)
        items[key if plain else Record("key")] = value


def _dtype(record: Any) -> np.dtype | None:
    """The dtype that a record names, if it is of plain numbers. NumPy never parses other text from the file."""
    code = record.arguments[0] if isinstance(record, Record) and record.kind == "dtype" and record.arguments else None
    if not isinstance(code, str) or code not in _NUMBER_CODES:
        return None
    big_endian = isinstance(record.state, tuple) and len(record.state) > 1 and record.state[1] == ">"
    return np.dtype((">" if big_endian else "<") + code)


def _numbers(kind: Any, raw: Any, count: int = -1) -> np.ndarray:
    # Protocol 2 has no bytes, and sends them as latin-1 text through _codecs.encode.
    raw = raw.arguments[0] if isinstance(raw, Record) and raw.name == "_codecs.encode" else raw
    if (dtype := _dtype(kind)) is None or not isinstance(raw, str | bytes | bytearray):
        raise ValueError("no array of numbers")
    if isinstance(raw, str):
        raw = (raw if count < 0 else raw[: count * dtype.itemsize]).encode("latin-1")
    return np.frombuffer(raw, dtype, count)


def to_array(value: Any) -> np.ndarray | None:
    """The NumPy array that a record stands for, as float64; None for anything else."""
    if not isinstance(value, Record):
        return None
    try:
        if value.kind == "_frombuffer":  # Protocol 5.
            raw, kind, shape, order = value.arguments
            fortran = order == "F"
        else:
            _, shape, kind, fortran, raw = value.arguments[2] if value.kind == "_create_array" else value.state
        return _numbers(kind, raw).reshape(shape, order="F" if fortran else "C").astype(np.float64)
    except (ValueError, TypeError, IndexError, OverflowError):
        return None
