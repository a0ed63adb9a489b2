"""What the user asks of `collect`, checked and in one spelling."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl_stats import defaults
from marl_stats.arguments import (
    as_list,
    choice_option,
    flag_option,
    name_option,
    pairs_option,
    path_option,
    refusal,
    whole_option,
)
from marl_stats.errors import MarlStatsError
from marl_stats.naming import run_name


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
    listening: bool

    @classmethod
    def of(cls, **given: Any) -> "Request":
        def optional(name: str, check: Any, *limits: Any) -> Any:
            return None if given[name] is None else check(name, given[name], *limits)

        stages = as_list(given["incremental"])
        request = cls(
            scenario=optional("scenario", name_option),
            model=optional("model", name_option),
            models=optional("models", path_option),
            checkpoints=tuple(path_option("checkpoint", path) for path in as_list(given["checkpoint"])),
            runs=_run_names(given["run"]),
            excluded_runs=_run_names(given["exclude_run"]),
            incremental="all" if "all" in stages else tuple(sorted({_stage(stage) for stage in stages})),
            mixed=flag_option("mixed", given["mixed"]),
            mix_by=choice_option("mix_by", given["mix_by"], defaults.MIX_BY),
            max_lineups=whole_option("max_lineups", given["max_lineups"], 1),
            seats={seat: str(source) for seat, source in pairs_option("seat", given["seats"]).items()},
            episodes=whole_option("episodes", given["episodes"], 1),
            steps=optional("steps", whole_option, 1),
            seed=whole_option("seed", given["seed"], 0),
            rules=optional("rules", name_option),
            env_args=pairs_option("env_arg", given["env_args"]),
            actions=choice_option("actions", given["actions"], defaults.ACTION_MODES),
            listening=flag_option("listening", given["listening"]),
        )
        if request.checkpoints and request.models:
            raise MarlStatsError("--checkpoint takes the place of --models. Give only one of them.")
        if both := set(request.runs) & set(request.excluded_runs):
            raise MarlStatsError(f"{min(both)} is given to both --run and --exclude-run. Drop one of them.")
        return request


def _run_names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run_name(run) for run in as_list(value)))


def _stage(value: Any) -> int:
    if not str(value).isdecimal():
        raise refusal("incremental", "an episode number or 'all'", value)
    return int(value)
