"""Everything that `collect` will do, settled before anything is written."""

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.checkpoints.discovery import runs_at
from marl_stats.naming import file_name, user_path
from marl_stats.policies.policy import Policy
from marl_stats.policies.random_play import RandomPolicy
from marl_stats.rollout.lineups import Lineup, Player, mixes_by_side, plan_lineups
from marl_stats.rollout.listening import listening_variables
from marl_stats.rollout.play import Game
from marl_stats.rollout.request import Request
from marl_stats.rollout.setting import Setting, particle_setting
from marl_stats.rollout.sources import Source, candidate_runs, load_sources, warn_of_doubtful_runs
from marl_stats.store.blueprint import Blueprint, block_shape
from marl_stats.store.schema import COORDINATES, FINAL, FORMAT_VERSION, RANDOM, VERSION_ATTRIBUTE, Layout
from marl_stats.worlds.particle.versions import scenario_named

_LIBRARIES = ("marl-stats", "torch", "numpy", "zarr", "xarray", "dask")


@dataclass(frozen=True)
class Plan:
    request: Request
    setting: Setting
    model: str
    lineups: Sequence[Lineup]
    game: Game
    blueprint: Blueprint


def make_plan(request: Request) -> Plan:
    if request.scenario:
        scenario_named(request.scenario)  # A misspelt name is refused before any folder is searched for it.
    hosts = load_sources(candidate_runs(request), request.incremental, request.runs)
    guests = {seat: _guests(path, hosts) for seat, path in request.seats.items()}
    sources = list(dict.fromkeys([*hosts, *(guest for party in guests.values() for guest in party if guest)]))
    setting = particle_setting(request, sources)
    seats = setting.world.seats
    lineups = plan_lineups(request, seats, hosts, guests)
    playing = list(dict.fromkeys(player for lineup in lineups for player in lineup.players if player))
    similar = warn_of_doubtful_runs(playing)

    at_random = [_random_like(hosts[0].checkpoint.team.policies[seat], setting, seat) for seat in range(len(seats))]
    teams = [
        tuple(
            player.checkpoint.team.policies[seat] if player else at_random[seat]
            for seat, player in enumerate(lineup.players)
        )
        for lineup in lineups
    ]
    steps = request.steps or setting.usual_steps
    game = Game(
        setting.world,
        [lineup.label for lineup in lineups],
        teams,
        steps,
        request.seed,
        request.actions,
        request.listening,
    )

    world_layout = setting.world.layout(steps)
    layout = Layout(
        (*world_layout.variables, *(listening_variables(seats) if request.listening else ())),
        {**_lineup_coordinates(lineups), "episode": range(request.episodes), **world_layout.coordinates},
    )
    shape = block_shape(len(lineups), request.episodes, layout.episode_bytes)
    model = "+".join(dict.fromkeys(host.run.model for host in hosts))
    discrete = any(policy.discrete for team in teams for policy in team)
    identity = {
        "scenario": setting.scenario,
        "model": model,
        "rules": setting.rules,
        "env_args": dict(setting.env_args),
        "action_mode": request.actions if discrete else "continuous",
        "episodes": request.episodes,
        "steps": steps,
        "seed": request.seed,
        "lineups": [lineup.label for lineup in lineups],
        "checkpoints": [[source.full_label, source.checkpoint.sha256] for source in playing],
        "seats": [[playing.index(player) if player else None for player in lineup.players] for lineup in lineups],
        "mix_by": "side" if mixes_by_side(request, seats) else "seat",
        "variables": [variable.name for variable in layout.variables],
        "sizes": {dim: len(labels) for dim, labels in layout.coordinates.items() if COORDINATES[dim].dims == (dim,)},
        "block": list(shape),
        "format_version": FORMAT_VERSION,
    }
    attributes = _attributes(identity, setting, playing, similar)
    return Plan(request, setting, model, lineups, game, Blueprint(layout, shape, attributes, identity))


