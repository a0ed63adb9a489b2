"""Read a TOML file that a user wrote."""

import json
import tomllib
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.naming import PathLike, user_path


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
