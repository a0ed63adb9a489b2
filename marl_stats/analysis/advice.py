"""The `collect` command that would give a study the lineups that it lacks."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolz import groupby

from marl_stats import defaults
from marl_stats.analysis.arenas import Arena, at_their_latest
from marl_stats.analysis.leagues import League, meetings_of
from marl_stats.naming import PACKAGED, listed
from marl_stats.stats.intervals import Series
from marl_stats.store.manifest import CALLABLE, GIVEN_RULES, TRANSLATED_FROM, Manifest, StoredSource, WorldKind


def advice_for_absent(
    arena: Arena, side: str, series: Sequence[Series | None], league: League | None, *, whole_models: bool = False
) -> str | None:
    """Which runs of a side have no place in its league, and the way out.

    With `whole_models`, nothing is said of a study that has only one model.
    """
    meant = (one for one in meetings_of(arena, side, series) if arena.is_meant(one) and one not in arena.baselines)
    runs = arena.in_order(at_their_latest(meant))
    models, placed = {one.model for one in runs}, league.runs if league else []
    absent = [one.name for one in runs if one not in placed]
    if not absent or (whole_models and len(models) < 2):
        return None
    if len({one.model for one in placed}) < min(len(models), 2):
        reason = (
            f"In {arena.cohort.conditions.scenario}, the {'models' if len(models) > 1 else 'runs'} have no opponents "
            "in common, and a score against other opponents does not say who is better."
        )
    else:
        reason = f"Left out, for not having met the opponents of the others: {listed(absent, most=6)}."
    return f"{reason} To settle it, run: {mixing_command(arena)}"


def mixing_command(arena: Arena, *flags: str) -> str:
    """The command that mixes the arena's models, side against side where it has sides, under the same conditions."""
    seated = {one for lineup in arena.cohort.lineups for one in lineup.seating} - arena.baselines
    weights = {one.weights for one in seated if arena.is_meant(one)}
    stored = (source for manifest in arena.manifests for source in manifest.sources)
    sources = list({one.weights: one for one in stored if one.weights in weights and one.format != CALLABLE}.values())
    manifest = max(arena.manifests, key=lambda one: one.rules_reason == GIVEN_RULES)
    mixing = ["--mixed", "--mix-by", "side"] if arena.cohort.has_opponents else ["--mixed"]
    if any(source.checkpoint.isdecimal() for source in sources) and "--incremental" not in flags:
        flags = (*flags, *_last_stage(sources))
    words = [*_runs(sources, manifest), *mixing, *flags, *_conditions(manifest, arena), *_readings(sources)]
    return shlex.join(["marl-stats", "collect", *words])


def _last_stage(sources: Sequence[StoredSource]) -> list[str]:
    """Nothing where final checkpoints were played."""
    stages = [source.checkpoint for source in sources]
    return ["--incremental", max(stages, key=int)] if all(map(str.isdecimal, stages)) else []


def _runs(sources: Sequence[StoredSource], manifest: Manifest) -> list[str]:
    models = groupby(lambda source: (source.model, source.model_folder), sources)
    scenario = ["--scenario", manifest.scenario] if manifest.kind is WorldKind.PARTICLE else []
    named = [word for model, _ in models for word in ("--model", model)]
    folders = [Path(folder) for _, folder in models]
    if all(folder in (PACKAGED, "") for _, folder in models) and not any(_is_the_users(one) for one in sources):
        return [*scenario, *named]
    is_laid_out = [folder.parts[-2:] for folder in folders] == [(manifest.scenario, model) for model, _ in models]
    if is_laid_out and len({folder.parent for folder in folders}) == 1:
        return ["--models", _near(folders[0].parent.parent), "--scenario", manifest.scenario, *named]
    paths: list[str] = []
    for (_, folder), own in models.items():
        paths += [folder] if folder and Path(folder).is_dir() else [source.path for source in own]
    checkpoints = [word for path in dict.fromkeys(paths) for word in ("--checkpoint", _near(Path(path)))]
    return [*checkpoints, *scenario, *(named if len(models) == 1 else [])]


def _is_the_users(source: StoredSource) -> bool:
    return bool(source.path) and source.model_folder != PACKAGED


def _near(path: Path) -> str:
    """A path from the working folder, where it lies in that."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _conditions(manifest: Manifest, arena: Arena) -> Iterator[str]:
    if manifest.kind is WorldKind.FACTORY:
        yield from ("--env", manifest.rules)
        for agent, side in zip(arena.cohort.agents, arena.cohort.sides, strict=True):
            yield from ("--side", f"{agent}={side}")
    elif manifest.rules_reason == GIVEN_RULES:
        yield from ("--rules", manifest.rules)
    for key, value in manifest.env_args.items():
        yield from ("--env-arg", f"{key}={value if isinstance(value, str) else json.dumps(value)}")
    if manifest.steps != defaults.PARTICLE_STEPS or manifest.kind is not WorldKind.PARTICLE:
        yield from ("--steps", str(manifest.steps))
    if manifest.action_mode not in ("greedy", "continuous"):
        yield from ("--actions", manifest.action_mode)
    if manifest.sizes["episode"] != defaults.EPISODES:
        yield from ("--episodes", str(manifest.sizes["episode"]))
    if manifest.seed != defaults.SEED:
        yield from ("--seed", str(manifest.seed))


def _readings(sources: Sequence[StoredSource]) -> Iterator[str]:
    """The user's words for the networks, where all that have some agree."""
    words = groupby(0, {pair for source in sources for pair in (source.description or {}).items()})
    for key, ((_, value), *others) in sorted(words.items()):
        if key != TRANSLATED_FROM and not others:
            yield from ("--policy-arg", f"{key}={value}")
