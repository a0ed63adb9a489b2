"""Find the world and the players of a request, and give each lineup its policies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from marl_stats.checkpoints.discovery import Run
from marl_stats.checkpoints.loading import Checkpoint
from marl_stats.errors import MarlStatsError, note
from marl_stats.planning.lineups import Lineup, SourceOrRandom, guest_seats_of, plan_lineups
from marl_stats.planning.request import Request
from marl_stats.planning.runs import Source, load_guests, load_hosts, refuse_expanded_pattern
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.planning.worlds.external import external_choice
from marl_stats.planning.worlds.particle import particle_choice
from marl_stats.planning.worlds.single_agent import is_single_agent, single_agent_choice
from marl_stats.planning.worlds.vmas import is_in_vmas, vmas_choice
from marl_stats.policies.functions import FunctionPolicy
from marl_stats.policies.player import Player
from marl_stats.policies.policy import Policy
from marl_stats.policies.random_play import RandomPolicy
from marl_stats.worlds.external.gymnasium import id_in
from marl_stats.worlds.interface import PolicyShape, Seat, World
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
    hosts = load_hosts(request)
    guests, sources = {}, list(hosts)
    for name, path in request.seats.items():
        if isinstance(path, str):
            guests[name] = load_guests(path, sources, request.policy_args)
            sources = list(dict.fromkeys([*sources, *filter(None, guests[name])]))
    if request.policy_args and not sources:
        raise MarlStatsError("`policy_args` is for checkpoints, and none plays here. Drop it.")
    if is_in_vmas(request, sources):
        choice = vmas_choice(request, sources)
    elif is_single_agent(request, sources):
        choice = single_agent_choice(request, sources)
    elif request.frame_skip not in (None, 1):
        raise MarlStatsError("`frame_skip` is for an environment with a Gymnasium id. Drop it here.")
    else:
        choice = (external_choice if request.env else particle_choice)(request, sources)
    _note_assumptions(request, sources)
    revised = {source: _revised(source, choice.world) for source in sources}
    hosts, sources = [revised[host] for host in hosts], list(revised.values())
    guests = {name: [revised[one] if one else None for one in own] for name, own in guests.items()}
    choice = replace(choice, policies={revised[source]: own for source, own in choice.policies.items()})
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
    return RandomPolicy(
        seat.inputs, space.choices, discrete=space.discrete, low=space.low, high=space.high, integral=space.integral
    )


def _note_assumptions(request: Request, sources: Sequence[Source]) -> None:
    settled = {key.lower() for key in request.policy_args}
    if request.frame_skip or not is_single_agent(request, sources):
        settled.add("frame_skip")
    assumptions = dict.fromkeys(pair for source in sources for pair in source.checkpoint.assumptions.items())
    for option, assumption in assumptions:
        if option not in settled:
            note(assumption)


def _revised(source: Source, world: World) -> Source:
    """A source whose stack of frames is restarted is other evidence than one that was played without that."""
    for policy in source.checkpoint.policies:
        if policy.stack_padding and world.is_changed_by(policy.stack_padding):
            return replace(source, checkpoint=source.checkpoint.revised(f"stack of {policy.stack_padding}"))
    return source


def _with_real_scenario(request: Request) -> Request:
    """mpe2 has scenarios that the built-in engine lacks."""
    if request.engine == "builtin" or not request.scenario or read_name(request.scenario):
        return request
    modules = mpe2_modules()
    module = modules.get(request.scenario) or modules.get(request.scenario.rpartition("_v")[0])
    return replace(request, env=f"{module.__name__}:parallel_env") if module else request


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
