"""Choose the runs that a request means, and load them."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolz import unique

from marl_stats.checkpoints.discovery import (
    EXAMPLES,
    PACKAGED,
    Clues,
    Run,
    find_model,
    holds_a_run,
    models_under,
    require_runs,
    runs_at,
)
from marl_stats.checkpoints.loading import Checkpoint, formats_for, load_checkpoint
from marl_stats.checkpoints.similarity import largest_matrices, weight_correlation
from marl_stats.defaults import SUSPICIOUS_CORRELATION
from marl_stats.dependence import warn_of_copies, warn_of_shared_seeds
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import RANDOM, as_known, listed
from marl_stats.planning.request import Request
from marl_stats.store.manifest import SimilarRuns, StoredSource
from marl_stats.store.schema import FINAL
from marl_stats.store.weight_samples import sample_of
from marl_stats.worlds.external.gymnasium import id_in
from marl_stats.worlds.particle.versions import read_name, scenario_asked_for, scenario_in

DEFAULT_MODELS = Path("models")
DEFAULT_EXAMPLE = ("simple_speaker_listener", "maddpg")


@dataclass(frozen=True, eq=False)
class Source:
    """One run at one stage of its training."""

    run: Run
    stage: int | None
    checkpoint: Checkpoint

    @property
    def label(self) -> str:
        return self.run.name if self.stage is None else f"{self.run.name}@{self.stage}"

    @property
    def full_label(self) -> str:
        return f"{self.run.model}/{self.label}"

    def stored(self) -> StoredSource:
        checkpoint = self.checkpoint
        return StoredSource(
            model=self.run.model,
            run=self.run.name,
            checkpoint=FINAL if self.stage is None else str(self.stage),
            path=str(checkpoint.path.absolute()),
            model_folder=self.run.model_folder,
            format=checkpoint.format,
            sha256=checkpoint.sha256,
            weights=checkpoint.weights_digest,
            untrained=checkpoint.untrained,
            weight_samples=[sample_of(matrix) for matrix in largest_matrices(checkpoint)],
            format_fingerprint=checkpoint.fingerprint or None,
            files=checkpoint.file_digests,
        )


def clues_for(policy_args: Mapping[str, Any]) -> Clues:
    """What to search folders with."""
    return Clues(formats_for(policy_args), scenario_in, _same_scenario)


def load_hosts(request: Request) -> list[Source]:
    """The checkpoints of the model that the request is about, which take every seat that is not given away."""
    if not _needs_hosts(request):
        return []
    return load_sources(_candidate_runs(request), request.incremental, request.runs, request.policy_args)


def _needs_hosts(request: Request) -> bool:
    """A world whose every seat is given away can be played without checkpoints."""
    asked = request.models or request.checkpoints or request.model or request.runs or request.incremental
    if asked or not request.seats or not (request.scenario or request.env):
        return True
    if DEFAULT_MODELS.exists():
        with suppress(MarlStatsError):
            there = {scenario for scenario, _ in models_under(DEFAULT_MODELS, clues_for(request.policy_args))}
            if not request.scenario or any(_same_scenario(name, request.scenario) for name in there):
                return True
    if request.env:
        return False
    agents = scenario_asked_for(request.scenario or "").kind().agents
    known = [name for agent in agents for name in (agent.name, agent.side)]
    given = {as_known(name, known) for name in request.seats}
    return not all(agent.name in given or agent.side in given for agent in agents)


def load_guests(path: str, present: Sequence[Source], policy_args: Mapping[str, Any]) -> list[Source | None]:
    """The checkpoints at a seat's path; None plays at random. One that is already present stays the same source."""
    if path == RANDOM:
        return [None]
    known, others = {one.checkpoint.path.resolve(): one for one in present}, [one.run for one in present]
    guests = _with_distinct_model(_as_already_named(runs_at(Path(path), clues_for(policy_args)), others), others)
    runs = _with_distinct_names([*others, *guests])[len(others) :]
    return [known.get(guest.checkpoint.path.resolve(), guest) for guest in load_sources(runs, (), (), policy_args)]


def _as_already_named(guests: Sequence[Run], others: Sequence[Run]) -> list[Run]:
    """A run or a model that is already present keeps its name, however a guest's path is spelt."""
    owners = {file: replace(other, stage=stage) for other in others for stage, file in other.real_files.items()}
    models = {other.model_folder: other.model for other in others if other.model_folder != PACKAGED}
    named = []
    for guest in guests:
        played = guest.real_files.get(guest.stage)
        if played is None or played not in owners:
            named.append(replace(guest, model=models.get(guest.model_folder, guest.model)))
        elif owners[played].real_files.get(guest.stage) == played:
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


def load_sources(
    runs: Sequence[Run], incremental: tuple | str, named: Sequence[str], policy_args: Mapping[str, Any]
) -> list[Source]:
    """Every run at every stage asked for. A run that lacks a stage is passed over, unless it was named."""
    sources, lacking = [], []
    for run in runs:
        stages: Sequence[int | None] = [run.stage]
        if incremental:
            stages = run.incremental_stages if isinstance(incremental, str) else incremental
        absent = [stage for stage in stages if stage not in run.files]
        if absent or not stages:
            lacking.append(_lacks(run, absent))
            if run.name in named:
                raise MarlStatsError(f"{lacking[-1]} Choose a stage that it has with `incremental`.")
        sources += [_loaded(run, stage, policy_args) for stage in stages if stage in run.files]
    if not sources:
        raise MarlStatsError(f"{lacking[0]} Choose a stage that it has with `incremental`.")
    for message in lacking:
        warn(f"{message} It is left out there.")
    return sources


