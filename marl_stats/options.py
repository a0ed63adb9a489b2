"""How an option is declared. Its check, its flag, its config key and its documentation all follow from that.

Messages name an option as Python does, in backticks: `exclude_run`, `rules='mpe2'`. Commands respell them as flags.
"""

import ast
import functools
import inspect
import math
import numbers
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ParamSpec, SupportsFloat, TypeVar

from marl_stats.errors import MarlStatsError, file_errors, unknown, warn
from marl_stats.naming import is_remote, joined, user_path

Runs = int | str | Iterable[int | str] | None
Names = str | Iterable[str]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Values:
    """The values that an option takes."""

    # Given the option's name and a caller's value, it returns that value in one spelling, or raises.
    check: Callable[[str, Any], Any]
    # Reads one value from a command line. With `bool`, the flag takes none.
    parse: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()
    repeatable: bool = False
    keyed: bool = False


@dataclass(frozen=True)
class Option:
    """One parameter of a public function, and of its command."""

    values: Values
    help: str
    metavar: str | None = None
    # The default in words, where the signature's does not say it.
    usual: str = ""
    # The flag and its older spellings, where it is not just the name with dashes.
    flags: tuple[str, ...] = ()
    # Whether a command takes it without a flag.
    positional: bool = False
    # What only a Python caller can give.
    in_python: str = ""


def takes(**options: Option) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Declare a public function's parameters. They are checked at each call, and listed in its docstring."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function)
        declared = {name: options[name] for name in signature.parameters}

        def bound(*args: Any, **kwargs: Any) -> inspect.BoundArguments:
            try:
                call = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            call.apply_defaults()
            for name, value in call.arguments.items():
                left_out = value is None and signature.parameters[name].default is None
                if declared[name].values.repeatable or not left_out:
                    call.arguments[name] = declared[name].values.check(name, value)
            return call

        @functools.wraps(function)
        def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            call = bound(*args, **kwargs)
            with file_errors():
                return function(*call.args, **call.kwargs)

        parameters = "\n".join(_documented(name, option) for name, option in declared.items())
        text = inspect.getdoc(function) or ""
        checked.__doc__ = text.replace("Returns\n---", f"Parameters\n----------\n{parameters}\n\nReturns\n---")
        vars(checked).update(options=declared, bound=bound)
        return checked

    return decorate


def options_of(function: Callable[..., Any]) -> Mapping[str, Option]:
    """The declarations of a public function, in the order of its signature."""
    return vars(function).get("options", {})


def arguments_of(function: Callable[..., Any], **given: Any) -> dict[str, Any]:
    """All the arguments that a public function would get, checked and with their defaults. It is not called."""
    return vars(function)["bound"](**given).arguments


def flags_of(name: str, option: Option) -> tuple[str, ...]:
    """An option's flags, the usual one first."""
    return option.flags or (f"--{name.replace('_', '-')}",)


def _documented(name: str, option: Option) -> str:
    sentences = [option.help, option.in_python]
    if option.values.repeatable and not option.values.keyed:
        sentences.append("Takes one or several.")
    if option.usual:
        sentences.append(f"Default: {option.usual}.")
    text = textwrap.indent(textwrap.fill(" ".join(filter(None, sentences)), 112), "    ")
    choices = ", ".join(map(repr, option.values.choices))
    return f"{name} : {{{choices}}}\n{text}" if choices else f"{name}\n{text}"


def refusal(name: str, wanted: str, value: Any) -> MarlStatsError:
    """The error for a value that an option does not take."""
    return MarlStatsError(f"`{name}` takes {wanted}, not {value!r}.")


def warn_of_unused(given: Mapping[str, bool], subject: str) -> None:
    """Warn of options that have no effect on `subject`. `given` says of each whether it differs from its default."""
    if names := [f"`{name}`" for name, differs in given.items() if differs]:
        verb = "has" if len(names) == 1 else "have"
        warn(f"{joined(names)} {verb} no effect on {subject}, and can be dropped.")


def as_list(value: Any) -> list[Any]:
    """None, one value or several, as a list. A dataset is a mapping, and is one value."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def satisfying(is_fit: Callable[[Any], bool], wanted: str, parse: Callable[[str], Any] = str) -> Values:
    """The values that pass a test. `wanted` says in words which those are."""

    def check(name: str, value: Any) -> Any:
        if not is_fit(value):
            raise _misfit(name, wanted, value, is_fit)
        return value

    return Values(check, parse)


def number(is_fit: Callable[[Any], bool], wanted: str) -> Values:
    """The real numbers that pass a test."""
    return satisfying(lambda value: _is_a(SupportsFloat, value) and is_fit(value), wanted, float)


def whole(least: int, most: float = math.inf) -> Values:
    """The whole numbers in a range."""

    def is_fit(value: Any) -> bool:
        return _is_a(numbers.Integral, value) and value >= least

    def check(name: str, value: Any) -> int:
        if not is_fit(value):
            raise _misfit(name, f"a whole number of at least {least}", value, is_fit)
        if value > most:
            raise refusal(name, f"at most {most:,}", value)
        return int(value)

    return Values(check, int)


def one_of(*choices: str) -> Values:
    """One of these words, in any case."""

    def check(name: str, value: Any) -> str:
        if str(value).lower() not in choices:
            raise unknown(f"`{name}`", str(value), choices)
        return str(value).lower()

    return Values(check, choices=choices)


def several(each: Values) -> Values:
    """None, one or several of these values, as a tuple."""
    return replace(
        each, check=lambda name, value: tuple(each.check(name, one) for one in as_list(value)), repeatable=True
    )


def pairs(each: Values) -> Values:
    """A mapping from names to these values, typed as KEY=VALUE."""

    def check(name: str, value: Any) -> dict[str, Any]:
        if value is not None and not isinstance(value, Mapping):
            raise refusal(name, "pairs of a name and a value", value)
        return {str(key): each.check(name, item) for key, item in (value or {}).items()}

    return Values(check, each.parse, repeatable=True, keyed=True)


def _misfit(name: str, wanted: str, value: Any, is_fit: Callable[[Any], bool]) -> MarlStatsError:
    """A refusal, which says so where only the quotes are wrong."""
    if isinstance(value, str) and is_fit(literal(value)):
        return MarlStatsError(f"`{name}` takes {wanted}, not the text {value!r}. Drop the quotes.")
    if _is_a(numbers.Real, value) and is_fit(str(value)):
        return MarlStatsError(f"`{name}` takes {wanted}, not the number {value!r}. Put it in quotes.")
    return refusal(name, wanted, value)


def _is_a(kind: Any, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _path(name: str, value: Any) -> Path:
    if not (isinstance(value, str | os.PathLike) or is_remote(value)) or value == "":
        raise refusal(name, "a path", value)
    return user_path(value)


def literal(text: str) -> Any:
    """The number, switch or other value that a text spells, and else the text."""
    text, words = text.strip(), {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


ANYTHING = Values(lambda name, value: value)
NAME = satisfying(lambda value: isinstance(value, str) and value != "", "a name")
PATH = Values(_path)
SETTINGS = pairs(replace(ANYTHING, parse=literal))
# A switch is strict where a config file can set it, since the text "no" would count as true.
SWITCH = satisfying(lambda value: isinstance(value, bool), "true or false", bool)
TRUTH = Values(lambda name, value: bool(value), bool)
