"""BenchMARL's run folders, and the pickles in their config.pkl, read as data."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.containers.inert import Reader, Record
from marl_stats.checkpoints.formats._configuration import configured_run, without
from marl_stats.checkpoints.formats._refusals import unreadable
from marl_stats.checkpoints.runs import CheckpointFiles, Run, vmas_scenario
from marl_stats.checkpoints.weights import Malformed

CONFIG = "config.pkl"
_CHECKPOINT = re.compile(r"checkpoint_([0-9]+)\.pt")
# <algorithm>_<task>_<model>__<id>_<date>-<time>
_RUN_FOLDER = re.compile(r"([a-z0-9]+)_\w+__[0-9a-f]{8}_[-_0-9]+")
_INCIDENTAL = re.compile(
    r".*_device|evaluation.*|render|loggers|project_name|wandb.*|create_json|save_folder|restore.*|.*checkpoint.*"
)


@dataclass(frozen=True)
class Config:
    file: Path
    task: Record
    task_settings: Mapping[str, Any]
    algorithm: Record
    model: Record
    seed: int
    experiment: Record
    critic: Any

    @property
    def task_name(self) -> str:
        return str(self.task.get("name")).lower()


def name_of(record: Record) -> str:
    """MappoConfig is mappo."""
    return record.kind.removesuffix("Config").lower()


def config_from(data: bytes, file: Path) -> Config:
    stream, reader = io.BytesIO(data), Reader({}, lambda identity: None)
    kinds = (Record, dict, Record, Record, int, Record, object)
    try:
        # The eighth pickle holds the user's callbacks, which can be anything.
        parts = [reader.read(stream) for _ in kinds]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise unreadable(file, "is damaged") from error
    if not all(map(isinstance, parts, kinds)):
        raise unreadable(file, "is not what BenchMARL 1.5 writes")
    return Config(file, *parts)


def config_beside(checkpoint: Path) -> Path:
    folder = checkpoint.absolute().parent
    return (folder.parent if folder.name == "checkpoints" else folder) / CONFIG


def runs_in(folder: Path) -> Sequence[Run]:
    try:
        matches = [(_CHECKPOINT.fullmatch(file.name), file) for file in (folder / "checkpoints").iterdir()]
    except OSError:
        return ()
    files: dict[int | None, CheckpointFiles] = {int(one[1]): CheckpointFiles(file) for one, file in matches if one}
    if not files:
        return ()
    try:
        config = config_from((folder / CONFIG).read_bytes(), folder / CONFIG)
    except (OSError, Malformed):
        named = _RUN_FOLDER.fullmatch(folder.name)
        return [configured_run(folder.name, named[1], None, files, home=folder.parent, settings={})] if named else ()
    experiment = config.experiment.state if isinstance(config.experiment.state, dict) else {}
    settings = {
        "task": config.task_settings,
        "model": config.model,
        "algorithm": config.algorithm,
        **without(experiment, _INCIDENTAL),
        "critic": config.critic,
    }
    scenario = vmas_scenario(config.task_name) if config.task.kind == "VmasClass" else config.task_name
    name, model = f"seed{config.seed}", name_of(config.algorithm)
    return [configured_run(name, model, scenario, files, home=folder.parent, settings=settings)]
