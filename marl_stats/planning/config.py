"""The keys of a TOML file of `collect` options."""

from collections.abc import Callable, Mapping
from typing import Any

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import plain_name
from marl_stats.options import options_of


def config_keys(function: Callable[..., Any], *without: str) -> dict[str, str]:
    """The keys that a file can use for a function's options: their names and all their flags. Each gives the name."""
    keys: dict[str, str] = {}
    for name, option in options_of(function).items():
        if name not in without:
            flags = [flag.partition("/")[0].removeprefix("--") for flag in option.flags]
            keys |= dict.fromkeys(map(plain_name, [name, *flags]), name)
    return keys


def named_options(table: dict[str, Any], keys: Mapping[str, str], where: str) -> dict[str, Any]:
    """A table's values under the options' names, whatever the case and the dashes of its keys."""
    options = {}
    for key, value in table.items():
        if (name := keys.get(plain_name(key))) is None:
            raise MarlStatsError(f"{where}: {unknown('key', key, dict.fromkeys(keys.values()))}")
        if name in options:
            raise MarlStatsError(f"{where} sets {name} twice, once as {key!r}. Remove one of them.")
        options[name] = value
    return options
