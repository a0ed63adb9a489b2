"""Find runs: under <models>/<scenario>/<model>/run<N>/ and other layouts, or at given paths."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from toolz import groupby

from marl_stats.checkpoints.folders import FINAL_FILE, OTHER_FILES, Clues, home_of, laid_out
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.model_names import by_its_words, by_their_settings, models_apart, run_in
from marl_stats.checkpoints.runs import ONLY_RUN, CheckpointFiles, Run, folder_identity, with_a_final_stage
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import listed, natural_key, run_name

_RUN_FOLDER = re.compile(r"(?:run)?[0-9]+", re.IGNORECASE)
_SEED_FOLDER = re.compile(r"(?:run|seed)[_-]?[0-9]+|[0-9]+", re.IGNORECASE)
_USUAL_DEPTH, _DEEPEST = 4, 8

Models = dict[tuple[str, str], list[Run]]


def models_under(models: Path, clues: Clues) -> Models:
    """The runs of each scenario and model. A layout may lack the level of the scenario, the model or the run."""
    if models.exists() and (home := home_of(_absolute(models), clues)) != _absolute(models) and clues.claimed(home):
        return groupby(lambda run: (run.scenario or "", run.model), runs_at([models], clues))
    if not models.is_dir():
        raise MarlStatsError(f"There is no models folder at {models}. Give the right one with `models`.")
    folders = list(_run_folders(models, clues))
    placed = by_their_settings([run for folder in folders for run in _runs_by_place(models, folder, clues)])
    usual = [run for run in placed if run.is_laid_out]
    # Folders that would share a model's name go by their whole paths.
    uses = Counter((scenario, model) for scenario, model, _ in {_model_key(run) for run in placed})
    root, runs = folder_identity(models), []
    for run in placed:
        if uses[run.scenario, run.model] > 1 and run.model_folder.startswith(f"{root}{os.sep}"):
            path = run.home / run.model if run.settings else run.home
            run = replace(run, model=path.relative_to(root).as_posix())
        runs.append(run)
    if clues.claimed(models) or not (usual or clues.contents(models).is_laid_out):
        runs += _runs_in(_absolute(models), clues)
    if not runs:
        raise MarlStatsError(
            f"{models} holds no <scenario>/<model>/run<N>/{FINAL_FILE}, and no other runs. "
            f"Give the folder above the scenarios with `models`, or one checkpoint's path{_such_as(models)}."
        )
    found = groupby(lambda run: (run.scenario or "", run.model), runs)
    return {key: sorted(own, key=lambda run: natural_key(run.name)) for key, own in found.items()}


def _model_key(run: Run) -> tuple[str | None, str, str]:
    return run.scenario, run.model, run.model_folder


def _runs_by_place(models: Path, folder: Path, clues: Clues) -> list[Run]:
    if claimed := clues.claimed(folder):
        return list(claimed)
    parts, is_laid_out = list(folder.relative_to(models).parts), clues.contents(folder).is_laid_out
    named = next((index for index, part in enumerate(parts) if clues.scenario_in(part)), None)
    if named is None and not (is_laid_out and len(parts) <= _USUAL_DEPTH):
        return _runs_in(_absolute(folder), clues)
    # Without a known scenario or three levels, this is no models folder but one inside it.
    if named is None and len(parts) < 3 and clues.scenario_in(models.resolve().name):
        return []
    place = max(len(parts) - 3, 0) if named is None else named
    scenario = clues.scenario_in(parts[place]) or parts[place]
    # A long name that only holds the scenario's also names the model or the run.
    below = parts[place + 1 :] if parts[place] == scenario else parts[place:]
    numbered = _RUN_FOLDER if is_laid_out else _SEED_FOLDER
    has_run = len(below) > 1 or any(numbered.fullmatch(part) or clues.scenario_in(part) for part in below)
    model = "/".join(below[:-1] if has_run else below) or (parts[place - 1] if place else models.resolve().name)
    if not (has_run or is_laid_out) and below and read_label(below[-1]).run:
        return _runs_in(_absolute(folder), clues)
    name, home = (run_name(below[-1]), folder.parent) if has_run else (ONLY_RUN, folder)
    named_run = Run(name, model, folder_identity(home), {}, scenario=scenario, is_laid_out=is_laid_out)
    return _with_series(named_run if is_laid_out else by_its_words(named_run, under=model), folder, clues)


def find_model(models: Path, scenario: str | None, model: str | None, clues: Clues) -> list[Run]:
    """One model's runs. What was not named is taken where there is only one candidate."""
    found = models_under(models, clues)
    candidates = list(found)
    if scenario is not None:
        exact = [key for key in found if key[0] == scenario]
        alike = [key for key in found if clues.same_scenario(scenario, key[0])]
        if not (candidates := exact or alike or [key for key in found if not key[0]]):
            there = listed(dict.fromkeys(key[0] for key in found))
            raise MarlStatsError(f"{models} has no runs of the scenario {scenario!r}. Choose from: {there}.")
    if model is not None:
        there = _listed_models(candidates)
        exact = [key for key in candidates if key[1] == model]
        alike = [key for key in candidates if key[1].lower() == model.lower()]
        if not (candidates := exact or alike or [key for key in candidates if key[1].startswith(f"{model}/")]):
            raise MarlStatsError(f"{models} has no such model as {model!r} here. Choose from: {there}.")
    usual = [key for key in candidates if any(run.is_laid_out for run in found[key])]
    if len(usual) == 1 and (others := [key for key in candidates if key not in usual]):
        note(f"Passed over the other models in {models}, which `model` can choose: {_listed_models(others)}.")
        candidates = usual
    if len(candidates) > 1:
        there = _listed_models(candidates)
        raise MarlStatsError(f"{models} holds several models. Choose one with `scenario` and `model`: {there}.")
    runs = found[candidates[0]]
    _warn_of_empty_runs(runs[0].home, clues)
    return models_apart(runs)


