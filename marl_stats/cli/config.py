"""Read a TOML file of `collect` options."""

import codecs
import tomllib
from collections.abc import Iterable
from typing import Any

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import PathLike, user_path

# The spellings of the evaluation scripts that we replace, and of the repeatable flags.
ALIASES = {
    "n_episodes": "episodes",
    "episode_length": "steps",
    "mixed_policies": "mixed",
    "env_arg": "env_args",
    "policy_arg": "policy_args",
    "seat": "seats",
}


def read_toml(path: PathLike) -> dict[str, Any]:
    file = user_path(path)
    try:
        data = file.read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except OSError as error:
        raise MarlStatsError(f"Cannot read the config file {file}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise MarlStatsError(f"{file} is not text that we can read. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise MarlStatsError(f'{file} is not valid TOML: {error}. Lines look like: scenario = "simple"') from error


def named_options(table: dict[str, Any], known: Iterable[str], where: str) -> dict[str, Any]:
    """A table's values under the API's names, whatever the case and the dashes of its keys."""
    names, options = list(known), {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        name = ALIASES.get(name, name)
        if name not in names:
            raise MarlStatsError(f"{where}: {unknown('key', key, names)}")
        if name in options:
            raise MarlStatsError(f"{where} sets {name} twice, once as {key!r}. Remove one of them.")
        options[name] = value
    return options
