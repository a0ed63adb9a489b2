"""A trainer's saved settings: read them, hold them against the weights, and tell experiments apart by them."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from marl_stats.checkpoints.format import CheckpointPath
from marl_stats.checkpoints.weights import Malformed

AS_PLAIN = "describe the network yourself with `policy_args={'format': 'plain'}`"
OWN_RULES = "the trainer's own"
_START_BYTES = 2**16
_MOST_NAMED = 3
_REQUIRED: Any = object()


def refusal(message: str, way_out: str, file: Path | None = None) -> Malformed:
    """An error after which the weights are not tried as a plain actor."""
    error = Malformed(message, file)
    error.way_out = way_out
    return error


def start_of(file: Path) -> bytes:
    """Enough of a file to see whose it is. Empty where it cannot be read."""
    try:
        with file.open("rb") as handle:
            return handle.read(_START_BYTES)
    except OSError:
        return b""


@dataclass(frozen=True)
class Settings:
    """A configuration under dotted keys, and the weights that it is for."""

    file: Path
    values: Mapping[str, Any]
    weights: Path

    @staticmethod
    def read(saved: CheckpointPath, file: Path) -> "Settings":
        if not (values := _parsed(file, saved.read_bytes(file))):
            raise refusal(
                f"is damaged or holds no settings, and the weights in {saved.path} need them",
                f"Restore it, or {AS_PLAIN}.",
                file,
            )
        return Settings(file, values, saved.path)

    def get(self, key: str, kind: type, default: Any = _REQUIRED) -> Any:
        value: Any = self.values.get(key)
        if value is None and default is not _REQUIRED:
            return default
        # A command line gives a switch as 0 or 1 too.
        if kind is bool and value in (0, 1):
            return bool(value)
        if type(value) is not kind or (isinstance(value, int) and value < 0):
            found = f"has {key}={value!r}" if key in self.values else f"lacks {key}"
            message = f"{found}, where the weights in {self.weights} need the trainer's own value"
            raise refusal(message, f"Restore it, or {AS_PLAIN}.", self.file)
        return value

    def choice(self, key: str, choices: Collection[str], default: Any = _REQUIRED) -> str:
        if (value := self.get(key, str, default)) != default and value not in choices:
            raise self.unsupported(key, f"we play {', '.join(choices)}")
        return value

    def under(self, key: str) -> list[str]:
        return [name.removeprefix(f"{key}.") for name in self.values if name.startswith(f"{key}.")]

    def unsupported(self, key: str, reason: str) -> Malformed:
        return refusal(
            f"has {key}={self.values.get(key)!r}, which is not supported: {reason}",
            f"To play {self.weights} all the same, give its world as `env` and {AS_PLAIN}.",
            self.file,
        )

    def require(self, what: str, said: object, found: object) -> None:
        """Refuse weights that this configuration cannot have made."""
        if said != found:
            raise refusal(
                f"contradicts the weights in {self.weights}: {what} is {said} by the one and {found} by the other",
                "Check that they are from one run.",
                self.file,
            )


def peek(file: Path) -> Mapping[str, Any]:
    """A configuration for a search of folders, which must not fail. Empty where there is none to read."""
    try:
        status = file.stat()
        return _peeked(file, status.st_mtime_ns, status.st_size)
    except OSError:
        return {}


# Each run of an experiment looks at the settings of all the others.
@lru_cache(maxsize=4096)
def _peeked(file: Path, *version: int) -> Mapping[str, Any]:
    return _parsed(file, file.read_bytes())


def _parsed(file: Path, data: bytes) -> dict[str, Any]:
    try:
        if file.suffix == ".json":
            return _flat(json.loads(data))
        # wandb keeps each setting under "value", beside a description.
        return {key.removesuffix(".value"): value for key, value in _flat(yaml.safe_load(data)).items()}
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}


def _flat(table: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def variant(own: Mapping[str, Any], others: Iterable[Mapping[str, Any]], is_incidental: Callable[[str], Any]) -> str:
    """What follows a model's name where its folder also holds runs with other settings.

    >>> variant({"algo.lr": 0.1, "seed": 1}, [{"algo.lr": 0.2, "seed": 2}], lambda key: key == "seed")
    '/lr=0.1'
    """
    differing = {key for other in others if own and other for key in {*own, *other} if own.get(key) != other.get(key)}
    keys = sorted(key for key in differing if not is_incidental(key))
    words = [f"{key.rpartition('.')[2]}={own.get(key)}".replace(" ", "").replace("/", "_") for key in keys]
    if len(words) > _MOST_NAMED:
        words[_MOST_NAMED:] = [hashlib.sha256(repr(words).encode()).hexdigest()[:6]]
    return f"/{','.join(words)}" if words else ""
