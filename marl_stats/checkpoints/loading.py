"""Read a checkpoint of any known format. A new trainer is a module and a line in FORMATS."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from marl_stats import defaults
from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.containers.torch_files import unpickle
from marl_stats.checkpoints.description import Malformed, Team
from marl_stats.checkpoints.formats import (
    a2c_ppo_acktr,
    agilerl,
    agilerl_early,
    ddpg,
    dqn,
    file_per_agent,
    folder_per_agent,
    frame_history,
    maddpg_pytorch,
    numbered_actors,
    pettingzoo_port,
    world_models,
)
from marl_stats.checkpoints.formats import learned_model as planning
from marl_stats.checkpoints.parts import DREAM_STARTS, dream_starts, guide_file, part_files
from marl_stats.checkpoints.settings import chosen_settings
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed

FORMATS = (
    *(maddpg_pytorch, pettingzoo_port, numbered_actors, file_per_agent, folder_per_agent, agilerl_early, agilerl),
    *(a2c_ppo_acktr, dqn, ddpg, frame_history, world_models, planning),
)

_WAY_OUT = "Replace the file, or choose other runs with `run` or `exclude_run`."


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    sha256: str
    weights_digest: str
    team: Team


def load_checkpoint(path: Path, policy_args: Mapping[str, Any] | None = None) -> Checkpoint:
    if path.is_dir():
        parts = {key: _read(file) for key, file in part_files(path).items()}
        sha256 = _joint_digest(digest for digest, _ in parts.values())
        contents = {key: part for key, (_, part) in parts.items()}
    else:
        sha256, contents = _read(path)
    if planning.recognises(contents) and "hybrid" in map(str.lower, map(str, (policy_args or {}).values())):
        digest, guide = _read(guide_file(path))
        sha256 = _joint_digest([sha256, digest])
        contents |= {
            f"{planning.GUIDE}{name}": tensor for name, tensor in (guide if isinstance(guide, dict) else {}).items()
        }
    try:
        team = read_team(contents, policy_args or {})
    except Malformed as error:
        raise MarlStatsError(f"{path} {error}. {_WAY_OUT}") from error
    return Checkpoint(path, sha256, team.weights_digest(), team)


def _joint_digest(digests: Iterable[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _read(path: Path) -> tuple[str, Any]:
    try:
        if path.stat().st_size > defaults.MOST_CHECKPOINT_BYTES:
            raise Malformed(f"is over the limit of {defaults.MOST_CHECKPOINT_BYTES // 2**30} GiB for a checkpoint")
        # Read once, so that the hash is of what was loaded even while a trainer is saving.
        data = path.read_bytes()
        return hashlib.sha256(data).hexdigest(), dream_starts(data) if path.name == DREAM_STARTS else unpickle(data)
    except OSError as error:
        raise MarlStatsError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    except Malformed as error:
        raise MarlStatsError(f"{path} {error}. {_WAY_OUT}") from error


def read_team(contents: Any, policy_args: Mapping[str, Any] | None = None) -> Team:
    for format_ in FORMATS:
        if format_.recognises(contents):
            settings, changed = chosen_settings(getattr(format_, "SETTINGS", {}), policy_args or {}, format_.NAME)
            try:
                return replace(format_.read(contents, **settings), settings=changed)
            # An entry that is missing, or of another type, can surface as any of these.
            except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
                raise Malformed(f"has the outline of the {format_.NAME} format, but not its contents") from error
    if isinstance(contents, Mapping):
        found = "the keys " + listed((key for key in contents if isinstance(key, str | int)), most=8)
    else:
        found = f"a {contents.name if isinstance(contents, Record) else type(contents).__name__}"
    diverged = ", with NaN weights" if _holds_nan(contents) else ""
    known = ", ".join(format_.NAME for format_ in FORMATS)
    raise Malformed(f"holds {found}{diverged}, which is none of the formats that we know ({known})")


def _holds_nan(contents: Any, depth: int = 2) -> bool:
    if isinstance(contents, Tensor):
        return bool(contents.isnan().any())
    inner = contents.values() if isinstance(contents, Mapping) else contents if isinstance(contents, list) else ()
    return depth > 0 and any(_holds_nan(item, depth - 1) for item in itertools.islice(inner, 8))
