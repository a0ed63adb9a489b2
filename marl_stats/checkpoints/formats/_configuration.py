"""A trainer's saved configuration: read it, hold it against the weights, and give a run its settings."""

import hashlib
import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.format import CheckpointPath
from marl_stats.checkpoints.formats._refusals import AS_PLAIN, contradicted, missing, unreadable, unsupported
from marl_stats.checkpoints.runs import CheckpointFiles, Run, folder_identity
from marl_stats.checkpoints.weights import Malformed

OWN_RULES = "the trainer's own"
_START_BYTES = 2**16
_REQUIRED: Any = object()
# Hydra's date, time and job, and the folders in which people keep seeds apart.
_OF_ONE_RUN = re.compile(r"(?:seed|run)?[-_=]?[0-9][-_0-9]*", re.IGNORECASE)
# YAML and pickles can hold themselves.
_DEEPEST, _MOST_SETTINGS = 8, 100_000


@dataclass(frozen=True)
class Settings:
    """A configuration under dotted keys."""

    file: Path
    values: Mapping[str, Any]

    @staticmethod
    def read(saved: CheckpointPath, file: Path) -> "Settings":
        if not file.is_file():
            raise missing(file)
        if not (values := _parsed(file, saved.read_bytes(file))):
            raise unreadable(file, "is damaged or holds no settings")
        return Settings(file, values)

    def get(self, key: str, kind: type, default: Any = _REQUIRED) -> Any:
        value: Any = self.values.get(key)
        if value is None and default is not _REQUIRED:
            return default
        # A command line gives a switch as 0 or 1 too.
        if kind is bool and value in (0, 1):
            return bool(value)
        if type(value) is not kind or (isinstance(value, int) and value < 0):
            raise unreadable(self.file, f"has an invalid {key}={value!r}" if key in self.values else f"lacks {key}")
        return value

    def choice(self, key: str, choices: Collection[str], default: Any = _REQUIRED) -> str:
        if (value := self.get(key, str, default)) != default and value not in choices:
            raise self.unsupported(key, f"We play {', '.join(choices)}")
        return value

    def under(self, key: str) -> list[str]:
        return [name.removeprefix(f"{key}.") for name in self.values if name.startswith(f"{key}.")]

    def unsupported(self, key: str, reason: str) -> Malformed:
        way_out = f"{reason}. To play it all the same, give its world as `env` and {AS_PLAIN}."
        return unsupported(self.file, f"{key}={self.values.get(key)!r}", way_out)

    def require(self, what: str, said: object, found: object) -> None:
        """Refuse weights that this configuration cannot have made."""
        if said != found:
            raise contradicted(self.file, f"that it is {said}", f"weights in which {what} is {found}")


def start_of(file: Path) -> bytes:
    """Enough of a file to see whose it is. Empty where it cannot be read."""
    try:
        with file.open("rb") as handle:
            return handle.read(_START_BYTES)
    except OSError:
        return b""


def peek(file: Path) -> Mapping[str, Any]:
    """A configuration for a search of folders, which must not fail. Empty where there is none to read."""
    try:
        status = file.stat()
        return _peeked(file, status.st_mtime_ns, status.st_size)
    except OSError:
        return {}


# To find its own, each of EPyMARL's runs looks at the configurations of all the others.
@lru_cache(maxsize=4096)
def _peeked(file: Path, *version: int) -> Mapping[str, Any]:
    return _parsed(file, file.read_bytes())


def _parsed(file: Path, data: bytes) -> dict[str, Any]:
    try:
        table = json.loads(data) if file.suffix == ".json" else yaml.safe_load(data)
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}
    if not isinstance(table, dict):
        return {}
    # wandb keeps each setting under "value", beside a description.
    return {key.removesuffix(".value"): value for key, value in _flat(table).items()}


def _flat(table: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings under dotted keys.

    >>> _flat({"model": {"sizes": [64, 64], "parts": [{"bias": True}]}})
    {'model.sizes': [64, 64], 'model.parts.0.bias': True}
    """
    return dict(itertools.islice(_leaves(table, "", _DEEPEST), _MOST_SETTINGS))


def _leaves(value: Any, key: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Record):
        yield key, value.kind.removesuffix("Config")
        value = value.state or {}
    if isinstance(value, list | tuple) and not all(isinstance(one, int | float | str) for one in value):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        yield key, value
    elif not depth:
        yield key, "..."
    else:
        for name, inner in value.items():
            yield from _leaves(inner, f"{key}.{name}".removeprefix("."), depth - 1)


def without(settings: Mapping[str, Any], incidental: re.Pattern[str]) -> dict[str, Any]:
    """The settings but for those, such as the seed and the device, in which runs of one model may differ."""
    return {key: value for key, value in settings.items() if not incidental.fullmatch(str(key))}


def configured_run(
    name: str,
    model: str,
    scenario: str | None,
    files: Mapping[int | None, CheckpointFiles],
    *,
    home: Path,
    settings: Mapping[str, Any],
) -> Run:
    """A run that is pooled only with those that have the same settings, and the same home but for dates and seeds."""
    while home.parent.name and _OF_ONE_RUN.fullmatch(home.name):
        home = home.parent
    texts = {key: _text(value) for key, value in _flat(settings).items()}
    digest = hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:8]
    folder = Path(folder_identity(home), f"{model}-{digest}" if texts else model)
    return Run(name, model, str(folder), files, scenario=scenario, settings=texts)


def _text(value: Any) -> str:
    """It becomes a part of a model's name, and so of a store's path."""
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.sub(r"[^\w.+-]+", "_", text)[:200]
