"""Find the world and the players of a request, and give each lineup its policies."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from toolz import groupby, unique

from marl_stats.checkpoints.plain.reader import NAME as PLAIN
from marl_stats.checkpoints.readings import in_words
from marl_stats.errors import MarlStatsError, note
from marl_stats.naming import listed
from marl_stats.planning.gathering import Guests, everyone, load_sources
from marl_stats.planning.lineups import Lineup, SourceOrRandom, guest_seats_of, plan_lineups
from marl_stats.planning.players import in_world_of_loaded, seated_player
from marl_stats.planning.request import Request
from marl_stats.planning.runs import refuse_expanded_pattern, refuse_unknown_scenario
from marl_stats.planning.source import Source
from marl_stats.planning.trials import shapes_of
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.planning.worlds.external import external_choice
from marl_stats.planning.worlds.particle import particle_choice, particle_worlds
from marl_stats.planning.worlds.single_agent import environment_of, is_single_agent, single_agent_choice
from marl_stats.planning.worlds.vmas import is_in_vmas, vmas_choice, vmas_world_of
from marl_stats.policies.player import Player
from marl_stats.policies.policy import Policy
from marl_stats.rollout.seat_policies import random_policy
from marl_stats.store.manifest import TRANSLATED_FROM
from marl_stats.worlds.interface import PolicyShape, Seat
from marl_stats.worlds.particle.real import mpe2_modules
from marl_stats.worlds.particle.versions import read_name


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


def make_rosters(request: Request) -> list[Roster]:
    """Load the checkpoints, work out their worlds, and give each lineup its policies. Each world has a roster."""
    refuse_expanded_pattern(request)
    request = in_world_of_loaded(_with_real_scenario(request))
    refuse_unknown_scenario(request)
    hosts, guests = load_sources(request)
    return [_roster(request, own, guests) for own in _by_world(request, hosts)]


def _by_world(request: Request, hosts: Sequence[Source]) -> list[Sequence[Source]]:
    """Hosts that are not to be mixed need not share a world."""
    if len(hosts) < 2 or request.mixed or request.env:
        return [hosts]
    try:
        worlds: dict[Source, Hashable] = {}
        for host in hosts:
            if is_in_vmas(request, [host]):
                worlds[host] = vmas_world_of(request, host)
            elif is_single_agent(request, [host]):
                worlds[host] = environment_of(host, request.scenario)
        worlds |= particle_worlds(request, [host for host in hosts if host not in worlds])
    except MarlStatsError:
        return [hosts]  # Choosing their world gives the reason.
    groups: list[Sequence[Source]] = list(groupby(worlds.get, hosts).values())
    if len(groups) > 1:
        apart = "; ".join(listed(dict.fromkeys(host.full_label for host in own), most=3) for own in groups)
        note(f"These runs are for {len(groups)} different worlds, and each gets a store: {apart}.")
    return groups


def choose_world(request: Request, sources: Sequence[Source]) -> WorldChoice:
    """The one world in which these sources play."""
    if is_in_vmas(request, sources):
        choice = vmas_choice(request, sources)
    elif is_single_agent(request, sources):
        choice = single_agent_choice(request, sources)
    elif request.frame_skip not in (None, 1):
        raise MarlStatsError("`frame_skip` is for an environment with a Gymnasium id. Drop it here.")
    else:
        choice = (external_choice if request.env else particle_choice)(request, sources)
    _note_assumptions(request, sources)
    return choice


def _roster(request: Request, hosts: Sequence[Source], guests: Guests) -> Roster:
    choice = choose_world(request, everyone(hosts, guests))
    revised = {source: _revised(source, choice) for source in everyone(hosts, guests)}
    hosts = [revised[host] for host in hosts]
    guests = {name: [revised[one] if one else None for one in own] for name, own in guests.items()}
    choice = replace(choice, policies={revised[source]: own for source, own in choice.policies.items()})
    seats = choice.world.seats
    policies = {source: {seat: one for seat, one in enumerate(own) if one} for source, own in choice.policies.items()}
    usual = {seat: policy for own in reversed(policies.values()) for seat, policy in own.items()}

    places = guest_seats_of(seats, request.seats)
    for name, player in request.seats.items():
        if isinstance(player, Player):
            source, own = seated_player(player, [seat for seat in places if places[seat] == name], choice, usual)
            guests[name] = [source]
            policies.setdefault(source, {}).update(own)
    for seat in range(len(seats)):
        _require_actors(seats, seat, guests[places[seat]] if seat in places else hosts, policies)
    untrained_seats = {
        seat
        for seat in usual
        if hosts and all(host.checkpoint.stand_in is policies[host].get(seat, usual[seat]) for host in hosts)
    }
    lineups = plan_lineups(request, seats, hosts, {name: guests[name] for name in request.seats}, untrained_seats)

    def shapes(seat: int) -> list[PolicyShape]:
        """Where only random players sit, they act as the checkpoints would have."""
        seated = list(dict.fromkeys(filter(None, (lineup.sources[seat] for lineup in lineups))))
        sources = seated or [source for source in choice.policies if seat in policies[source]][:1]
        teams = {one: [policies[one].get(place) for place in range(len(seats))] for one in sources or choice.policies}
        found = [shapes_of(team, seats, source.full_label)[seat] for source, team in teams.items()]
        return list(filter(None, found if sources else found[:1]))

    world = choice.world.played_by([shapes(seat) for seat in range(len(seats))])
    random_seats = {seat for lineup in lineups for seat, source in enumerate(lineup.sources) if not source}
    at_random = {seat: random_policy(world.seats[seat]) for seat in sorted(random_seats)}
    lineup_policies = [
        tuple(policies[one][seat] if one else at_random[seat] for seat, one in enumerate(lineup.sources))
        for lineup in lineups
    ]
    return Roster(replace(choice, world=world), hosts, guests, lineups, lineup_policies)


def _require_actors(
    seats: Sequence[Seat], seat: int, sources: Sequence[SourceOrRandom], policies: Mapping[Source, Mapping[int, Policy]]
) -> None:
    for source in sources:
        if source and seat not in policies[source]:
            has = [seats[place] for place in policies[source]]
            name = seats[seat].name if any(one.side == seats[seat].side for one in has) else seats[seat].side
            raise MarlStatsError(
                f"{source.checkpoint.path} has no actor for {seats[seat].name}, only for "
                f"{listed(one.name for one in has)}. Give that seat away with `seats={{'{name}': 'random'}}`, or to "
                f"another checkpoint with `seats={{'{name}': PATH}}`. {source.checkpoint.vacancy}".strip()
            )


def _note_assumptions(request: Request, sources: Sequence[Source]) -> None:
    settled = {key.lower() for key in request.policy_args}
    if request.frame_skip or not is_single_agent(request, sources):
        settled.add("frame_skip")
    settled |= {name for name in ("scenario", "rules", "steps", "env_args") if getattr(request, name)}
    assumptions = dict.fromkeys(pair for source in sources for pair in source.checkpoint.assumptions.items())
    for option, assumption in assumptions:
        if option not in settled:
            note(assumption)
    for source in unique(sources, key=lambda source: source.run.model):
        if source.checkpoint.format == PLAIN:
            note(f"{source.run.model} is run as: {in_words(source.checkpoint.actors[0])}.")
    for line in dict.fromkeys(source.checkpoint.own_logs for source in sources if source.checkpoint.own_logs):
        note(line)


def _revised(source: Source, choice: WorldChoice) -> Source:
    """The source with what this world changes about the way that it is played."""
    if own := choice.trained_under.get(source):
        reading = {**source.checkpoint.reading, TRANSLATED_FROM: own}
        return replace(source, checkpoint=replace(source.checkpoint.revised(f"from {own}"), reading=reading))
    # One whose stack of frames is restarted is other evidence than one that was played without that.
    for policy in source.checkpoint.policies:
        if policy.stack_padding and choice.world.is_changed_by(policy.stack_padding):
            return replace(source, checkpoint=source.checkpoint.revised(f"stack of {policy.stack_padding}"))
    return source


def _with_real_scenario(request: Request) -> Request:
    """mpe2 has scenarios that the built-in engine lacks."""
    if request.engine == "builtin" or not request.scenario or read_name(request.scenario):
        return request
    modules = mpe2_modules()
    module = modules.get(request.scenario) or modules.get(request.scenario.rpartition("_v")[0])
    return replace(request, env=f"{module.__name__}:parallel_env") if module else request