def _loaded(run: Run, stage: int | None, policy_args: Mapping[str, Any]) -> Source:
    checkpoint = load_checkpoint(run.files[stage], policy_args)
    # The same weights under another planner are another model.
    settings = ", ".join(f"{key}={value}" for key, value in checkpoint.settings.items())
    if settings and not run.model.endswith(f" ({settings})"):
        run = replace(run, model=f"{run.model} ({settings})")
    return Source(run, stage, checkpoint)


def warn_of_doubtful_runs(sources: Sequence[Source]) -> list[SimilarRuns]:
    """Warn of untrained and dependent runs. Returns the pairs that are nearly the same, for the store."""
    if untrained := [source.full_label for source in sources if source.checkpoint.untrained]:
        warn(f"Untrained, with an optimiser that never took a step: {listed(untrained)}.")
    similar, copies, alike = [], [], []
    for first, second in itertools.combinations(sources, 2):
        if first.run == second.run or first.stage != second.stage:
            continue
        pair = f"{first.run.model}/{first.run.name}", f"{second.run.model}/{second.run.name}"
        digests = [first.checkpoint.weights_digest, second.checkpoint.weights_digest]
        if digests[0] == digests[1]:
            copies.append(pair)
        elif (correlation := weight_correlation(first.checkpoint, second.checkpoint)) > SUSPICIOUS_CORRELATION:
            alike.append((*pair, correlation))
            similar.append(SimilarRuns(digests, correlation))
    warn_of_copies(copies)
    warn_of_shared_seeds(alike)
    return similar


def _lacks(run: Run, stages: Sequence[int | None]) -> str:
    if not stages:
        return f"{run.name} has no incremental checkpoints."
    files = listed("model.pt" if stage is None else f"incremental/model_ep{stage}.pt" for stage in stages)
    return f"{run.name} has no {files} (its incremental checkpoints: {listed(run.incremental_stages) or 'none'})."


def _model_runs(request: Request) -> list[Run]:
    if request.models or DEFAULT_MODELS.exists():
        folder, scenario, model = request.models or DEFAULT_MODELS, request.scenario, request.model
    else:
        note(f"There is no ./{DEFAULT_MODELS} folder, so the packaged examples are used. Give your own with `models`.")
        folder, scenario, model = EXAMPLES, request.scenario or DEFAULT_EXAMPLE[0], request.model or DEFAULT_EXAMPLE[1]
    if scenario and ":" in scenario and not request.env:
        scenario = scenario_asked_for(scenario).kind.name
    return find_model(folder, scenario, model, clues_for(request.policy_args))


def _same_scenario(first: str, second: str) -> bool:
    """Whether two names can mean one scenario. A name without a version fits every version."""
    names = read_name(first), read_name(second)
    if names[0] is None or names[1] is None or names[0].kind is not names[1].kind:
        return first == second
    return names[0].version == names[1].version or None in (names[0].version, names[1].version)


def _given_runs(request: Request) -> list[Run]:
    found = (run for path in request.checkpoints for run in runs_at(path, clues_for(request.policy_args)))
    runs = list(unique(found, key=lambda run: (run.model, run.name, run.stage, frozenset(run.real_files.items()))))
    if request.model:
        runs = [
            run if run.model == request.model else replace(run, model=request.model, model_folder="") for run in runs
        ]
    return _with_distinct_names(runs)


def _with_distinct_model(guests: Sequence[Run], others: Sequence[Run]) -> list[Run]:
    """A model from another folder is another model, and is numbered where its name is taken: maddpg#2."""
    first = guests[0]
    files = {file for guest in guests for file in guest.real_files.values()}

    def is_free(name: str) -> bool:
        holders = [other for other in others if other.model == name]
        return not holders or any(
            other.model_folder == first.model_folder or files & set(other.real_files.values()) for other in holders
        )

    if is_free(first.model):
        return list(guests)
    name = next(filter(is_free, (f"{first.model}#{number}" for number in itertools.count(2))))
    note(f"The model in {first.model_folder} is called {name}, since {first.model} is taken.")
    return [replace(guest, model=name) if guest.model == first.model else guest for guest in guests]


def _with_distinct_names(runs: Sequence[Run]) -> list[Run]:
    """Different runs that share a model's name and their own are numbered in order: run1, run1#2."""
    homes: dict[tuple[str, str], list[dict]] = {}
    renamed = []
    for run in runs:
        namesakes, files = homes.setdefault((run.model, run.name), []), run.real_files
        if files not in namesakes:
            namesakes.append(files)
        place = namesakes.index(files)
        renamed.append(replace(run, name=f"{run.name}#{place + 1}") if place else run)
        if place:
            file = run.files.get(run.stage) or next(iter(run.files.values()))
            note(f"{file} is called {renamed[-1].name}, since {run.name} is taken.")
    return renamed


def refuse_expanded_pattern(request: Request) -> None:
    """A shell turns an unquoted `runs/*` into several words, and the later ones are read as scenario and model."""
    for role, name in (("scenario", request.scenario), ("model", request.model)):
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
    return path.is_file() or (path.is_dir() and (len(path.parts) > 1 or holds_a_run(path, clues_for({}))))
