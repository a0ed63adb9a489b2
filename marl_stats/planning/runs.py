"""Choose the runs that a request means, and load them."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from toolz import groupby, unique

from marl_stats.checkpoints.discovery import find_model, models_under, require_runs, runs_at
from marl_stats.checkpoints.folders import Clues
from marl_stats.checkpoints.loading import formats_for
from marl_stats.checkpoints.model_names import scenario_of, told_apart
from marl_stats.checkpoints.peeking import holds_team
from marl_stats.checkpoints.runs import EXAMPLES, ONLY_RUN, Run, vmas_scenario
from marl_stats.errors import MarlStatsError, note, silenced
from marl_stats.naming import PACKAGED, RANDOM, as_known, listed
from marl_stats.planning.request import DEFAULT_MODELS, Request, matches_of
from marl_stats.planning.source import Source
from marl_stats.planning.stages import Loader
from marl_stats.worlds.external.gymnasium import id_in
from marl_stats.worlds.particle.versions import read_name, scenario_asked_for, scenario_in

DEFAULT_EXAMPLE = ("simple_speaker_listener", "maddpg")


def clues_for(loader: Loader) -> Clues:
    """What to search folders with."""

    def is_for_particles(file: Path) -> bool:
        return loader.is_for_particles(next(filter(None, map(scenario_in, reversed(file.absolute().parts[-5:]))), None))

    formats = formats_for(loader.policy_args)
    peek = partial(holds_team, formats=formats, is_for_particles=is_for_particles)
    return Clues(formats, peek, scenario_in, _same_scenario)


def host_runs(request: Request) -> list[Run]:
    """The runs that the request is about, which take every seat that is not given away."""
    return _candidate_runs(request) if _needs_hosts(request) else []


def _needs_hosts(request: Request) -> bool:
    """A world whose every seat is given away can be played without checkpoints."""
    asked = request.models or request.checkpoints or request.model or request.runs or request.incremental
    if asked or not request.seats or not (request.scenario or request.env):
        return True
    if DEFAULT_MODELS.exists():
        with suppress(MarlStatsError):
            there = {scenario for scenario, _ in models_under(DEFAULT_MODELS, clues_for(Loader.of(request)))}
            if not request.scenario or any(_same_scenario(name, request.scenario) for name in there):
                return True
    if request.env:
        return False
    agents = scenario_asked_for(request.scenario or "").kind().agents
    known = [name for agent in agents for name in (agent.name, agent.side)]
    given = {as_known(name, known) for name in request.seats}
    return not all(agent.name in given or agent.side in given for agent in agents)


def load_guests(path: str, present: Sequence[Source], loader: Loader) -> list[Source | None]:
    """The checkpoints at a seat's path; None plays at random. One that is already present stays the same source."""
    if path == RANDOM:
        return [None]
    others = [one.run for one in present]
    found = _as_already_named(told_apart(runs_at(matches_of(Path(path)), clues_for(loader))), others)
    by_model = groupby(lambda run: run.model, found).values()
    guests = [guest for own in by_model for guest in _with_distinct_model(own, others)]
    runs = _with_distinct_names([*others, *guests])[len(others) :]
    known = {one.run.files[one.stage].identity: one for one in present}
    return [known.get(guest.run.files[guest.stage].identity, guest) for guest in loader.sources(runs)]


def _as_already_named(guests: Sequence[Run], others: Sequence[Run]) -> list[Run]:
    """A run or a model that is already present keeps its name, however a guest's path is spelt."""
    distinct = unique(others, key=lambda run: run.full_name)
    owners = {files.identity: replace(run, stage=stage) for run in distinct for stage, files in run.files.items()}
    models = {other.model_folder: other.model for other in others if other.model_folder != PACKAGED}
    named = []
    for guest in guests:
        played = guest.files[guest.stage].identity if guest.stage in guest.files else None
        if played is None or played not in owners:
            named.append(replace(guest, model=models.get(guest.model_folder, guest.model)))
        elif guest.stage in owners[played].files and owners[played].files[guest.stage].identity == played:
            # One file can be two stages, where the final checkpoint is a link to the last incremental one.
            named.append(replace(owners[played], stage=guest.stage))
        else:
            named.append(owners[played])
    return named


def _candidate_runs(request: Request) -> list[Run]:
    """The runs that may play, whether in a team of their own or as partners."""
    runs = _given_runs(request) if request.checkpoints else _model_runs(request)
    require_runs(runs, [*request.runs, *request.excluded_runs])
    runs = [run for run in runs if run.name not in request.excluded_runs]
    if not runs:
        raise MarlStatsError("`exclude_run` leaves no run to play. Exclude fewer.")
    return runs if request.mixed or not request.runs else [run for run in runs if run.name in request.runs]


def _model_runs(request: Request) -> list[Run]:
    if request.models or DEFAULT_MODELS.exists():
        folder, scenario, usual = request.models or DEFAULT_MODELS, request.scenario, None
    else:
        note(f"There is no ./{DEFAULT_MODELS} folder, so the packaged examples are used. Give your own with `models`.")
        folder, scenario, usual = EXAMPLES, request.scenario or DEFAULT_EXAMPLE[0], DEFAULT_EXAMPLE[1]
    if scenario and ":" in scenario and not request.env:
        scenario = scenario_asked_for(scenario).kind.name
    clues = clues_for(Loader.of(request))
    found = [run for model in request.model or [usual] for run in find_model(folder, scenario, model, clues)]
    # A trainer can have run one seed twice.
    return _with_distinct_names(list(unique(found, key=lambda run: (run.model, run.name, run.identity))))


