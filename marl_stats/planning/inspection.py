"""Say what a checkpoint, a models folder or a store is."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolz import groupby

from marl_stats.checkpoints.discovery import models_under, runs_at
from marl_stats.checkpoints.folders import home_of
from marl_stats.checkpoints.loading import Checkpoint, Undescribed
from marl_stats.checkpoints.model_names import told_apart
from marl_stats.checkpoints.runs import Run, vmas_scenario
from marl_stats.errors import MarlStatsError, silenced, spelling
from marl_stats.naming import joined
from marl_stats.options import warn_of_unused
from marl_stats.planning.ranked_readings import EPISODES as READING_EPISODES
from marl_stats.planning.ranked_readings import fitting_inputs, ranked_readings, some_reading
from marl_stats.planning.request import matches_of
from marl_stats.planning.runs import clues_for
from marl_stats.planning.source import Source
from marl_stats.planning.stages import Loader
from marl_stats.planning.trials import EPISODES, trials_under_all
from marl_stats.planning.worlds.particle_fit import Fit
from marl_stats.planning.worlds.single_agent import environment_of
from marl_stats.progress import progress_bar, tracked
from marl_stats.store.metadata import STAGING_SUFFIX, is_store
from marl_stats.store.opening import dataset_in
from marl_stats.store.snapshot import Snapshot
from marl_stats.store.staleness import warn_of_changed_checkpoints
from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.settings import settings_of
from marl_stats.worlds.particle.versions import read_name, scenario_asked_for


def inspection_of(target: Path, scenario: str | None, policy_args: Mapping[str, Any], progress: bool) -> dict[str, Any]:
    """Describe whatever lies at a path, in plain values."""
    if is_store(target) or target.suffix in (".zarr", STAGING_SUFFIX):
        warn_of_unused({"policy_args": bool(policy_args)}, "a store")
        return _store(target)
    loader = Loader(policy_args, scenario)
    clues = clues_for(loader)
    if target.is_dir() and not clues.contents(target).series and home_of(target, clues) == target:
        is_one_model = any(clues.contents(folder).series for folder in clues.contents(target).folders)
        with suppress(MarlStatsError):
            if is_one_model and len({run.scenario for run in runs_at([target], clues)}) == 1:
                return _models(target, _by_model(runs_at([target], clues)), loader, progress)
        return _models(target, models_under(target, clues), loader, progress)
    runs = runs_at(matches_of(target), clues)
    if len({run.full_name for run in runs}) > 1:
        return _models(target, _by_model(runs), loader, progress)
    return _checkpoint(runs[-1], loader, progress)


def _by_model(runs: Sequence[Run]) -> dict[tuple[str, str], list[Run]]:
    return groupby(lambda run: (run.scenario or "", run.model), told_apart(runs))


def _loaded(run: Run, loader: Loader) -> tuple[Source, Loader, Sequence[str]]:
    """A run, the loader that read it, and the keys of `policy_args` for which that loader has stand-ins."""
    stages = () if run.stage in run.files else (run.incremental_stages[-1],)
    try:
        return loader.sources([run], stages)[0], loader, ()
    except Undescribed as error:
        if not error.keys:
            raise
        loader = replace(loader, policy_args={**loader.policy_args, **some_reading(error.keys)})
        return loader.sources([run], stages)[0], loader, error.keys


def _checkpoint(run: Run, loader: Loader, progress: bool) -> dict[str, Any]:
    source, loader, missing = _loaded(run, loader)
    checkpoint, scenario = source.checkpoint, loader.scenario
    if scenario and vmas_scenario(scenario) == run.scenario:
        scenario = None  # There is no particle scenario to hold it against.
    environment = None
    with suppress(MarlStatsError):
        environment = None if checkpoint.usual_rules else environment_of(source)
    named = scenario_asked_for(scenario) if scenario else read_name(checkpoint.scenario or run.scenario or "")
    kinds = list(SCENARIOS.values())
    if named and named.kind not in kinds:
        kinds.append(named.kind)
    found = [] if checkpoint.usual_rules is None else fitting_inputs(source, loader, kinds)
    if not named and any(not words for words, _ in found):
        # With something appended, most widths fit some scenario.
        as_it_is = {fit.scenario.name for words, fit in found if not words}
        found = [(words, fit) for words, fit in found if fit.scenario.name in as_it_is]
    fitting = list(dict.fromkeys(fit.scenario.name for _, fit in found))
    if scenario and named and named.kind.name not in fitting:
        raise MarlStatsError(
            f"{checkpoint.path} does not fit {scenario}. Its sizes fit: {', '.join(fitting) or 'none'}."
        )
    fits = {fit.scenario.name: fit for words, fit in found if not (words or missing)}
    trials = {
        name: trials_under_all(fit.scenario, fit.seating.policies)
        for name, fit in tracked(fits.items(), "Scenarios", len(fits), shown=progress)
    }
    trials = {name: own for name, own in trials.items() if own}
    tried = [named.kind.name] if named and named.kind.name in fitting else fitting
    to_rank = [(words, fit) for words, fit in found if fit.scenario.name in tried and (words or missing)]
    return {
        "kind": "checkpoint",
        "path": str(checkpoint.path),
        "format": checkpoint.format,
        "sha256": checkpoint.sha256,
        "untrained": checkpoint.is_untrained,
        "recorded_rules": checkpoint.rules,
        "usual_rules": checkpoint.usual_rules,
        "environment": environment,
        "incremental": run.incremental_stages,
        "agents": _agents(checkpoint, [fits[name] for name in tried if name in trials], "head" in missing),
        "scenarios": {
            fit.scenario.name: settings_of(fit.scenario)
            for words, fit in found
            if words or missing or fit.scenario.name in trials
        },
        "trials": [_evidence(name, trials[name]) for name in tried if name in trials],
        "layers": list(dict.fromkeys(actor.shown for actor in checkpoint.actors if actor.shown)),
        "missing": list(missing),
        "readings": ranked_readings(source, loader, missing, to_rank, progress),
        "reading_episodes": READING_EPISODES,
    }


def _agents(checkpoint: Checkpoint, fits: Sequence[Fit], lacks_a_head: bool) -> list[dict[str, Any]]:
    names = [f"agent {label}" if label.isdecimal() else label or "actor" for label in checkpoint.labels]
    if len(fits) == 1 and checkpoint.whole_team and not checkpoint.names:
        names = [agent.name for agent in fits[0].scenario.agents]
    return [
        {
            "name": name,
            "inputs": list(policy.image_shape or [policy.inputs]),
            "outputs": policy.outputs,
            "discrete": None if lacks_a_head else policy.discrete,
        }
        for name, policy in zip(names, checkpoint.policies, strict=False)
    ]


def _evidence(scenario: str, trials: dict) -> dict[str, Any]:
    """A higher score is no evidence: a policy can gain from physics that it was not trained with."""
    sound = [name for name, found in trials.items() if not any(trial.is_worse for trial in found)]
    # Only a team that clearly beats random play somewhere can show that it is mirrored elsewhere.
    telling = any(trial.is_better for name in sound for trial in trials[name])
    ruled_out = {name: "does not take these actions" for name in RULES if name not in trials}
    ruled_out |= {name: "clearly worse than random play" for name in trials if telling and name not in sound}
    return {
        "scenario": scenario,
        "episodes": EPISODES,
        "scores": [{"rules": name} | trial.as_row() for name, found in trials.items() for trial in found],
        "beats_random_play": telling,
        "ruled_out": ruled_out,
        "possible": [name for name in RULES if name not in ruled_out],
    }


def _models(folder: Path, models: dict[tuple[str, str], list[Run]], loader: Loader, progress: bool) -> dict[str, Any]:
    def described(run: Run) -> dict[str, Any]:
        about: dict[str, Any] = {"run": run.name, "incremental": run.incremental_stages}
        try:
            with silenced():
                source, _, missing = _loaded(run, loader)
        except MarlStatsError as error:
            return about | {"format": None, "problem": spelling.get()(str(error))}
        checkpoint = source.checkpoint
        sizes = [[policy.inputs, policy.outputs] for policy in checkpoint.policies]
        discrete = None if "head" in missing else all(policy.discrete for policy in checkpoint.policies)
        problem = "untrained" if checkpoint.is_untrained else None
        if run.stage not in run.files:
            problem = "it has no final checkpoint"
        elif missing and not problem:
            problem = spelling.get()(f"it needs `policy_args` {joined(missing)}, which inspecting it alone tries")
        return about | {"format": checkpoint.format, "sizes": sizes, "discrete": discrete, "problem": problem}

    listing: list[dict[str, Any]] = []
    with progress_bar("Runs", sum(map(len, models.values())), shown=progress) as advance:
        for (scenario, model), runs in models.items():
            listing.append({"scenario": scenario, "model": model, "runs": []})
            for run in runs:
                listing[-1]["runs"].append(described(run))
                advance(1)
    return {"kind": "models", "path": str(folder), "models": listing}


def _store(path: Path) -> dict[str, Any]:
    snapshot = Snapshot.of(path)
    warn_of_changed_checkpoints(path, snapshot.manifest)
    data, manifest = dataset_in(snapshot), snapshot.manifest
    try:
        bytes_on_disk = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    finally:
        snapshot.guard.require_unchanged()
    done = manifest.intervention
    plain = ("scenario", "model", "rules", "rules_reason", "engine", "action_mode", "steps", "seed", "env_args")
    return {
        "kind": "store",
        "path": str(path),
        "marl_stats_format": manifest.format_version,
        **{key: deepcopy(getattr(manifest, key)) for key in plain},
        "intervention": done and done.name,
        "level": done and done.level,
        "start": manifest.start_in_words or None,
        "checkpoints": [deepcopy(source.as_json()) for source in manifest.sources],
        "versions": dict(manifest.versions),
        "agents": data["agent"].values.tolist(),
        "lineups": data["lineup"].values.reshape(-1).tolist(),
        "episodes": data["episode"].size,
        "bytes_on_disk": bytes_on_disk,
        "variables": {str(name): {"dims": list(one.dims), "bytes": one.nbytes} for name, one in data.data_vars.items()},
    }
