"""Read a checkpoint of any known format. A new trainer is a module and a line in FORMATS."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from marl_stats.checkpoints import maddpg_pytorch
from marl_stats.checkpoints.team import Malformed, Team
from marl_stats.checkpoints.unpickling import unpickle
from marl_stats.errors import MarlStatsError

FORMATS = (maddpg_pytorch,)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    sha256: str
    weights_digest: str
    team: Team


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        # Read once, so that the hash is of what was loaded even while a trainer is saving.
        data = path.read_bytes()
    except OSError as error:
        raise MarlStatsError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    try:
        team = _read(unpickle(data))
    except Malformed as error:
        raise MarlStatsError(
            f"{path} {error}. Replace the file, or choose other runs with --run or --exclude-run."
        ) from error
    return Checkpoint(path, hashlib.sha256(data).hexdigest(), team.weights_digest(), team)


def _read(contents: Any) -> Team:
    for format_ in FORMATS:
        if format_.recognises(contents):
            return format_.read(contents)
    if isinstance(contents, Mapping):
        found = "the keys " + ", ".join(map(str, list(contents)[:8])) + (", ..." if len(contents) > 8 else "")
    else:
        found = f"a {type(contents).__name__}"
    diverged = ", with NaN weights" if _holds_nan(contents) else ""
    known = ", ".join(format_.NAME for format_ in FORMATS)
    raise Malformed(f"is in no format that we know ({known}): it holds {found}{diverged}")


def _holds_nan(contents: Any, depth: int = 3) -> bool:
    if isinstance(contents, Tensor):
        return bool(contents.isnan().any())
    inner = contents.values() if isinstance(contents, Mapping) else contents if isinstance(contents, list) else ()
    return depth > 0 and any(_holds_nan(item, depth - 1) for item in inner)
