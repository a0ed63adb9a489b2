"""What the user asks of `collect`, checked and in one spelling."""

import glob
from collections.abc import Callable, Mapping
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
from marl_stats.checkpoints.discovery import holds_a_run
from marl_stats.errors import MarlStatsError
from marl_stats.naming import natural_key, run_name
from marl_stats.policies.functions import Player
from marl_stats.store.schema import RANDOM
from marl_stats.worlds.external.gymnasium import id_in
from marl_stats.worlds.particle.versions import read_name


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
    # A path, "random" or a Player for each agent or side.
    seats: Mapping[str, str | Player]
    episodes: int
    steps: int | None
    seed: int
    rules: str | None
    env_args: Mapping[str, Any]
    env: str | Callable[..., Any] | None
    engine: str
    # None leaves it to the checkpoints' format.
    actions: str | None
    policy_args: Mapping[str, Any]
    # None is 4 in Atari games, and 1 elsewhere.
    frame_skip: int | None
    listening: bool
    save_images: bool
    record: tuple[str, ...]
    device: str

    @classmethod
    def of(cls, **given: Any) -> "Request":
        def optional(name: str, check: Any, *limits: Any) -> Any:
            return None if given[name] is None else check(name, given[name], *limits)

        stages = as_list(given["incremental"])
        request = cls(
            scenario=optional("scenario", name_option),
            model=optional("model", name_option),
            models=optional("models", path_option),
            checkpoints=tuple(
                found for path in as_list(given["checkpoint"]) for found in _matches(path_option("checkpoint", path))
            ),
            runs=_run_names(given["run"]),
            excluded_runs=_run_names(given["exclude_run"]),
            incremental="all" if "all" in stages else tuple(sorted({_stage(stage) for stage in stages})),
            mixed=flag_option("mixed", given["mixed"]),
            mix_by=choice_option("mix_by", given["mix_by"], defaults.MIX_BY),
            max_lineups=whole_option("max_lineups", given["max_lineups"], 1, defaults.MOST_LINEUPS),
            seats={seat: _guest(source) for seat, source in pairs_option("seat", given["seats"]).items()},
            episodes=whole_option("episodes", given["episodes"], 1, defaults.MOST_EPISODES),
            steps=optional("steps", whole_option, 1, defaults.MOST_STEPS),
            seed=whole_option("seed", given["seed"], 0),
            rules=optional("rules", name_option),
            env_args=pairs_option("env_arg", given["env_args"]),
            actions=optional("actions", choice_option, defaults.ACTION_MODES),
            policy_args=pairs_option("policy_arg", given["policy_args"]),
            frame_skip=optional("frame_skip", whole_option, 1),
            env=given["env"] if callable(given["env"]) else optional("env", name_option),
            engine=choice_option("engine", given["engine"], defaults.ENGINES),
            device=name_option("device", given["device"]),
            save_images=flag_option("save_images", given["save_images"]),
            record=tuple(
                name.strip() for names in as_list(given["record"]) for name in name_option("record", names).split(",")
            ),
            listening=flag_option("listening", given["listening"]),
        )
        if request.checkpoints and request.models:
            raise MarlStatsError("--checkpoint takes the place of --models. Give only one of them.")
        for role, name in (("scenario", request.scenario), ("model", request.model)):
            if request.checkpoints and name and Path(name) not in request.checkpoints and _is_a_path(name):
                raise MarlStatsError(
                    f"--checkpoint takes one path, so {name} was read as the {role}. "
                    "Repeat --checkpoint for each, or put a pattern in quotes."
                )
        if request.env and (request.rules or request.engine != "builtin"):
            raise MarlStatsError("An environment from --env has its own rules and engine. Drop --rules and --engine.")
        if both := set(request.runs) & set(request.excluded_runs):
            raise MarlStatsError(f"{min(both)} is given to both --run and --exclude-run. Drop one of them.")
        return request


def _matches(path: Path) -> list[Path]:
    """The paths that a pattern stands for. One without any is kept, to be reported as missing."""
    found = [] if path.exists() else sorted(glob.glob(str(path)), key=natural_key)  # noqa: PTH207 - it may be absolute
    return [Path(name) for name in found] or [path]


def _is_a_path(name: str) -> bool:
    """What a shell leaves of `--checkpoint runs/*`. A folder that is named after a scenario is no such thing."""
    if read_name(name) or id_in(name) == name:
        return False
    path = Path(name)
    return path.is_file() or (path.is_dir() and (len(path.parts) > 1 or holds_a_run(path)))


def _run_names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run_name(run) for run in as_list(value)))


def _stage(value: Any) -> int:
    if not str(value).isdecimal():
        raise refusal("incremental", "an episode number or 'all'", value)
    return int(value)


def _guest(value: Any) -> str | Player:
    if callable(value) or isinstance(value, Player):
        return value if isinstance(value, Player) else Player(value)
    return RANDOM if str(value).lower() == RANDOM else str(path_option("seat", value))
