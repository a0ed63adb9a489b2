"""Sort the files of one folder into series: the checkpoints of one run, by stage and by seat."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolz import groupby

from marl_stats.checkpoints.labels import MOST_SEAT_NUMBER, Label, is_named_as_statistics, read_label
from marl_stats.checkpoints.runs import CheckpointFiles
from marl_stats.naming import natural_key

NO_ACTORS = "critics, targets, optimisers and the like"
NO_NETWORK = "no actor"
ONLY_BEST = "the best so far, which plays if you give its path"
LOWER_SCORES = "lower scores in their names than the one that plays"
HALF_SAVED = "stages that lack some seats' actors"
STATISTICS = "what may be the statistics of observations, without which the actor's numbers would be wrong"
# The reasons that get a warning and not a note.
DOUBTFUL = (STATISTICS,)


@dataclass(frozen=True)
class Series:
    """The checkpoints of one run."""

    # What tells its files from those of the folder's other models, and of the model's other runs.
    words: str
    run: str
    stages: Mapping[int | None, CheckpointFiles]


@dataclass
class Sorted:
    """A folder's series, and its other files by the reason that they are in none."""

    series: list[Series] = field(default_factory=list)
    passed_over: dict[str, list[Path]] = field(default_factory=dict)


@dataclass
class _File:
    path: Path
    name: str  # Within the folder.
    label: Label


# Whether a file holds a whole team as a trainer of ours saves it (True), another network (False), or none (None).
HoldsTeam = Callable[[Path], bool | None]


def sort_files(folder: Path, paths: Sequence[Path], holds_team: HoldsTeam) -> Sorted:
    """Only one file of each pattern of names is opened, so that thousands take no longer than their listing."""
    found, actors = Sorted(), []
    names = {path.relative_to(folder).as_posix(): path for path in paths}
    files = [_File(names[name], name, _path_label(name)) for name in sorted(names, key=natural_key)]
    for alike in groupby(_pattern, files).values():
        if alike[0].label.is_no_actor:
            found.passed_over.setdefault(NO_ACTORS, []).extend(file.path for file in alike)
        elif (is_team := holds_team(alike[-1].path)) is None:
            reason = STATISTICS if is_named_as_statistics(alike[0].label) else NO_NETWORK
            found.passed_over.setdefault(reason, []).extend(file.path for file in alike)
        else:
            _explain_numbers([file.label for file in alike], is_team)
            actors += alike
    for (words, run), own in _joined_sides(dict(_by_run(actors))).items():
        found.series.append(Series(words, run, _stages(folder, own, found)))
    return found


def _stages(folder: Path, files: Sequence[_File], found: Sorted) -> dict[int | None, CheckpointFiles]:
    def pass_over(reason: str, left: Sequence[_File]) -> None:
        if left:
            found.passed_over.setdefault(reason, []).extend(file.path for file in left)

    if not all(map(_is_best, files)):
        pass_over(ONLY_BEST, list(filter(_is_best, files)))
        files = [file for file in files if not _is_best(file)]
    teams: dict[int | None, list[_File]] = {}
    for (stage, _), rivals in groupby(lambda file: (_stage(file), file.label.seat_name), files).items():
        *lower, highest = sorted(rivals, key=lambda file: file.label.score or 0)
        pass_over(LOWER_SCORES, lower)
        teams.setdefault(stage, []).append(highest)
    seats = {stage: frozenset(file.label.seat_name for file in team) for stage, team in teams.items()}
    counts, everyone = Counter(seats.values()), frozenset().union(*seats.values())
    if everyone not in counts and "" not in everyone:
        # Seats that were saved at different times have no stage in common, so each plays its last.
        in_order = [file for stage in sorted(teams, key=lambda one: (one is None, one)) for file in teams[stage]]
        last = {file.label.seat_name: file for file in in_order}
        pass_over(
            "earlier stages of seats that were saved at different times",
            [one for one in in_order if one is not last[one.label.seat_name]],
        )
        return {None: _together(folder, sorted(last.values(), key=lambda file: natural_key(file.name)))}
    usual = max(counts, key=lambda own: (len(own) > 1, counts[own], len(own)))
    pass_over(HALF_SAVED, [file for stage, team in teams.items() if seats[stage] < usual for file in team])
    return {stage: _together(folder, team) for stage, team in teams.items() if not seats[stage] < usual}


