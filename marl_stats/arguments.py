"""Check the arguments of the public functions. Errors name them as the command line does."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import is_remote, user_path

Runs = int | str | Iterable[int | str] | None


def refusal(name: str, wanted: str, value: Any) -> MarlStatsError:
    return MarlStatsError(f"--{name.replace('_', '-')} takes {wanted}, not {value!r}.")


def whole_option(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise refusal(name, f"a whole number of at least {least}", value)
    if int(value) > most:
        raise refusal(name, f"at most {most:,}", value)
    return int(value)


def flag_option(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise refusal(name, "true or false", value)
    return value


def path_option(name: str, value: Any) -> Path:
    if not (isinstance(value, str | os.PathLike) or is_remote(value)) or value == "":
        raise refusal(name, "a path", value)
    return user_path(value)


def name_option(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise refusal(name, "a name", value)
    return value


def choice_option(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if str(value).lower() not in choices:
        raise unknown(f"--{name.replace('_', '-')}", str(value), choices)
    return str(value).lower()


def pairs_option(name: str, value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise refusal(name, "pairs of a name and a value", value)
    return {str(key): item for key, item in (value or {}).items()}


def frame_rate(value: Any) -> float:
    # GIF counts time in hundredths of a second, and browsers slow down anything under two of them.
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0.1 <= float(value) <= 50:
        raise refusal("fps", "a number from 0.1 to 50", value)
    return float(value)


def as_list(value: Any) -> list[Any]:
    """None, one value or several, as a list. A dataset is a mapping, and is one value."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
