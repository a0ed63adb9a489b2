"""Say what a checkpoint, a models folder or a store is."""

from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.discovery import Run, holds_a_run, models_under, runs_at
from marl_stats.errors import MarlStatsError, spelling
from marl_stats.planning.rule_check import EPISODES, trials_under_all
from marl_stats.planning.runs import clues_for, load_sources
from marl_stats.planning.worlds.particle import scenarios_for
from marl_stats.planning.worlds.single_agent import environment_of
from marl_stats.progress import progress_bar, tracked
from marl_stats.store.metadata import STAGING_SUFFIX, is_store
from marl_stats.store.opening import dataset_in
from marl_stats.store.snapshot import Snapshot
from marl_stats.store.staleness import warn_of_changed_checkpoints
from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.versions import read_name, scenario_asked_for


def inspection_of(target: Path, scenario: str | None, progress: bool) -> dict[str, Any]:
    """Describe whatever lies at a path, in plain values."""
    if is_store(target) or target.suffix in (".zarr", STAGING_SUFFIX):
        return _store(target)
    clues = clues_for({})
    if not target.is_dir() or holds_a_run(target, clues):
        return _checkpoint(runs_at(target, clues)[0], scenario, progress)
    with suppress(MarlStatsError):
        runs = runs_at(target, clues)
        if len({run.scenario for run in runs}) == 1:
            return _models(target, {(runs[0].scenario or "", runs[0].model): runs}, progress)
    return _models(target, models_under(target, clues), progress)


def _checkpoint(run: Run, scenario: str | None, progress: bool) -> dict[str, Any]:
    (source,) = load_sources([run], () if run.stage in run.files else (run.incremental_stages[-1],), (), {})
    checkpoint = source.checkpoint
    environment = None
    with suppress(MarlStatsError):
        environment = None if checkpoint.usual_rules else environment_of(source)
    named = scenario_asked_for(scenario) if scenario else read_name(checkpoint.scenario or run.scenario or "")
    kinds = list(SCENARIOS.values())
    if named and named.kind not in kinds:
        kinds.append(named.kind)
    fits = scenarios_for(source, kinds) if checkpoint.usual_rules else {}
    if scenario and named and named.kind.name not in fits:
        raise MarlStatsError(f"{checkpoint.path} does not fit {scenario}. Its sizes fit: {', '.join(fits) or 'none'}.")
    trials = {
        name: trials_under_all(*fit) for name, fit in tracked(fits.items(), "Scenarios", len(fits), shown=progress)
    }
    trials = {name: found for name, found in trials.items() if found}
    tried = [named.kind.name] if named and named.kind.name in trials else list(trials)
    names = checkpoint.names or [f"agent {seat}" for seat in range(len(checkpoint.policies))]
    if len(tried) == 1 and not checkpoint.names:
        names = [agent.name for agent in fits[tried[0]][0].agents]
    return {
        "kind": "checkpoint",
        "path": str(checkpoint.path),
        "format": checkpoint.format,
        "sha256": checkpoint.sha256,
        "untrained": checkpoint.untrained,
        "recorded_rules": checkpoint.rules,
        "usual_rules": checkpoint.usual_rules,
        "environment": environment,
        "incremental": run.incremental_stages,
        "agents": [
            {
                "name": name,
                "inputs": list(policy.image_shape or [policy.inputs]),
                "outputs": policy.outputs,
                "discrete": policy.discrete,
            }
            for name, policy in zip(names, checkpoint.policies, strict=False)
        ],
        "scenarios": {name: vars(fits[name][0]) for name in trials},
        "trials": [_evidence(name, trials[name]) for name in tried],
    }


def _evidence(scenario: str, trials: dict) -> dict[str, Any]:
    """A higher score is no evidence: a policy can gain from physics that it was not trained with."""
    sound = [name for name, found in trials.items() if not any(trial.is_worse for trial in found)]
    # Only a team that clearly beats random play somewhere can show that it is mirrored elsewhere.
    telling = any(trial.low > 0 for name in sound for trial in trials[name])
    ruled_out = {name: "does not take these actions" for name in RULES if name not in trials}
    ruled_out |= {name: "clearly worse than random play" for name in trials if telling and name not in sound}
    return {
        "scenario": scenario,
        "episodes": EPISODES,
        "scores": [{"rules": name} | vars(trial) for name, found in trials.items() for trial in found],
        "beats_random_play": telling,
        "ruled_out": ruled_out,
        "possible": [name for name in RULES if name not in ruled_out],
    }


def _models(folder: Path, models: dict[tuple[str, str], list[Run]], progress: bool) -> dict[str, Any]:
    def described(run: Run) -> dict[str, Any]:
        about: dict[str, Any] = {"run": run.name, "incremental": run.incremental_stages}
        try:
            checkpoint = load_sources([run], (), (), {})[0].checkpoint
        except MarlStatsError as error:
            return about | {"format": None, "problem": spelling.get()(str(error))}
        sizes = [[policy.inputs, policy.outputs] for policy in checkpoint.policies]
        discrete = all(policy.discrete for policy in checkpoint.policies)
        problem = "untrained" if checkpoint.untrained else None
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
    plain = ("scenario", "model", "rules", "rules_reason", "engine", "action_mode", "steps", "seed", "env_args")
    return {
        "kind": "store",
        "path": str(path),
        "marl_stats_format": manifest.format_version,
        **{key: deepcopy(getattr(manifest, key)) for key in plain},
        "checkpoints": [deepcopy(source.as_json()) for source in manifest.sources],
        "versions": dict(manifest.versions),
        "agents": data["agent"].values.tolist(),
        "lineups": data["lineup"].values.reshape(-1).tolist(),
        "episodes": data["episode"].size,
        "bytes_on_disk": bytes_on_disk,
        "variables": {str(name): {"dims": list(one.dims), "bytes": one.nbytes} for name, one in data.data_vars.items()},
    }
