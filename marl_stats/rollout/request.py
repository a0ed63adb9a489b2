"""What the user asks of `collect`, checked and in one spelling."""

import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import run_name, user_path


@dataclass(frozen=True)
class Request:
    """The arguments of `collect` that decide the data."""

    scenario: str | None
    model: str | None
    models: Path | None
    checkpoints: tuple[Path, ...]
    runs: tuple[str, ...]
    excluded_runs: tuple[str, ...]
    incremental: tuple[int, ...] | str
    mixed: bool
    mix_by: str
    max_lineups: int
    seats: Mapping[str, str]
    episodes: int
    steps: int | None
    seed: int
    rules: str | None
    env_args: Mapping[str, Any]
    actions: str

    @classmethod
    def of(cls, **given: Any) -> "Request":
        def optional(name: str, check: Any, *limits: Any) -> Any:
            return None if given[name] is None else check(name, given[name], *limits)

        stages = _several(given["incremental"])
        request = cls(
            scenario=optional("scenario", _text),
            model=optional("model", _text),
            models=optional("models", path_option),
            checkpoints=tuple(path_option("checkpoint", path) for path in _several(given["checkpoint"])),
            runs=_run_names(given["run"]),
            excluded_runs=_run_names(given["exclude_run"]),
            incremental="all" if "all" in stages else tuple(sorted({_stage(stage) for stage in stages})),
            mixed=flag_option("mixed", given["mixed"]),
            mix_by=_choice("mix_by", given["mix_by"], defaults.MIX_BY),
            max_lineups=whole_option("max_lineups", given["max_lineups"], 1),
            seats={seat: str(source) for seat, source in _pairs("seat", given["seats"]).items()},
            episodes=whole_option("episodes", given["episodes"], 1),
            steps=optional("steps", whole_option, 1),
            seed=whole_option("seed", given["seed"], 0),
            rules=optional("rules", _text),
            env_args=_pairs("env_arg", given["env_args"]),
            actions=_choice("actions", given["actions"], defaults.ACTION_MODES),
        )
        if request.checkpoints and request.models:
            raise MarlStatsError("--checkpoint takes the place of --models. Give only one of them.")
        if both := set(request.runs) & set(request.excluded_runs):
            raise MarlStatsError(f"{min(both)} is given to both --run and --exclude-run. Drop one of them.")
        return request


def _refusal(name: str, wanted: str, value: Any) -> MarlStatsError:
    return MarlStatsError(f"--{name.replace('_', '-')} takes {wanted}, not {value!r}.")


def whole_option(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise _refusal(name, f"a whole number of at least {least}", value)
    return int(value)


def flag_option(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise _refusal(name, "true or false", value)
    return value


def path_option(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise _refusal(name, "a path", value)
    return user_path(value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise _refusal(name, "a name", value)
    return value


def _choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if str(value).lower() not in choices:
        raise unknown(f"--{name.replace('_', '-')}", str(value), choices)
    return str(value).lower()


def _pairs(name: str, value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise _refusal(name, "pairs of a name and a value", value)
    return {str(key): item for key, item in (value or {}).items()}


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _run_names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run_name(run) for run in _several(value)))


def _stage(value: Any) -> int:
    if not str(value).isdecimal():
        raise _refusal("incremental", "an episode number or 'all'", value)
    return int(value)
