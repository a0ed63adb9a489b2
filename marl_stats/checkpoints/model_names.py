"""Name a run and its model from the folders around it, so that different models never share a name."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from toolz import groupby

from marl_stats.checkpoints.folders import Clues
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.runs import ONLY_RUN, Run, folder_identity
from marl_stats.errors import note, warn
from marl_stats.naming import listed, plain_scenario, run_name


def run_in(home: Path, name: str, clues: Clues, is_laid_out: bool = True) -> Run:
    """A run that is called after its file or folder, of the model that the folder above is called after."""
    above = home.parent.parts
    scenario = next(filter(None, map(clues.scenario_in, [name, *reversed(above[-3:])])), None)
    models = [part for part in reversed(above[1:]) if clues.scenario_in(part) != part]
    if not is_laid_out:
        models = [part for part in models if read_label(part).own_words] or models
    return Run(
        ONLY_RUN if name == scenario else run_name(name),
        next(iter(models), "model"),
        folder_identity(home.parent),
        {},
        scenario=scenario,
        is_laid_out=is_laid_out,
    )


def by_its_words(run: Run, under: str = "") -> Run:
    """The run, of the model that the words in its own name stand for: ddpg_seed3 is seed3 of ddpg."""
    label = read_label(run.name)
    if not label.own_words:
        return run
    # A folder above that names an algorithm is a part of the model's name.
    under = under or (run.model if read_label(run.model).method else "")
    is_numbered = bool(label.run or label.bare)
    words = "_".join(filter(None, [*label.own_words, label.role])) if is_numbered else run.name
    number = "_".join(filter(None, [label.run, *map(str, label.bare)]))
    return replace(
        run,
        name=run_name(number) if is_numbered else ONLY_RUN,
        model=f"{under}/{words}" if under else words,
        model_folder=str(Path(run.model_folder, words)),
    )


def scenario_of(run: Run) -> str:
    """Without its version, which one trainer writes and another leaves out. Empty where nothing names it."""
    return plain_scenario(run.scenario or "")


def by_their_settings(runs: Sequence[Run]) -> list[Run]:
    """Runs of one algorithm with different settings are of different models: mappo/lr=0.01 and mappo/lr=0.001."""
    names = {}
    for (_, model), own in groupby(lambda run: (scenario_of(run), run.model), runs).items():
        kinds = {run.model_folder: run.settings for run in own if run.settings}
        if telling := _telling_keys(kinds.values()):
            for folder, settings in kinds.items():
                words = "+".join(f"{short}={settings.get(key)}" for key, short in telling.items())
                names[model, folder] = f"{model}/{words}"
    return [replace(run, model=names.get((run.model, run.model_folder), run.model)) for run in runs]


def _telling_keys(kinds: Collection[Mapping[str, str]]) -> dict[str, str]:
    """Enough keys to tell these apart, each with its last part for a name, unless another key ends alike.

    >>> _telling_keys([{"a.lr": "1", "a.size": "8", "b.size": "8"}, {"a.lr": "2"}, {"a.lr": "1", "a.size": "9"}])
    {'a.lr': 'lr', 'a.size': 'a.size'}
    """
    endings = {key: key.rpartition(".")[2] for settings in kinds for key in settings}
    uses = Counter(endings.values())
    telling: dict[str, str] = {}
    for key, ending in endings.items():
        if _count_by([*telling, key], kinds) > _count_by([*telling], kinds):
            telling[key] = ending if uses[ending] == 1 else key
    return telling


def _count_by(keys: Sequence[str], kinds: Iterable[Mapping[str, str]]) -> int:
    return len({tuple(map(settings.get, keys)) for settings in kinds})


def models_apart(runs: Sequence[Run]) -> list[Run]:
    """Split a folder's runs where their settings or their names show different models."""
    runs = by_their_settings(runs)
    renamings: dict[tuple[str, str], Callable[[Run], Run]] = {}
    unconfigured = [run for run in runs if not run.settings]
    for key, own in groupby(lambda run: (run.model, run.model_folder), unconfigured).items():
        names = listed((run.name for run in own), most=4)
        if _have_other_words(own):
            renamings[key] = by_its_words
        elif _have_other_numbers(own) and not any(run.is_laid_out for run in own):
            renamings[key] = _by_its_numbers
        elif _have_other_numbers(own) or _name_variants(own):
            warn(
                f"{names} are pooled as runs of {own[0].model}, though their names may be those of different models. "
                "If they are, collect each model's folders with `checkpoint`, under its own name with `model`."
            )
        if key in renamings:
            note(
                f"{names} are named as different models, so they are kept apart. "
                "To pool them, give their paths with `checkpoint` and one name with `model`."
            )
    return [rename(run) if (rename := renamings.get((run.model, run.model_folder))) else run for run in runs]


def _have_other_words(runs: Sequence[Run]) -> bool:
    labels = [read_label(run.name) for run in runs]
    differ = len({label.own_words for label in labels}) > 1
    is_numbered_twice = all(label.run for label in labels) and len({label.run for label in labels}) < len(labels)
    return len({label.method for label in labels}) > 1 or (differ and is_numbered_twice)


def _name_variants(runs: Sequence[Run]) -> bool:
    """Whether each names an algorithm with other words, as maddpg and maddpg_approx do."""
    labels = [read_label(run.name) for run in runs]
    return all(one.method and not one.bare for one in labels) and len({one.own_words for one in labels}) > 1


def _have_other_numbers(runs: Sequence[Run]) -> bool:
    """Whether the same seeds come again with another number, as in comm_0_seed1 and comm_5_seed1."""
    labels = [read_label(run.name) for run in runs]
    if not all(label.run and label.bare for label in labels) or len({label.run for label in labels}) == len(labels):
        return False
    by_numbers = groupby(lambda label: tuple(label.bare), labels).values()
    return len(by_numbers) > 1 and any(len({label.run for label in own}) > 1 for own in by_numbers)


def _by_its_numbers(run: Run) -> Run:
    label = read_label(run.name)
    numbers = "_".join(map(str, label.bare))
    return replace(run, name=label.run, model=f"{run.model}_{numbers}", model_folder=f"{run.model_folder}_{numbers}")


def told_apart(runs: Sequence[Run], is_one_scenario: bool = False) -> list[Run]:
    """Models of one name in different folders get the folders' names before theirs, where they may meet."""
    # A run whose scenario nothing names may join any other.
    anywhere = {run.model for run in runs if is_one_scenario or not run.scenario}

    def namesakes(run: Run) -> tuple[str, str]:
        return "" if run.model in anywhere else scenario_of(run), run.model

    names = {}
    for (scenario, model), own in groupby(namesakes, runs).items():
        homes = {run.model_folder: run.home.parts for run in own}
        shared = set.intersection(*map(set, homes.values()))
        telling = [tuple(part for part in parts if part not in shared) for parts in homes.values()]
        # The shortest names that keep all apart.
        candidates = ([parts[-2:] for parts in telling], telling, [Path(folder).parts[1:] for folder in homes])
        prefixes = next(one for one in candidates if len(set(one)) == len(one))
        for folder, prefix in zip(homes, prefixes, strict=True):
            names[scenario, model, folder] = "/".join([*prefix, model])
    return [replace(run, model=names[(*namesakes(run), run.model_folder)]) for run in runs]