def _warn_of_empty_runs(home: Path, clues: Clues) -> None:
    """A training that crashed before it saved is a run that the results do not count."""
    for folder in home.glob("*/"):
        is_a_run = _SEED_FOLDER.fullmatch(folder.name) or read_label(folder.name).run
        is_empty = is_a_run and home_of(folder, clues) == folder and not clues.contents(folder).series
        if is_empty and not any(_run_folders(folder, clues)):
            warn(f"{folder} holds no checkpoint yet, and is left out.")


def _listed_models(keys: Sequence[tuple[str, str]]) -> str:
    return listed((" ".join(key).strip() for key in keys), most=30)


def runs_at(paths: Sequence[Path], clues: Clues, is_one_model: bool = False) -> list[Run]:
    """The runs that paths stand for: files, runs' folders, or any folders above those."""
    runs: list[Run] = []
    chosen: dict[Path, list[Path]] = {}
    for given in paths:
        if not given.exists():
            raise MarlStatsError(f"There is no checkpoint at {given}. Check the path.")
        path = _absolute(given)
        if (home := home_of(path, clues)) == path:
            runs += _runs_under(path, clues, must_hold_some=len(paths) == 1)
        elif path.is_file() and _stands_alone(path, home, clues, is_the_only=len(paths) == 1):
            name = path.stem if path.suffix[1:].isalpha() else path.name
            runs.append(replace(run_in(path, name, clues), files={None: CheckpointFiles(path)}))
        else:
            chosen.setdefault(home, []).append(path)
    for home, own in chosen.items():
        runs += _runs_with(own, home, clues)
    if not runs:
        raise MarlStatsError(f"There is no actor in {listed(paths, most=3)}. Give the files that hold the actors.")
    return runs if is_one_model else models_apart(runs)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolving a link would lose the names around it


def _stands_alone(file: Path, home: Path, clues: Clues, is_the_only: bool) -> bool:
    """Whether a file is a run of its own: a whole team outside any layout, or one that was asked for by itself."""
    known = [
        *(laid_out(home, clues).values() if clues.contents(home).is_laid_out else ()),
        *(own for run in clues.claimed(home) for own in run.files.values()),
    ]
    if any(file in own.files for own in known):
        return False
    if file.parent == home and clues.holds_team(file):
        return True
    in_series = any(file in own.files for series in clues.contents(home).series for own in series.stages.values())
    is_other = file in clues.contents(home).passed_over.get(OTHER_FILES, ())
    return not in_series and (is_the_only or is_other or read_label(file.name).mark == "best")


def _runs_under(folder: Path, clues: Clues, must_hold_some: bool) -> list[Run]:
    if clues.contents(folder).is_laid_out:
        return _runs_in(folder, clues)
    folders = [folder, *_run_folders(folder, clues)]
    beside = [inner for inner in folders if inner.parent == folder and not clues.claimed(inner)]
    if any(clues.contents(inner).is_laid_out for inner in beside):
        if others := [inner for inner in folders if inner.parent != folder and clues.contents(inner).series]:
            note(f"Passed over the checkpoints in {listed(others, most=3)}, beside the runs in {folder}.")
        folders = [inner for inner in folders if inner.parent == folder]
    runs = [run for inner in folders for run in _runs_in(inner, clues)]
    if not runs and must_hold_some:
        raise MarlStatsError(
            f"{folder} holds no checkpoint and no folders of runs. "
            f"Give a checkpoint file{_such_as(folder)}; `checkpoint` also takes a pattern in quotes."
        )
    if not runs:
        warn(f"{folder} holds no checkpoint, and is left out.")
    for home in dict.fromkeys(run.home for run in runs):
        if home.is_relative_to(folder.resolve()):
            _warn_of_empty_runs(home, clues)
    return sorted(runs, key=lambda run: (natural_key(run.model), natural_key(run.name)))


