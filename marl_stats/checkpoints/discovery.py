"""Find runs: under <models>/<scenario>/<model>/run<N>/ and other trainers' layouts, or at a given path."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from marl_stats.checkpoints.format import Format, parts_in
from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import listed, natural_key, run_name

EXAMPLES = Path(__file__).parent.parent / "examples"
# What all the examples have for a model's folder, so that their stores do not depend on where we are installed.
PACKAGED = "packaged examples"

_RUN_FOLDER = re.compile(r"(?:run)?[0-9]+", re.IGNORECASE)
_INCREMENTAL_FILE = re.compile(r"model_ep([0-9]+)\.pt")
_FINAL_FILE = "model.pt"
_ONLY_RUN = "run1"
_DEEPEST = 4


@dataclass(frozen=True)
class Clues:
    """What a search knows: the formats, the scenario that a folder's name stands for, and which names mean one."""

    formats: Sequence[Format]
    scenario_in: Callable[[str], str | None]
    same_scenario: Callable[[str, str], bool]


@dataclass(frozen=True)
class Run:
    """One training of a model, as it lies on disk."""

    name: str
    model: str
    # Tells apart models that share a name. It is empty where the user has named the model.
    model_folder: str
    # The file or folder of each stage of training, by episode; None is the final one.
    files: dict[int | None, Path]
    # The stage to play when none is asked for.
    stage: int | None = None
    # What its folders call the scenario.
    scenario: str | None = None

    @property
    def incremental_stages(self) -> list[int]:
        return sorted(stage for stage in self.files if stage is not None)

    @property
    def real_files(self) -> dict[int | None, Path]:
        """The files, in one spelling whatever path or link led to them."""
        return {stage: file.resolve() for stage, file in self.files.items()}


def models_under(models: Path, clues: Clues) -> dict[tuple[str, str], list[Run]]:
    """The runs of each scenario and model. A layout may lack the level of the model, or that of the run."""
    if not models.is_dir():
        raise MarlStatsError(f"There is no models folder at {models}. Give the right one with `models`.")
    by_home: dict[tuple[str, Path], list[Run]] = {}
    for folder in _run_folders(models, _DEEPEST, clues):
        parts = list(folder.relative_to(models).parts)
        place = next((index for index, part in enumerate(parts) if clues.scenario_in(part)), max(len(parts) - 3, 0))
        scenario = clues.scenario_in(parts[place]) or parts[place]
        # Without a known scenario or three levels, this is no models folder but one inside it.
        if not clues.scenario_in(parts[place]) and len(parts) < 3 and clues.scenario_in(models.resolve().name):
            continue
        # A long name that only holds the scenario's also names the model or the run.
        below = parts[place + 1 :] if parts[place] == scenario else parts[place:]
        has_run = len(below) > 1 or any(_RUN_FOLDER.fullmatch(part) or clues.scenario_in(part) for part in below)
        model = "/".join(below[:-1] if has_run else below) or (parts[place - 1] if place else models.resolve().name)
        name, home = (run_name(below[-1]), folder.parent) if has_run else (_ONLY_RUN, folder)
        by_home.setdefault((scenario, home), []).append(
            Run(name, model, _identity(home), _files(folder, clues), None, scenario)
        )
    # Folders that would share a model's name go by their whole paths.
    uses = Counter((runs[0].scenario, runs[0].model) for runs in by_home.values())
    found = {}
    for (scenario, home), runs in by_home.items():
        model = runs[0].model if uses[scenario, runs[0].model] == 1 else home.relative_to(models).as_posix()
        found[scenario, model] = [replace(run, model=model) for run in runs]
    if not found:
        raise MarlStatsError(
            f"{models} holds no <scenario>/<model>/run<N>/{_FINAL_FILE}. "
            f"Give the folder above the scenarios with `models`, or one checkpoint's path{_such_as(models)}."
        )
    return {key: sorted(runs, key=lambda run: natural_key(run.name)) for key, runs in found.items()}