def _joined_sides(runs: dict[tuple[str, str], list[_File]]) -> dict[tuple[str, str], list[_File]]:
    """Files with different words are one team where each seat has just one set of them: predator_dqn, prey_ppo."""
    joined = {}
    for run, keys in groupby(lambda key: key[1], runs).items():
        seats = [seat for key in keys for seat in {file.label.seat_name for file in runs[key]}]
        if len(keys) > 1 and all(seats) and len(set(seats)) == len(seats):
            joined["", run] = [file for key in keys for file in runs[key]]
        else:
            joined |= {key: runs[key] for key in keys}
    return joined


def _path_label(name: str) -> Label:
    # A slash ends a word's hold on the next number, as in agent/150_actor.pkl.
    label = read_label(name.replace("/", " files "))
    label.words = [word for word in label.words if word != "files"]
    return label


def _pattern(file: _File) -> tuple:
    label = file.label
    words = tuple("#" if word[0].isdigit() else word for word in label.words)
    return words, len(label.bare), label.stage is None, label.seat is None, label.mark


def _explain_numbers(labels: Sequence[Label], is_team: bool) -> None:
    """Bare numbers that count up from 0 or 1 are seats, or the runs of whole teams. Others are stages."""
    columns = dict(enumerate(map(set, zip(*(label.bare for label in labels), strict=True))))
    counting = next((place for place, values in columns.items() if _counts_up(values)), None)
    if labels[0].seat is not None and not is_team:
        counting = None
    others = [place for place in columns if place != counting]
    changing = [place for place in others if len(columns[place]) > 1] or others
    staging = changing[0] if len(changing) == 1 and labels[0].stage is None else None
    for label in labels:
        for place, number in enumerate(label.bare):
            if place == counting:
                label.seat = number
            elif place == staging:
                label.stage = number
            elif len(columns[place]) > 1:
                label.words.append(str(number))
        if is_team:
            label.run = "_".join(filter(None, [label.run, label.seat_name if label.seat is not None else ""]))
            label.words += [label.role] if label.seat is None and label.role not in ("", "agent") else []
            label.role, label.seat = "", None


def _counts_up(numbers: set[int]) -> bool:
    return min(numbers) <= 1 and max(numbers) == min(numbers) + len(numbers) - 1 <= MOST_SEAT_NUMBER


def _by_run(files: Sequence[_File]) -> Iterator[tuple[tuple[str, str], list[_File]]]:
    """Files go by the words that name a model. Where two would take one place, more of their names count."""
    namings: list[Callable[[_File], str]] = [
        lambda file: "_".join(file.label.own_words),
        lambda file: "_".join(file.label.words) + file.path.suffix,
        lambda file: "_".join([*file.label.words, file.label.mark or "other"]) + file.path.suffix,
        lambda file: file.name,
    ]

    def split(own: Sequence[_File], depth: int) -> Iterator[tuple[tuple[str, str], list[_File]]]:
        for key, group in groupby(lambda file: (namings[depth](file), file.label.run), own).items():
            yield from split(group, depth + 1) if _clash(group) else [(key, group)]

    return split(files, 0)


def _clash(files: Sequence[_File]) -> bool:
    """Whether two are for one seat at one stage. A file that names no seat is for all of them."""
    for team in groupby(lambda file: (_stage(file), _is_best(file)), files).values():
        seats = {file.label.seat_name for file in team}
        places = {(file.label.seat_name, file.label.score) for file in team}
        if len(places) < len(team) or (len(seats) > 1 and "" in seats):
            return True
    return False


def _stage(file: _File) -> int | None:
    return None if file.label.mark == "final" else file.label.stage


def _is_best(file: _File) -> bool:
    return file.label.mark == "best"


def _together(folder: Path, team: Sequence[_File]) -> CheckpointFiles:
    if len(team) == 1 and not team[0].label.seat_name:
        return CheckpointFiles(team[0].path)
    return CheckpointFiles(
        folder if len(team) > 1 else team[0].path, {file.label.seat_name: file.path for file in team}
    )
