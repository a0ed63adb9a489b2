"""Seat the Python objects that a user gives: callables, and the policies that `load` returned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from marl_stats.checkpoints.loading import Checkpoint
from marl_stats.checkpoints.runs import Run
from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import joined
from marl_stats.planning.loaded import LoadedPolicy, forgetful_calls
from marl_stats.planning.request import Request
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.policies.functions import FunctionPolicy
from marl_stats.policies.player import Player
from marl_stats.policies.policy import Policy
from marl_stats.store.manifest import CALLABLE
from marl_stats.worlds.interface import Seat


def in_world_of_loaded(request: Request) -> Request:
    """Where no checkpoint is named, the policies that `load` returned bring their world along."""
    players = [one.function for one in request.seats.values() if isinstance(one, Player)]
    loaded = next((one for one in players if isinstance(one, LoadedPolicy) and one.scenario), None)
    if loaded is None or request.checkpoints or request.models or request.env:
        return request
    if not (request.rules or loaded.rules):
        raise MarlStatsError(f"Nothing says which rule set {loaded.source.full_label} was trained under. Give `rules`.")
    return replace(
        request,
        scenario=request.scenario or loaded.scenario,
        rules=request.rules or loaded.rules,
        env_args=request.env_args or loaded.env_args,
    )


def seated_player(
    player: Player, seats: Sequence[int], choice: WorldChoice, usual: Mapping[int, Policy]
) -> tuple[Source, dict[int, Policy]]:
    """A player as a source, with its policy in each of these seats. `usual` has the checkpoints' policies."""
    if isinstance(player.function, LoadedPolicy):
        return _as_loaded(player, player.function, seats, choice)
    policies = {seat: _called(player, choice.world.seats[seat], usual.get(seat)) for seat in seats}
    function, digest = player.function, policies[seats[0]].digest
    model = player.model or getattr(function, "__name__", type(function).__name__).strip("<>")
    own = tuple(policies.values())
    checkpoint = Checkpoint(
        (), "mpe2", path=Path(f"<{model}>"), format=CALLABLE, policies=own, sha256=digest, weights_digest=digest
    )
    return Source(Run(player.run, model, "", {}), None, checkpoint), dict(policies)


def _called(player: Player, seat: Seat, usual: Policy | None) -> FunctionPolicy:
    discrete = usual.discrete if usual else seat.action_space.discrete
    choices = usual.outputs if usual and usual.discrete else seat.action_space.choices
    parts = seat.action_space.parts if seat.action_space.one_of_each else ()
    with forgetful_calls() as forgetful:
        policy = FunctionPolicy(player, seat.observation_shape, choices, discrete, seat.name, parts)
    if forgetful:
        warn(
            f"The callable for {seat.name} calls a policy with a memory, which then starts afresh at every step. "
            "To keep its memory, give the policy itself to `seats`."
        )
    return policy


def _as_loaded(
    player: Player, loaded: LoadedPolicy, seats: Sequence[int], choice: WorldChoice
) -> tuple[Source, dict[int, Policy]]:
    source, taken = loaded.source, [choice.world.seats[seat] for seat in seats]
    if misfits := [seat for seat in taken if seat.inputs != loaded.inputs]:
        raise MarlStatsError(
            f"{misfits[0].name} observes {misfits[0].inputs} numbers, but {loaded!r} takes {loaded.inputs}. "
            "Check `seats`."
        )
    if loaded.rules and loaded.rules != choice.rules:
        warn(f"{source.full_label} was loaded for the {loaded.rules} rules, and plays under {choice.rules}.")
    if player.model:
        source = replace(source, run=replace(source.run, model=player.model, name=player.run, model_folder=""))
    if (names := [seat.name for seat in taken]) != [loaded.seat]:
        # In another seat than its own, it is no evidence of how its model plays.
        run = replace(source.run, model=f"{source.run.model} ({loaded.seat} as {joined(names)})")
        source = replace(source, run=run, checkpoint=source.checkpoint.revised(f"{loaded.seat} as {joined(names)}"))
    return source, dict.fromkeys(seats, loaded.policy)