def find_model(models: Path, scenario: str | None, model: str | None, clues: Clues) -> list[Run]:
    """One model's runs. What was not named is taken where there is only one candidate."""
    found = models_under(models, clues)
    candidates = list(found)
    if scenario is not None:
        exact = [key for key in found if key[0] == scenario]
        candidates = exact or [key for key in found if clues.same_scenario(scenario, key[0])]
        if not candidates:
            there = listed(dict.fromkeys(key[0] for key in found))
            raise MarlStatsError(f"{models} has no runs of the scenario {scenario!r}. Choose from: {there}.")
    if model is not None:
        there = listed(map(" ".join, candidates))
        exact = [key for key in candidates if key[1] == model]
        candidates = exact or [key for key in candidates if key[1].lower() == model.lower()]
        if not candidates:
            raise MarlStatsError(f"{models} has no such model as {model!r} here. Choose from: {there}.")
    if len(candidates) > 1:
        there = listed(map(" ".join, candidates), most=30)
        raise MarlStatsError(f"{models} holds several models. Choose one with `scenario` and `model`: {there}.")
    runs = found[candidates[0]]
    for folder in Path(runs[0].model_folder).glob("*"):
        if _RUN_FOLDER.fullmatch(folder.name) and folder.is_dir() and not _files(folder, clues):
            warn(f"{folder} holds no checkpoint yet, and is left out.")
    return runs


def runs_at(path: Path, clues: Clues) -> list[Run]:
    """The runs that a path stands for: a file, a run's folder or a model's folder."""
    if not path.exists():
        raise MarlStatsError(f"There is no checkpoint at {path}. Check the path.")
    path = Path(os.path.abspath(path))  # noqa: PTH100 - resolving a link would lose the names around it

    def run(home: Path, name: str, files: dict[int | None, Path]) -> Run:
        scenario = next(
            filter(None, (clues.scenario_in(part) for part in [name, *reversed(home.parent.parts[-3:])])), None
        )
        model = next((part for part in reversed(home.parent.parts[1:]) if clues.scenario_in(part) != part), "model")
        return Run(
            _ONLY_RUN if name == scenario else run_name(name), model, _identity(home.parent), files, None, scenario
        )

    if path.is_dir():
        if not (folders := [path] if _files(path, clues) else list(_run_folders(path, 1, clues))):
            raise MarlStatsError(
                f"{path} holds no checkpoint and no folders of runs. "
                f"Give a checkpoint file{_such_as(path)}; `checkpoint` also takes a pattern in quotes."
            )
        return sorted(
            (run(folder, folder.name, _files(folder, clues)) for folder in folders),
            key=lambda run: natural_key(run.name),
        )
    if path.parent.name == "incremental" and (episode := _INCREMENTAL_FILE.fullmatch(path.name)):
        return [replace(runs_at(path.parent.parent, clues)[0], stage=int(episode[1]))]
    # One agent's file stands for its whole team.
    for folder in path.parents[:2]:
        if path == folder / _FINAL_FILE or path in parts_in(folder, clues.formats).values():
            return [run(folder, folder.name, _files(folder, clues))]
    return [run(path, path.stem if path.suffix[1:].isalpha() else path.name, {None: path})]


def require_runs(runs: Sequence[Run], names: Sequence[str]) -> None:
    """Refuse a name that none of these runs has."""
    there = [run.name for run in runs]
    for name in names:
        if name not in there:
            raise MarlStatsError(f"There is no {name} of {runs[0].model}. Choose from: {listed(there, most=50)}.")


def holds_a_run(folder: Path, clues: Clues) -> bool:
    """Whether a folder is a run's own, with its checkpoints directly inside."""
    return bool(_files(folder, clues))


def _files(folder: Path, clues: Clues) -> dict[int | None, Path]:
    files: dict[int | None, Path] = {
        int(episode[1]): file
        for file in (folder / "incremental").glob("*.pt")
        if (episode := _INCREMENTAL_FILE.fullmatch(file.name))
    }
    if (folder / _FINAL_FILE).exists():
        files[None] = folder / _FINAL_FILE
    elif parts_in(folder, clues.formats):
        files[None] = folder
    return files


def _run_folders(folder: Path, depth: int, clues: Clues) -> Iterator[Path]:
    """Where runs are numbered, a neighbour such as `best` or `run1_old` is not one of them."""
    try:
        children = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
        runs = [child for child in children if _files(child, clues)]
    except OSError as error:
        raise MarlStatsError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from error
    yield from [child for child in runs if _RUN_FOLDER.fullmatch(child.name)] or runs
    for child in children:
        if depth > 1 and child not in runs:
            yield from _run_folders(child, depth - 1, clues)


def _such_as(folder: Path) -> str:
    files = sorted(file for pattern in ("*.pt", "*.pth", "*/*.pt", "*/*.pth") for file in folder.glob(pattern))
    return f", such as {listed(files, most=3)}" if files else ""


def _identity(model_folder: Path) -> str:
    resolved = model_folder.resolve()
    return PACKAGED if resolved.is_relative_to(EXAMPLES.resolve()) else str(resolved)