def _same_scenario(first: str, second: str) -> bool:
    """Whether two names can mean one scenario. A name without a version fits every version."""
    names = read_name(first), read_name(second)
    if names == (None, None):
        return vmas_scenario(first) == vmas_scenario(second)
    if names[0] is None or names[1] is None or names[0].kind is not names[1].kind:
        return first == second
    return names[0].version == names[1].version or None in (names[0].version, names[1].version)


def _given_runs(request: Request) -> list[Run]:
    clues = clues_for(Loader.of(request))
    chosen = _model_in_the_folder(request, clues)
    found = chosen or runs_at(request.checkpoints, clues, is_one_model=bool(request.model))
    runs = list(unique(found, key=lambda run: (run.model, run.name, run.stage, run.identity)))
    if chosen or not request.model:
        # Runs of different scenarios never share a store, unless the user says that they are of one.
        named = told_apart(runs, is_one_scenario=bool(request.scenario or request.env))
        apart = groupby(lambda run: None if request.scenario or request.env else scenario_of(run), named)
        return [run for own in apart.values() for run in _with_distinct_names(own)]
    model = request.model[0]
    return _with_distinct_names([run if run.model == model else _renamed(run, model) for run in runs])


def _model_in_the_folder(request: Request, clues: Clues) -> list[Run]:
    """Where one path holds several models and `model` names one of them, it chooses that one and renames nothing."""
    if not request.model or len(request.checkpoints) > 1:
        return []
    wanted = f"{request.model[0]}/".lower()

    def search() -> tuple[list[Run], list[Run]]:
        """That model's runs and the others. It goes by its own name, or by the one that tells it from a namesake."""
        found, chosen, others = runs_at(request.checkpoints, clues), list[Run](), list[Run]()
        for run, apart in zip(found, told_apart(found, bool(request.scenario or request.env)), strict=True):
            is_named = any(f"{one.model}/".lower().startswith(wanted) for one in (run, apart))
            (chosen if is_named else others).append(apart)
        return chosen, others

    with silenced():
        chosen, others = search()
    if not (chosen and others):
        return []
    names = listed(dict.fromkeys(run.model for run in others), most=10)
    note(f"Passed over the other models in {request.checkpoints[0]}: {names}.")
    # Now that it counts, the search says what it passes over.
    return search()[0]


def _renamed(run: Run, model: str) -> Run:
    """Where the run's folder gave the model's name, it now gives the run's."""
    is_nameless = not run.is_laid_out and run.name == ONLY_RUN
    return replace(run, name=run.model if is_nameless else run.name, model=model, model_folder="")


def _with_distinct_model(guests: Sequence[Run], others: Sequence[Run]) -> list[Run]:
    """A model from another folder is another model, and is numbered where its name is taken: maddpg#2."""
    first = guests[0]
    identities = {guest.identity for guest in guests}

    def is_free(name: str) -> bool:
        holders = [other for other in others if other.model == name]
        return not holders or any(
            other.model_folder == first.model_folder or other.identity in identities for other in holders
        )

    if is_free(first.model):
        return list(guests)
    name = next(filter(is_free, (f"{first.model}#{number}" for number in itertools.count(2))))
    note(f"The model in {first.home} is called {name}, since {first.model} is taken.")
    return [replace(guest, model=name) if guest.model == first.model else guest for guest in guests]


def _with_distinct_names(runs: Sequence[Run]) -> list[Run]:
    """Different runs that share a model's name and their own are numbered in order: run1, run1#2."""
    homes: dict[tuple[str, str], list[frozenset[Path]]] = {}
    renamed = []
    for run in runs:
        namesakes, files = homes.setdefault((run.model, run.name), []), run.identity
        if files not in namesakes:
            namesakes.append(files)
        place = namesakes.index(files)
        renamed.append(replace(run, name=f"{run.name}#{place + 1}") if place else run)
        if place:
            file = (run.files.get(run.stage) or next(iter(run.files.values()))).path
            note(f"{file} is called {renamed[-1].name}, since {run.name} is taken.")
    return renamed


def refuse_unknown_scenario(request: Request) -> None:
    """A misspelt name is refused before any checkpoint is loaded. The runs may know one that is not built in."""
    if not request.scenario or request.env or id_in(request.scenario):
        return
    try:
        scenario_asked_for(request.scenario)
    except MarlStatsError:
        with suppress(MarlStatsError), silenced():
            if any(run.scenario == vmas_scenario(request.scenario) for run in host_runs(request)):
                return
        raise


def refuse_expanded_pattern(request: Request) -> None:
    """A shell turns an unquoted `runs/*` into several words, and the later ones are read as scenario and model."""
    for role, name in (("scenario", request.scenario), *(("model", model) for model in request.model)):
        if request.checkpoints and name and Path(name) not in request.checkpoints and _is_a_path(name):
            raise MarlStatsError(
                f"`checkpoint` takes one path, so {name} was read as the {role}. "
                "Repeat `checkpoint` for each, or put a pattern in quotes."
            )


def _is_a_path(name: str) -> bool:
    """A folder that is named after a scenario does not count."""
    if read_name(name) or id_in(name) == name:
        return False
    path = Path(name)
    return path.is_file() or (path.is_dir() and (len(path.parts) > 1 or clues_for(Loader()).contents(path).is_laid_out))