def _runs_in(folder: Path, clues: Clues) -> list[Run]:
    """The runs whose own folder this is, named by the folders above."""
    if clues.contents(folder).is_laid_out:
        return _with_series(run_in(folder, folder.name, clues), folder, clues)
    named = folder
    while named.parent.name and not _says_something(named.name):
        named = named.parent
    return _with_series(by_its_words(run_in(named, named.name, clues, is_laid_out=False)), folder, clues)


def _says_something(name: str) -> bool:
    label = read_label(name)
    return bool(label.own_words or label.run or label.bare or label.role)


def _with_series(named: Run, folder: Path, clues: Clues) -> list[Run]:
    """A run for each series in the folder. Their own words and numbers tell them apart, where there are several."""
    contents, runs = clues.contents(folder), []
    if contents.runs:
        return list(contents.runs)
    several_models = len({series.words for series in contents.series}) > 1
    for series in contents.series:
        run = replace(named, files=series.stages, passed_over=contents.passed_over)
        if several_models and series.words:
            run = replace(
                run, model=f"{run.model}/{series.words}", model_folder=str(Path(run.model_folder, series.words))
            )
        if series.run:
            run = replace(run, name=run_name(series.run) if run.name == ONLY_RUN else f"{run.name}_{series.run}")
        # maddpg-pytorch saves its final checkpoint when it ends, so a run without one is unfinished.
        runs.append(run if contents.is_laid_out else with_a_final_stage(run))
    return runs


def _runs_with(chosen: Sequence[Path], home: Path, clues: Clues) -> list[Run]:
    """The runs in a folder, at each stage that has some of the chosen files, or files in the chosen folders."""
    wanted, runs = set(chosen), []
    layout = laid_out(home, clues)
    for run in _runs_in(home, clues):
        files: dict[int | None, CheckpointFiles] = {}
        for stage, own in run.files.items():
            parts = {key: file for key, file in own.parts.items() if {file, *file.parents[:2]} & wanted}
            # In a trainer's layout, one agent's file stands for its whole team.
            if parts and own != layout.get(stage) and not clues.claimed(home):
                files[stage] = CheckpointFiles(own.path if len(parts) > 1 else next(iter(parts.values())), parts)
            elif parts or {own.path, *own.path.parents[:2]} & wanted:
                files[stage] = own
        in_order = sorted(files, key=lambda stage: (stage is None, stage))
        stages = [stage for stage in in_order if stage is None or stage != run.latest]
        # A folder that holds all of a run's stages, such as a seat's, picks none of them.
        if len(files) == len(run.files) and len(chosen) == 1 and chosen[0].is_dir():
            stages = [None] if None in files else stages
        passed_over = _left_by_choice(run, files, wanted)
        every_stage = {**run.files, **files} if all(files[one] == run.files[one] for one in files) else files
        runs += [replace(run, files=every_stage, stage=stage, passed_over=passed_over) for stage in stages]
    return runs


def _left_by_choice(run: Run, files: Mapping[int | None, CheckpointFiles], wanted: set[Path]) -> dict[str, list[Path]]:
    left = {reason: [path for path in paths if path in wanted] for reason, paths in run.passed_over.items()}
    mates = (file for stage, own in files.items() for file in run.files[stage].files if file not in own.files)
    left["other seats' actors, which your path leaves out"] = list(dict.fromkeys(mates))
    return {reason: paths for reason, paths in left.items() if paths}


def require_runs(runs: Sequence[Run], names: Sequence[str]) -> None:
    """Refuse a name that none of these runs has."""
    there = list(dict.fromkeys(run.name for run in runs))
    for name in names:
        if name not in there:
            raise MarlStatsError(f"There is no {name} of {runs[0].model}. Choose from: {listed(there, most=50)}.")


def _run_folders(folder: Path, clues: Clues, depth: int = _DEEPEST) -> Iterator[Path]:
    """Where runs are numbered, a neighbour such as `best` or `run1_old` is not one of them."""
    children = clues.contents(folder).folders
    runs = [child for child in children if clues.contents(child).series]
    numbered = [child for child in runs if _RUN_FOLDER.fullmatch(child.name)]
    if not any(clues.contents(child).is_laid_out for child in numbered):
        numbered = runs
    if others := [child for child in runs if child not in numbered]:
        note(f"Passed over {listed(others, most=3)}, beside the numbered runs.")
    to_search = [child for child in children if depth > 1 and not clues.contents(child).is_laid_out]
    below = {child: list(_run_folders(child, clues, depth - 1)) for child in to_search}
    without_runs = [child for child in children if child not in runs and not below.get(child)]
    if runs and (empty := [child for child in without_runs if clues.contents(child).passed_over]):
        note(f"Passed over {listed(empty, most=3)}, in which no file holds an actor.")
    yield from numbered
    for folders in below.values():
        yield from folders


def _such_as(folder: Path) -> str:
    files = sorted(file for pattern in ("*.pt", "*.pth", "*/*.pt", "*/*.pth") for file in folder.glob(pattern))
    return f", such as {listed(files, most=3)}" if files else ""
