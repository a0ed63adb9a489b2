"""Read a checkpoint of any known format. A new trainer is a module and a line in FORMATS."""

import hashlib
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from marl_stats import defaults
from marl_stats.checkpoints import (
    agilerl,
    agilerl_early,
    file_per_agent,
    folder_per_agent,
    maddpg_pytorch,
    numbered_actors,
    pettingzoo_port,
)
from marl_stats.checkpoints.inert import Record
from marl_stats.checkpoints.team import Malformed, Team
from marl_stats.checkpoints.unpickling import unpickle
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed

FORMATS = (maddpg_pytorch, pettingzoo_port, numbered_actors, file_per_agent, folder_per_agent, agilerl_early, agilerl)

_WAY_OUT = "Replace the file, or choose other runs with --run or --exclude-run."


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    sha256: str
    weights_digest: str
    team: Team


def agent_files(folder: Path) -> dict[str, Path]:
    """The files of a checkpoint that has one for each agent, by the key that a single file would give them."""
    files = {path.name: path for path in folder.glob("agent_*_actor") if path.is_file()}
    files = files or {f"{path.parent.name}_actor": path for path in folder.glob("agent_*/actor_params.pkl")}
    return {key: files[key] for key in sorted(files) if re.fullmatch(r"agent_[0-9]+_actor", key)}


def load_checkpoint(path: Path) -> Checkpoint:
    if path.is_dir():
        parts = {key: _unpickled(file) for key, file in agent_files(path).items()}
        sha256 = hashlib.sha256("".join(digest for digest, _ in parts.values()).encode()).hexdigest()
        contents = {key: part for key, (_, part) in parts.items()}
    else:
        sha256, contents = _unpickled(path)
    try:
        team = read_team(contents)
    except Malformed as error:
        raise MarlStatsError(f"{path} {error}. {_WAY_OUT}") from error
    return Checkpoint(path, sha256, team.weights_digest(), team)


def _unpickled(path: Path) -> tuple[str, Any]:
    try:
        if path.stat().st_size > defaults.MOST_CHECKPOINT_BYTES:
            raise Malformed(f"is over the limit of {defaults.MOST_CHECKPOINT_BYTES // 2**30} GiB for a checkpoint")
        # Read once, so that the hash is of what was loaded even while a trainer is saving.
        data = path.read_bytes()
        return hashlib.sha256(data).hexdigest(), unpickle(data)
    except OSError as error:
        raise MarlStatsError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    except Malformed as error:
        raise MarlStatsError(f"{path} {error}. {_WAY_OUT}") from error


def read_team(contents: Any) -> Team:
    for format_ in FORMATS:
        if format_.recognises(contents):
            try:
                return format_.read(contents)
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