def default_out(plan: Plan) -> Path:
    """outputs/<scenario>/<model>/run3_mixed.zarr, and the like."""
    request = plan.request
    named = dict.fromkeys(player.run.name for lineup in plan.lineups for player in lineup.players if player)
    words = list(request.runs or (named if request.checkpoints and named else ["all"]))
    words += [f"without_{run}" for run in request.excluded_runs]
    if request.mixed:
        words.append("mixed_sides" if request.mix_by == "side" else "mixed")
    stages = dict.fromkeys(player.stage for lineup in plan.lineups for player in lineup.players if player)
    words += (
        ["incremental"] if request.incremental == "all" else [f"ep{stage}" for stage in stages if stage is not None]
    )
    for seat, path in request.seats.items():
        runs = [] if path.lower() == RANDOM else runs_at(user_path(path))
        guest = RANDOM if not runs else runs[0].model if len(runs) > 1 else f"{runs[0].model}-{runs[0].name}"
        words.append(f"{seat}={guest}")
    if request.actions != "greedy":
        words.append(request.actions)
    if request.listening:
        words.append("listening")
    return Path(
        "outputs",
        file_name(plan.setting.scenario),
        file_name(plan.model),
        f"{file_name('_'.join(words))}.zarr",
    )


def _guests(path: str, hosts: Sequence[Source]) -> list[Player]:
    if path.lower() == RANDOM:
        return [None]
    known = {(host.checkpoint.path.resolve()): host for host in hosts}
    loaded = load_sources(runs_at(user_path(path)), ())
    return [known.get(guest.checkpoint.path.resolve(), guest) for guest in loaded]


def _random_like(policy: Policy, setting: Setting, seat: int) -> Policy:
    space = setting.world.action_space(seat, discrete=policy.discrete)
    return RandomPolicy(policy.inputs, space.size, discrete=space.discrete, low=space.low, high=space.high)


def _lineup_coordinates(lineups: Sequence[Lineup]) -> dict[str, np.ndarray]:
    def described(player: Player) -> tuple[str, ...]:
        if player is None:
            return RANDOM, RANDOM, FINAL, RANDOM, RANDOM
        checkpoint = player.checkpoint
        return (
            player.run.name,
            player.run.model,
            player.stage_name,
            checkpoint.sha256,
            checkpoint.weights_digest,
        )

    table = np.array([[described(player) for player in lineup.players] for lineup in lineups])
    names = ("source_run", "source_model", "source_checkpoint", "source_hash", "source_weights")
    return {
        "lineup": np.array([lineup.label for lineup in lineups]),
        "mixed": np.array([lineup.mixed for lineup in lineups]),
        **{name: table[..., column] for column, name in enumerate(names)},
    }


def _attributes(
    identity: dict[str, Any], setting: Setting, playing: Sequence[Source], similar: list[dict]
) -> dict[str, Any]:
    checkpoints = [
        {
            "model": source.run.model,
            "run": source.run.name,
            "checkpoint": source.stage_name,
            "path": str(source.checkpoint.path.absolute()),
            "model_folder": source.run.model_folder,
            "format": source.checkpoint.team.format,
            "sha256": source.checkpoint.sha256,
            "weights": source.checkpoint.weights_digest,
            "untrained": source.checkpoint.team.untrained,
        }
        for source in playing
    ]
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    # Nested values are JSON text, so that a dataset can also be saved as NetCDF.
    return {
        VERSION_ATTRIBUTE: FORMAT_VERSION,
        **{key: identity[key] for key in ("scenario", "model", "rules", "action_mode", "steps", "seed", "mix_by")},
        "rules_reason": setting.rules_reason,
        "env_args": json.dumps(identity["env_args"]),
        "plan": json.dumps(identity),
        "checkpoints": json.dumps(checkpoints),
        "similar_runs": json.dumps(similar),
        "versions": json.dumps(versions),
    }
