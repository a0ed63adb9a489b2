"""Everything that `collect` will do, settled before anything is written."""

import json
import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from rich.filesize import decimal

from marl_stats import defaults
from marl_stats.checkpoints.similarity import largest_matrices
from marl_stats.errors import MarlStatsError
from marl_stats.planning.lineups import Lineup, SourceOrRandom, mixes_by_side
from marl_stats.planning.request import Request
from marl_stats.planning.roster import Roster, make_roster
from marl_stats.planning.runs import Source, warn_of_doubtful_runs
from marl_stats.planning.variables import dense_variables, recorded_variables
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.rollout.listening import listening_variables
from marl_stats.rollout.play import Game
from marl_stats.rollout.policy_logs import logged_variables
from marl_stats.store.blueprint import BLOCK_EPISODES, Blueprint, block_shape
from marl_stats.store.schema import (
    EXTERNAL,
    FINAL,
    FORMAT_VERSION,
    RANDOM,
    VERSION_ATTRIBUTE,
    Layout,
)
from marl_stats.store.weight_samples import sample_of

# Copies of an external environment in one block: enough to batch the policies, and few enough to share out.
_SHORT_COPIES, _LONG_COPIES, _SHORT_STEPS = 64, 8, 200
_ENVIRONMENTS = ("mpe2", "pettingzoo", "gymnasium", "ale-py", "mujoco", "vizdoom")
_LIBRARIES = ("marl-stats", "torch", "numpy", "zarr", "xarray", "dask")


@dataclass(frozen=True)
class Plan:
    request: Request
    roster: Roster
    model: str
    game: Game
    blueprint: Blueprint

    @property
    def world_choice(self) -> WorldChoice:
        return self.roster.choice

    @property
    def lineups(self) -> Sequence[Lineup]:
        return self.roster.lineups


def make_plan(request: Request) -> Plan:
    roster = make_roster(request)
    choice, lineups, lineup_policies = roster.choice, roster.lineups, roster.lineup_policies
    world, seats = choice.world, choice.world.seats
    playing = list(dict.fromkeys(source for lineup in lineups for source in lineup.sources if source))
    similar = warn_of_doubtful_runs(playing)
    steps = request.steps or choice.usual_steps
    usual_modes = {source.checkpoint.team.usual_actions for source in playing}
    mode = request.actions or (usual_modes.pop() if len(usual_modes) == 1 else "greedy")
    labels = [lineup.label for lineup in lineups]
    game = Game(world, labels, lineup_policies, steps, request.seed, mode, request.listening, request.device)

    if request.device != "cpu" and (world.holds_the_gil or request.listening):
        raise MarlStatsError("--device is for the built-in simulator, without --listening. Drop it here.")
    if request.listening and choice.engine == EXTERNAL:
        raise MarlStatsError("The listening tests need a built-in scenario, whose channels we know. Drop --listening.")
    offered = world.layout(steps)
    offered = replace(offered, variables=(*offered.variables, *logged_variables(lineup_policies)))
    if (size := offered.episode_bytes(images=False)) > defaults.MOST_EPISODE_BYTES:
        raise MarlStatsError(
            f"One episode would take {decimal(size)} in memory, and the limit is 1 GiB. Ask for fewer --steps."
        )
    variables = [
        *recorded_variables(offered, request.record),
        *(listening_variables(seats) if request.listening else ()),
    ]
    layout = Layout(
        tuple(variables), {**_lineup_coordinates(lineups), "episode": range(request.episodes), **offered.coordinates}
    )
    # Blocks follow what the world holds in memory, whatever part of it is stored.
    most = BLOCK_EPISODES if not world.holds_the_gil else _SHORT_COPIES if steps <= _SHORT_STEPS else _LONG_COPIES
    shape = block_shape(len(lineups), request.episodes, offered.episode_bytes(images=False), most)
    model = "+".join(dict.fromkeys(source.run.model for source in roster.hosts or playing)) or RANDOM
    has_choice = any(policy.discrete or "action_std" in policy.logs for team in lineup_policies for policy in team)
    identity = {
        "scenario": choice.scenario,
        "model": model,
        "rules": choice.rules,
        "engine": choice.engine,
        "device": request.device.partition(":")[0],
        "environment_fingerprint": choice.fingerprint,
        "env_args": dict(choice.env_args),
        "action_mode": mode if has_choice else "continuous",
        "episodes": request.episodes,
        "steps": steps,
        "seed": request.seed,
        "lineups": labels,
        "checkpoints": [[source.full_label, source.checkpoint.sha256] for source in playing],
        "seats": [[playing.index(source) if source else None for source in lineup.sources] for lineup in lineups],
        "mix_by": "side" if mixes_by_side(request, seats) else "seat",
        "variables": [variable.name for variable in layout.variables],
        "sizes": layout.sizes,
        "block": list(shape),
        "format_version": FORMAT_VERSION,
    }
    plain = frozenset() if world.holds_the_gil else dense_variables(offered)
    attributes = _attributes(identity, choice, playing, similar)
    return Plan(request, roster, model, game, Blueprint(layout, shape, attributes, identity, plain))


def _lineup_coordinates(lineups: Sequence[Lineup]) -> dict[str, np.ndarray]:
    def described(source: SourceOrRandom) -> tuple[str, ...]:
        if source is None:
            return RANDOM, RANDOM, FINAL, RANDOM, RANDOM
        checkpoint = source.checkpoint
        return (
            source.run.name,
            source.run.model,
            source.stage_name,
            checkpoint.sha256,
            checkpoint.weights_digest,
        )

    table = np.array([[described(source) for source in lineup.sources] for lineup in lineups])
    names = ("source_run", "source_model", "source_checkpoint", "source_hash", "source_weights")
    return {
        "lineup": np.array([lineup.label for lineup in lineups]),
        "mixed": np.array([lineup.mixed for lineup in lineups]),
        **{name: table[..., column] for column, name in enumerate(names)},
    }


def _attributes(
    identity: dict[str, Any], choice: WorldChoice, playing: Sequence[Source], similar: list[dict]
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
            "weight_samples": [sample_of(matrix) for matrix in largest_matrices(source.checkpoint.team)],
        }
        for source in playing
    ]
    # Nested values are JSON text, so that a dataset can also be saved as NetCDF.
    return {
        VERSION_ATTRIBUTE: FORMAT_VERSION,
        **{
            key: identity[key]
            for key in ("scenario", "model", "rules", "engine", "action_mode", "steps", "seed", "mix_by")
        },
        "rules_reason": choice.rules_reason,
        "env_args": json.dumps(identity["env_args"]),
        "plan": json.dumps(identity),
        "checkpoints": json.dumps(checkpoints),
        "similar_runs": json.dumps(similar),
        "versions": json.dumps(library_versions(environments=choice.engine != "builtin")),
    }


def library_versions(*, environments: bool = False) -> dict[str, str]:
    """Those that shape a store, and the environments' packages where this process has used them."""
    names = [*_LIBRARIES, *(name for name in _ENVIRONMENTS if environments and name.replace("-", "_") in sys.modules)]
    return {"python": platform.python_version()} | {name: version(name) for name in names}
