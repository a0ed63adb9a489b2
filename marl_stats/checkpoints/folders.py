"""Look into one folder: which files may hold weights, which folders are a part of it, and which runs they make."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from marl_stats.checkpoints.containers.reading import may_be_checkpoint
from marl_stats.checkpoints.format import Format, parts_in
from marl_stats.checkpoints.labels import WEIGHT_SUFFIXES, read_label
from marl_stats.checkpoints.runs import CheckpointFiles, Run, with_a_final_stage
from marl_stats.checkpoints.series import HoldsTeam, Series, sort_files
from marl_stats.errors import MarlStatsError

FINAL_FILE = "model.pt"
OTHER_FILES = "other checkpoints, which play if you give their paths"
_INCREMENTAL_FILE = re.compile(r"model_ep([0-9]+)\.pt")
_NO_WEIGHTS = {".py", ".pyc", ".txt", ".md", ".log", ".json", ".yaml", ".csv", ".png", ".jpg", ".gif", ".mp4", ".npy"}
_MOST_NESTING = 3


@dataclass(frozen=True)
class Contents:
    """What a folder holds."""

    series: Sequence[Series]
    # Whether its one series lies as a trainer of ours saves a run.
    is_laid_out: bool
    passed_over: dict[str, list[Path]]
    # Those that are no part of its series, and may hold runs of their own.
    folders: Sequence[Path]
    # Its runs, where a format has found and named them.
    runs: Sequence[Run] = ()


@dataclass(frozen=True)
class Clues:
    """What a search knows: the formats, what a file holds, and which names stand for which scenario."""

    formats: Sequence[Format]
    holds_team: HoldsTeam
    scenario_in: Callable[[str], str | None]
    same_scenario: Callable[[str, str], bool]
    _seen: dict[Path, Contents] = field(default_factory=dict)
    _staged: dict[Path, bool] = field(default_factory=dict)
    _claimed: dict[Path, Sequence[Run]] = field(default_factory=dict)

    def claimed(self, folder: Path) -> Sequence[Run]:
        """The runs that a format finds in a folder."""
        if folder not in self._claimed:
            found = (_runs_of(one, Path(os.path.abspath(folder))) for one in self.formats)  # noqa: PTH100 - keeps links
            self._claimed[folder] = next(filter(None, found), [])
        return self._claimed[folder]

    def numbers_stages(self, folder: Path) -> bool:
        if folder not in self._staged:
            self._staged[folder] = _numbers_stages(folder)
        return self._staged[folder]

    def contents(self, folder: Path) -> Contents:
        if folder not in self._seen:
            self._seen[folder] = _contents(folder, self)
        return self._seen[folder]


def laid_out(folder: Path, clues: Clues) -> dict[int | None, CheckpointFiles]:
    """The stages of a run that has model.pt, incremental/model_ep<E>.pt, or the parts that a format looks for."""
    stages: dict[int | None, CheckpointFiles] = {
        int(episode[1]): CheckpointFiles(file)
        for file in (folder / "incremental").glob("*.pt")
        if (episode := _INCREMENTAL_FILE.fullmatch(file.name))
    }
    if (folder / FINAL_FILE).exists():
        stages[None] = CheckpointFiles(folder / FINAL_FILE)
    elif parts := parts_in(folder, clues.formats):
        stages[None] = CheckpointFiles(folder, parts)
    return stages


def home_of(path: Path, clues: Clues) -> Path:
    """The folder of the run that a file or a folder belongs to: the nearest that is not just a seat's or a stage's."""
    home = path if path.is_dir() else path.parent
    for folder in [home, *home.parents[:_MOST_NESTING]]:
        files = (file for run in clues.claimed(folder) for own in run.files.values() for file in own.files)
        if any(file.is_relative_to(path) for file in files):
            return folder
    while home.name == "incremental" or (home.name and _is_seat_or_stage(home, clues)):
        home = home.parent
    return home


def _contents(folder: Path, clues: Clues) -> Contents:
    if runs := clues.claimed(folder):
        return Contents([Series("", "", run.files) for run in runs], True, {}, [], runs)
    stages = laid_out(folder, clues)
    # Only where a trainer's checkpoint lies is the folder a run, whatever its name.
    if read_label(folder.name).words and _has_a_plain_final_file(folder, clues):
        stages = {}
    entries = list(_entries(folder, clues, _MOST_NESTING))
    folders = [path for path, is_folder in entries if is_folder]
    files = [path for path, is_folder in entries if not is_folder and _may_hold_weights(path)]
    taken = {file for own in stages.values() for file in own.files}
    if set(files) <= taken:
        return Contents([Series("", "", stages)] if stages else [], bool(stages), {}, folders)
    found = sort_files(folder, files, clues.holds_team)
    if not stages:
        return Contents(found.series, False, found.passed_over, folders)
    for series in found.series:
        # The layout's own series can have more stages, and more seats, than the layout knows of.
        if any(taken.intersection(own.files) for own in series.stages.values()):
            for stage, own in series.stages.items():
                if stage not in stages or set(own.files) > set(stages[stage].files):
                    stages[stage] = own
    taken = {file for own in stages.values() for file in own.files}
    others = [file for series in found.series for own in series.stages.values() for file in own.files]
    passed_over = {
        reason: left
        for reason, paths in (found.passed_over | {OTHER_FILES: others}).items()
        if (left := [path for path in paths if path not in taken])
    }
    return Contents([Series("", "", stages)], True, passed_over, folders)


def _has_a_plain_final_file(folder: Path, clues: Clues) -> bool:
    return (folder / FINAL_FILE).is_file() and not clues.holds_team(folder / FINAL_FILE)


def _entries(folder: Path, clues: Clues, depth: int) -> Iterator[tuple[Path, bool]]:
    """Each file and whether it is a folder, also within the folders that are only a part of this one."""
    for path in _listing(folder):
        if not path.is_dir():
            yield path, False
        elif path.name.startswith(".") or path.suffix == ".zarr" or (path / "pyvenv.cfg").exists():
            continue
        elif depth and not clues.claimed(path) and _is_a_part(path, clues):
            yield from _entries(path, clues, depth - 1)
        else:
            yield path, True


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise MarlStatsError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from error


def _is_a_part(folder: Path, clues: Clues) -> bool:
    label = read_label(folder.name)
    if _is_seat_or_stage(folder, clues):
        return True
    if re.fullmatch(r"(critic|target|optimi[sz]er)s?(_(actor|critic)s?)?", folder.name.lower()):
        return not laid_out(folder, clues)
    if label.own_words or label.run or label.bare or label.role or not (label.words or label.mark):
        return False
    if not laid_out(folder, clues) or _has_a_plain_final_file(folder, clues):
        return True
    return bool(label.mark) and any(read_label(other.name).stage for other in folder.parent.glob("*/"))


def _is_seat_or_stage(folder: Path, clues: Clues) -> bool:
    label = read_label(folder.name)
    if label.own_words or label.run:
        return False
    if label.stage is not None:
        return True
    if label.role or (label.bare and "actor" in label.words):
        return not ((folder / FINAL_FILE).is_file() and clues.holds_team(folder / FINAL_FILE))
    # maddpg-pytorch's layout numbers its runs.
    if len(label.bare) != 1 or (not label.words and laid_out(folder, clues)):
        return False
    return clues.numbers_stages(folder.parent)


def _numbers_stages(folder: Path) -> bool:
    """Whether the numbers of the folders in it are large and round, or many and evenly far apart. Seeds seldom are."""
    numbers = sorted(bare[0] for other in folder.glob("*/") if len(bare := read_label(other.name).bare) == 1)
    gaps = {second - first for first, second in itertools.pairwise(numbers)}
    is_round = max(numbers, default=0) >= 1000 and not any(number % 10 for number in numbers)
    return is_round or (len(numbers) > 10 and len(gaps) == 1 and min(gaps) > 1)


def _may_hold_weights(file: Path) -> bool:
    """A cut or empty file counts by its suffix, so that it is refused and not passed over."""
    # macOS keeps a file's attributes in ._<name>.
    if file.suffix.lower() in _NO_WEIGHTS or file.name.startswith("._") or not file.is_file():
        return False
    is_named_so = file.suffix[1:].lower() in (*WEIGHT_SUFFIXES, "pkl", "npz") or (
        not file.suffix and "actor" in file.name
    )
    return is_named_so or may_be_checkpoint(file)


def _runs_of(format_: Format, folder: Path) -> list[Run]:
    """The trainer is the first of a run's settings, so that two trainers' mappo are named by it."""
    runs = [with_a_final_stage(run) for run in format_.runs(folder) or ()]
    return [replace(run, settings={"trainer": format_.name, **run.settings}) if run.settings else run for run in runs]
