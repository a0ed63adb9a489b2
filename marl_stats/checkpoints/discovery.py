"""Find runs: under <models>/<scenario>/<model>/run<N>/, or at a path that was given."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed, natural_key, run_name

EXAMPLES = Path(__file__).parent.parent / "examples"

_RUN_FOLDER = re.compile(r"(?:run)?[0-9]+", re.IGNORECASE)
_INCREMENTAL_FILE = re.compile(r"model_ep([0-9]+)\.pt")
_FINAL_FILE = "model.pt"


@dataclass(frozen=True)
class Run:
    name: str
    model: str
    # Tells apart models that share a name. It is empty where the user has named the model.
    model_folder: str
    # The file of each stage of training, by episode; None is the final one.
    files: dict[int | None, Path]
    # The stage to play when none is asked for.
    stage: int | None = None

    @property
    def incremental_stages(self) -> list[int]:
        return sorted(stage for stage in self.files if stage is not None)


def find_model(
    models: Path, scenario: str | None, model: str | None, same_scenario: Callable[[str, str], bool]
) -> Path:
    """The folder of one model's runs. What was not named is taken where there is only one candidate."""
    if not models.is_dir():
        raise MarlStatsError(f"There is no models folder at {models}. Give the right one with --models.")
    found = [folder for parent in _subfolders(models) for folder in _subfolders(parent) if runs_in(folder)]
    if not found:
        raise MarlStatsError(
            f"{models} holds no <scenario>/<model>/run<N>/{_FINAL_FILE}. "
            "Give the folder above the scenarios with --models, or a run with --checkpoint."
        )
    candidates = found
    if scenario is not None:
        exact = [folder for folder in found if folder.parent.name == scenario]
        candidates = exact or [folder for folder in found if same_scenario(scenario, folder.parent.name)]
        if not candidates:
            there = listed(dict.fromkeys(folder.parent.name for folder in found))
            raise MarlStatsError(f"{models} has no runs of the scenario {scenario!r}. Choose from: {there}.")
    if model is not None:
        there = listed(_described(candidates))
        candidates = [folder for folder in candidates if folder.name == model]
        if not candidates:
            raise MarlStatsError(f"{models} has no such model as {model!r} here. Choose from: {there}.")
    if len(candidates) > 1:
        raise MarlStatsError(
            f"{models} holds several models. Choose one with --scenario and --model: "
            f"{listed(_described(candidates), most=30)}."
        )
    return candidates[0]


def runs_in(model_folder: Path) -> list[Run]:
    """The runs of a model, in numerical order. Other files and folders are passed over."""
    runs = [_run_in(folder) for folder in _subfolders(model_folder) if _RUN_FOLDER.fullmatch(folder.name)]
    return sorted((run for run in runs if run.files), key=lambda run: natural_key(run.name))


def runs_at(path: Path) -> list[Run]:
    """The runs that a path stands for: a file, a run's folder or a model's folder."""
    if not path.exists():
        raise MarlStatsError(f"There is no checkpoint at {path}. Check the path.")
    path = Path(os.path.abspath(path))  # noqa: PTH100 - resolving a link would lose the names around it
    if path.is_dir():
        runs = [run] if (run := _run_in(path)).files else runs_in(path)
        if not runs:
            raise MarlStatsError(f"{path} holds neither {_FINAL_FILE} nor run<N> folders. Give a checkpoint file.")
        return runs
    if path.name == _FINAL_FILE:
        return [_run_in(path.parent)]
    if path.parent.name == "incremental" and (episode := _INCREMENTAL_FILE.fullmatch(path.name)):
        return [_run_in(path.parent.parent, stage=int(episode[1]))]
    return [Run(path.stem, path.parent.name or "model", _identity(path.parent), {None: path})]


def require_runs(runs: Sequence[Run], names: Sequence[str]) -> None:
    there = [run.name for run in runs]
    for name in names:
        if name not in there:
            raise MarlStatsError(f"There is no {name} of {runs[0].model}. Choose from: {listed(there, most=50)}.")


def _run_in(folder: Path, stage: int | None = None) -> Run:
    files: dict[int | None, Path] = {
        int(episode[1]): file
        for file in (folder / "incremental").glob("*.pt")
        if (episode := _INCREMENTAL_FILE.fullmatch(file.name))
    }
    if (folder / _FINAL_FILE).exists():
        files[None] = folder / _FINAL_FILE
    return Run(run_name(folder.name), folder.parent.name or "model", _identity(folder.parent), files, stage)


def _identity(model_folder: Path) -> str:
    resolved, examples = model_folder.resolve(), EXAMPLES.resolve()
    return "packaged examples" if resolved.is_relative_to(examples) else str(resolved)


def _subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    except OSError as error:
        raise MarlStatsError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from error


def _described(model_folders: Sequence[Path]) -> list[str]:
    return [f"{folder.parent.name} {folder.name}" for folder in model_folders]
