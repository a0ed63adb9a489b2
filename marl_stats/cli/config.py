"""Read a TOML file of `collect` options."""

import json
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import PathLike, plain_name, user_path
from marl_stats.options import options_of


def read_toml(path: PathLike) -> dict[str, Any]:
    """A TOML file's table, whether it was saved as UTF-8 or as UTF-16."""
    file = user_path(path)
    try:
        data = file.read_bytes()
        return tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise MarlStatsError(f"Cannot read the config file {file}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise MarlStatsError(f"{file} is not text that we can read. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise MarlStatsError(f'{file} is not valid TOML: {error}. Lines look like: scenario = "simple"') from error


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
