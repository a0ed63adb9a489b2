"""Find the world and the players of a request, and give each lineup its policies."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.discovery import Run, models_under, runs_at
from marl_stats.checkpoints.loading import Checkpoint
from marl_stats.errors import MarlStatsError
from marl_stats.naming import RANDOM
from marl_stats.planning.lineups import Lineup, SourceOrRandom, guest_seats_of, plan_lineups
from marl_stats.planning.request import Request
from marl_stats.planning.runs import (
    DEFAULT_MODELS,
    Source,
    candidate_runs,
    clues_for,
    load_sources,
    refuse_expanded_pattern,
    same_scenario,
    with_distinct_model,
    with_distinct_names,
)
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.planning.worlds.external import external_choice
from marl_stats.planning.worlds.particle import particle_choice
from marl_stats.planning.worlds.single_agent import is_single_agent, single_agent_choice
from marl_stats.policies.functions import FunctionPolicy
from marl_stats.policies.player import Player
from marl_stats.policies.policy import Policy
from marl_stats.policies.random_play import RandomPolicy
from marl_stats.worlds.external.gymnasium import id_in
from marl_stats.worlds.interface import PolicyShape, Seat
from marl_stats.worlds.particle.real import mpe2_modules
from marl_stats.worlds.particle.versions import read_name, scenario_asked_for


@dataclass(frozen=True)
class Roster:
    """The world of a request, and who plays in it. Hosts are the model's runs, and guests are given seats."""

    choice: WorldChoice
    hosts: Sequence[Source]
    guests: Mapping[str, Sequence[SourceOrRandom]]
    lineups: Sequence[Lineup]
    lineup_policies: Sequence[tuple[Policy, ...]]  # lineup, seat

    @property
    def playing(self) -> list[Source]:
        """The sources that take a seat in some lineup."""
        return list(dict.fromkeys(source for lineup in self.lineups for source in lineup.sources if source))


def make_roster(request: Request) -> Roster:
    """Load the checkpoints, work out their world, and give each lineup its policies."""
    refuse_expanded_pattern(request)
    request = _with_real_scenario(request)
    if request.scenario and not (request.env or id_in(request.scenario)):
        scenario_asked_for(request.scenario)  # A misspelt name is refused before any folder is searched for it.
    hosts = []
    if _needs_hosts(request):
        hosts = load_sources(candidate_runs(request), request.incremental, request.runs, request.policy_args)
    guests, sources = {}, list(hosts)
    for name, path in request.seats.items():
        if isinstance(path, str):
            guests[name] = _loaded(path, sources, request.policy_args)
            sources = list(dict.fromkeys([*sources, *filter(None, guests[name])]))
    if request.policy_args and not sources:
        raise MarlStatsError("`policy_args` is for checkpoints, and none plays here. Drop it.")
    if is_single_agent(request, sources):
        choice = single_agent_choice(request, sources)
    elif request.frame_skip not in (None, 1):
        raise MarlStatsError("`frame_skip` is for an environment with a Gymnasium id. Drop it here.")
    else:
        choice = (external_choice if request.env else particle_choice)(request, sources)
    seats = choice.world.seats
    policies = {source: dict(enumerate(own)) for source, own in choice.policies.items()}
    usual = policies[sources[0]] if sources else {}

    places = guest_seats_of(seats, request.seats)
    for name, player in request.seats.items():
        if isinstance(player, Player):
            own = {seat: _called(player, seats[seat], usual.get(seat)) for seat in places if places[seat] == name}
            source = _function_source(player, own)
            guests[name], policies[source] = [source], dict(own)
    untrained_seats = {
        seat for seat in usual if hosts and all(policies[host][seat] is host.checkpoint.stand_in for host in hosts)
    }
    lineups = plan_lineups(request, seats, hosts, {name: guests[name] for name in request.seats}, untrained_seats)

    def shapes(seat: int) -> list[PolicyShape]:
        """Where only random players sit, they act as the checkpoints would have."""
        seated = list(dict.fromkeys(filter(None, (lineup.sources[seat] for lineup in lineups)))) or sources[:1]
        return [
            PolicyShape(policies[one][seat].outputs, policies[one][seat].discrete, one.full_label) for one in seated
        ]

    world = choice.world.played_by([shapes(seat) for seat in range(len(seats))])
    random_seats = {seat for lineup in lineups for seat, source in enumerate(lineup.sources) if not source}
    at_random = {seat: random_policy(world.seats[seat]) for seat in sorted(random_seats)}
    lineup_policies = [
        tuple(policies[one][seat] if one else at_random[seat] for seat, one in enumerate(lineup.sources))
        for lineup in lineups
    ]
    return Roster(replace(choice, world=world), hosts, guests, lineups, lineup_policies)


def random_policy(seat: Seat) -> Policy:
    """Uniform random play in a seat."""
    space = seat.action_space
    if not all(map(math.isfinite, (*space.low, *space.high))):
        raise MarlStatsError(
            f"The actions of {seat.name} have no bounds, so there is no uniform random play. Take it out of `seats`."
        )
    return RandomPolicy(seat.inputs, space.choices, discrete=space.discrete, low=space.low, high=space.high)


def _with_real_scenario(request: Request) -> Request:
    """mpe2 has scenarios that the built-in engine lacks."""
    if request.engine == "builtin" or not request.scenario or read_name(request.scenario):
        return request
    modules = mpe2_modules()
    module = modules.get(request.scenario) or modules.get(request.scenario.rpartition("_v")[0])
    return replace(request, env=f"{module.__name__}:parallel_env") if module else request


def _needs_hosts(request: Request) -> bool:
    """A world whose every seat is given away can be played without checkpoints."""
    asked = request.models or request.checkpoints or request.model or request.runs or request.incremental
    if asked or not request.seats or not (request.scenario or request.env):
        return True
    if DEFAULT_MODELS.exists():
        with suppress(MarlStatsError):
            there = {scenario for scenario, _ in models_under(DEFAULT_MODELS, clues_for(request.policy_args))}
            if not request.scenario or any(same_scenario(name, request.scenario) for name in there):
                return True
    if request.env:
        return False
    agents = scenario_asked_for(request.scenario or "").kind().agents
    return not all(agent.name in request.seats or agent.side in request.seats for agent in agents)


def _loaded(path: str, present: Sequence[Source], policy_args: Mapping[str, Any]) -> list[SourceOrRandom]:
    if path == RANDOM:
        return [None]
    known, others = {one.checkpoint.path.resolve(): one for one in present}, [one.run for one in present]
    guests = with_distinct_model(runs_at(Path(path), clues_for(policy_args)), others)
    runs = with_distinct_names([*others, *guests])[len(others) :]
    return [
        known.get(guest.checkpoint.path.resolve(), guest) for guest in load_sources(runs, (), policy_args=policy_args)
    ]


def _called(player: Player, seat: Seat, usual: Policy | None) -> FunctionPolicy:
    discrete = usual.discrete if usual else seat.action_space.discrete
    choices = usual.outputs if usual and usual.discrete else seat.action_space.choices
    return FunctionPolicy(player, seat.observation_shape, choices, discrete, seat.name)


def _function_source(player: Player, policies: Mapping[int, FunctionPolicy]) -> Source:
    function = player.function
    model = player.model or getattr(function, "__name__", type(function).__name__).strip("<>")
    digest = next(iter(policies.values())).digest
    seated = tuple(policies.values())
    checkpoint = Checkpoint(
        (), "mpe2", path=Path(f"<{model}>"), format="callable", policies=seated, sha256=digest, weights_digest=digest
    )
    return Source(Run(player.run, model, "", {}), None, checkpoint)
