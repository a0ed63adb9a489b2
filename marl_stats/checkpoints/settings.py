"""Check `policy_args` against what a format leaves open."""

from collections.abc import Mapping
from typing import Any

from marl_stats.checkpoints.readings import KEYS
from marl_stats.errors import MarlStatsError, unknown

_LARGEST = 10_000


def chosen_settings(
    open_settings: Mapping[str, Any], given: Mapping[str, Any], format_name: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """All settings, and those that differ from their defaults."""
    usual = {key: value[0] if isinstance(value, tuple) else value for key, value in open_settings.items()}
    chosen = dict(usual)
    for name, value in given.items():
        if (key := name.lower()) not in usual:
            raise unknown(f"`policy_args` for {format_name}", name, dict.fromkeys([*usual, *KEYS]))
        if isinstance(choices := open_settings[key], tuple):
            if (value := str(value).lower()) not in choices:
                raise unknown(key, value, choices)
        elif isinstance(choices, str):
            value = str(value)
        elif type(value) not in (int, type(usual[key])) or not 0 < value <= _LARGEST:
            whole = "whole " if isinstance(usual[key], int) else ""
            raise MarlStatsError(
                f"`policy_args` {key} takes a positive {whole}number up to {_LARGEST:,}, not {value!r}."
            )
        chosen[key] = value
    return chosen, {key: value for key, value in chosen.items() if value != usual[key]}
