"""The TOML file beside a model's runs that says what its checkpoints do not."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.readings import KEYS, Reading
from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import plain_name
from marl_stats.toml_files import read_toml

NAME = "marl-stats-policy.toml"
# Enough for <scenario>/<model>/<run>/<stage>/<file>.
_MOST_LEVELS = 5
_WORLD = {"scenario": str, "rules": str, "env_args": dict}


@dataclass(frozen=True)
class PolicyFile:
    """What one such file says. Without a file, it says nothing."""

    path: Path | None = None
    words: Mapping[str, Any] = field(default_factory=dict)
    world: Mapping[str, Any] = field(default_factory=dict)

    @property
    def digests(self) -> dict[str, str]:
        return {str(self.path): hashlib.sha256(self.path.read_bytes()).hexdigest()} if self.path else {}


def policy_file_for(checkpoint: Path) -> PolicyFile:
    """The nearest one, in the checkpoint's folder or above it."""
    folders = [checkpoint.absolute(), *checkpoint.absolute().parents][: _MOST_LEVELS + 1]
    path = next((folder / NAME for folder in folders if (folder / NAME).is_file()), None)
    if path is None:
        return PolicyFile()
    table = read_toml(path)
    try:
        said = _flattened(table)
        for key, kind in _WORLD.items():
            if not isinstance(said.get(key, kind()), kind):
                raise MarlStatsError(f"{key} takes {'text in quotes' if kind is str else 'a table'}.")
        words = {key: value for key, value in said.items() if key in KEYS}
        Reading.of(words)
    except MarlStatsError as error:
        raise MarlStatsError(f"{path}: {error}") from error
    if "rules" in said:
        words["trained_under"] = said.pop("rules")
    return PolicyFile(path, words, {key: value for key, value in said.items() if key in _WORLD})


def _flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """The words may also stand under [policy_args], as they do in a config file."""
    said: dict[str, Any] = {}
    for key, value in table.items():
        is_nested = plain_name(key) == "policy_args" and isinstance(value, dict)
        for name, entry in value.items() if is_nested else [(key, value)]:
            if plain_name(name) not in (*KEYS, *_WORLD):
                raise unknown("key", name, (*KEYS, *_WORLD))
            if plain_name(name) in said:
                raise MarlStatsError(f"{plain_name(name)} is set twice. Remove one.")
            said[plain_name(name)] = entry
    return said
