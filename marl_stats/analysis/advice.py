"""The `collect` command that would give a study the lineups that it lacks."""

import json
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from toolz import groupby

from marl_stats import defaults
from marl_stats.analysis.arenas import Arena, at_their_latest
from marl_stats.analysis.identities import SeatedRun
from marl_stats.analysis.leagues import League, meetings_of
from marl_stats.naming import DEFAULT_FOLDER, PACKAGED, RANDOM, file_name, listed
from marl_stats.stats.series import Series
from marl_stats.store.manifest import CALLABLE, GIVEN_RULES, Manifest, StoredSource, WorldKind
from marl_stats.store.schema import VARIABLES

# A stored description also holds settings of the trainer, which `--policy-arg` does not take.
POLICY_ARGS = ("activation", "head", "append", "pad", "norm", "key", "layers", "trained_under")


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
    scenario = arena.cohort.conditions.scenario
    if len(runs) == 1:
        return f"In {scenario}, {runs[0].name} is the only run, and has no other to be ranked against. Collect another."
    if len({one.model for one in placed}) < min(len(models), 2):
        reason = (
            f"In {scenario}, the {'models' if len(models) > 1 else 'runs'} have no opponents in common for the {side} "
            "side, and a score against other opponents does not say who is better."
        )
    else:
        reason = f"Left out, for not having met the opponents of the others: {listed(absent, most=6)}."
    return f"{reason} To settle it, {_how_to_meet(arena, side, runs, league)}"


def _how_to_meet(arena: Arena, side: str, runs: Sequence[SeatedRun], league: League | None) -> str:
    """Runs that were only seen on this side may have no actors for the others, and so get one opponent seated."""
    seats = (seat for lineup in arena.cohort.lineups for seat in zip(lineup.seating, arena.cohort.sides, strict=True))
    opposing = list(dict.fromkeys(one for one, own in seats if own != side))
    if {one.unit for one in runs} <= {one.unit for one in opposing}:
        return how_to_mix(arena)
    trained = _sources(arena, league.opponents if league else opposing)
    guest = next(filter(_is_the_users, trained), None)
    opponent = _near(Path(guest.path)) if guest else RANDOM
    others = [other for other in dict.fromkeys(arena.cohort.sides) if other != side]
    flags = [word for other in others for word in ("--seat", f"{other}={opponent}")]
    return _how_to_collect(arena, runs, flags, guest)


def how_to_mix(arena: Arena, *flags: str) -> str:
    """The end of a sentence, with the command that mixes the arena's models: side against side where it has sides."""
    seated = {one for lineup in arena.cohort.lineups for one in lineup.seating} - arena.baselines
    mixing = ["--mixed", "--mix-by", "side"] if arena.cohort.has_opponents else ["--mixed"]
    return _how_to_collect(arena, filter(arena.is_meant, seated), [*mixing, *flags])


def how_to_play_every_pairing(arena: Arena, runs: int) -> str:
    """The new store lies beside that of the sample, which may hold more than the command would play again."""
    lineups = runs ** (2 if arena.cohort.has_opponents else len(arena.cohort.agents))
    out = DEFAULT_FOLDER / file_name(arena.cohort.conditions.scenario) / f"all_{lineups}_lineups.zarr"
    return how_to_mix(arena, "--max-lineups", str(lineups), "--out", str(out))


def _how_to_collect(
    arena: Arena, players: Iterable[SeatedRun], flags: Sequence[str], guest: StoredSource | None = None
) -> str:
    """The end of a sentence, with a command that plays these runs under the arena's conditions."""
    sources = _sources(arena, players)
    manifest = max(arena.manifests, key=lambda one: (one.rules_reason == GIVEN_RULES, one.sizes["episode"]))
    stage = [] if "--incremental" in flags else _last_stage(sources)
    words = [*_runs(sources, manifest), *flags, *stage, *_conditions(manifest, arena), *_recorded(arena.manifests)]
    # A --policy-arg is about every network, so one model's words must not reach the others.
    readings = [_policy_args(source) for source in [*sources, guest] if source] or [set()]
    shared = set.intersection(*readings)
    words += [word for key, value in sorted(shared) for word in ("--policy-arg", f"{key}={value}")]
    command = shlex.join(["marl-stats", "collect", *words])
    if all(reading == shared for reading in readings):
        return f"run: {command}"
    return f"put any --policy-arg that only some runs need in a marl-stats-policy.toml beside them, and run: {command}"


def _policy_args(source: StoredSource) -> set[tuple[str, str]]:
    return {(key, value) for key, value in (source.description or {}).items() if key in POLICY_ARGS}


def _sources(arena: Arena, players: Iterable[SeatedRun]) -> list[StoredSource]:
    """Those that a command can load again."""
    weights = {player.weights for player in players}
    stored = (source for manifest in arena.manifests for source in manifest.sources)
    return list({one.weights: one for one in stored if one.weights in weights and one.format != CALLABLE}.values())


def _recorded(manifests: Sequence[Manifest]) -> list[str]:
    """A study that left the bulky observations out goes on recording only what it has."""
    names = dict.fromkeys(name for manifest in manifests for name in manifest.variables)
    by_step = [name for name in names if name != "valid" and (name not in VARIABLES or "step" in VARIABLES[name].dims)]
    return ["--record", ",".join(by_step)] if by_step and "observation" not in by_step else []


def _last_stage(sources: Sequence[StoredSource]) -> list[str]:
    """Nothing where final checkpoints were played."""
    stages = [source.checkpoint for source in sources]
    return ["--incremental", max(stages, key=int)] if stages and all(map(str.isdecimal, stages)) else []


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
    for pin in manifest.start_in_words.split():
        yield from ("--start", pin)
    if done := manifest.intervention:
        yield from ("--intervene", f"{done.name}={done.level}")
    if manifest.steps != defaults.PARTICLE_STEPS or manifest.kind is not WorldKind.PARTICLE:
        yield from ("--steps", str(manifest.steps))
    if manifest.action_mode not in ("greedy", "continuous"):
        yield from ("--actions", manifest.action_mode)
    if manifest.sizes["episode"] != defaults.EPISODES:
        yield from ("--episodes", str(manifest.sizes["episode"]))
    if manifest.seed != defaults.SEED:
        yield from ("--seed", str(manifest.seed))
