"""Checkpoints that are spread over several files."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from marl_stats import defaults
from marl_stats.checkpoints.description import Malformed
from marl_stats.checkpoints.formats import world_models
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed

DREAM_STARTS = "init_z.npz"


def part_files(folder: Path) -> dict[str, Path]:
    """The files in a folder that make one checkpoint, by the key that a single file would give them."""
    files = {path.name: path for path in folder.glob("agent_*_actor") if path.is_file()}
    files = files or {f"{path.parent.name}_actor": path for path in folder.glob("agent_*/actor_params.pkl")}
    if agents := {key: files[key] for key in sorted(files) if re.fullmatch(r"agent_[0-9]+_actor", key)}:
        return agents
    candidates = {part: sorted(folder.glob(f"{part}_*.pth")) for part in world_models.PARTS}
    if not all(candidates.values()):
        return {}
    if several := next((paths for paths in candidates.values() if len(paths) > 1), None):
        raise MarlStatsError(
            f"{folder} holds {listed(path.name for path in several)}. Give a folder with one of each part."
        )
    starts = {"starts": folder / DREAM_STARTS} if (folder / DREAM_STARTS).exists() else {}
    return {part: paths[0] for part, paths in candidates.items()} | starts


def guide_file(model: Path) -> Path:
    """The hybrid planner's policy, which is saved beside its model."""
    return model.with_name(model.name.replace("model", "policy", 1))


def dream_starts(data: bytes) -> Tensor:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > defaults.MOST_CHECKPOINT_BYTES:
                raise Malformed("unpacks to more than the limit for a checkpoint")
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            starts = np.stack([arrays["mus"], arrays["logvars"]]).astype(np.float32)
    except (ValueError, KeyError, OSError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise Malformed("does not hold the arrays mus and logvars") from error
    if starts.ndim != 3 or not starts.size or not np.isfinite(starts).all():
        raise Malformed("does not hold a row of finite numbers for each start")
    return torch.from_numpy(starts)
