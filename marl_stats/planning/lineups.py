"""Who plays with whom."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from toolz import groupby

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, counted, note, unknown
from marl_stats.naming import FINAL, RANDOM, as_known, listed, shortened
from marl_stats.planning.mixing import Assignment, count_assignments, mixed_assignments, tournament_sample
from marl_stats.planning.request import Request
from marl_stats.planning.source import Source
from marl_stats.store.schema import LABEL_WIDTH
from marl_stats.worlds.interface import Seat

# Who takes a seat. None plays at random.
SourceOrRandom = Source | None


@dataclass(frozen=True)
class Lineup:
    """The source of each seat's policy, under a label for people."""

    label: str
    sources: tuple[SourceOrRandom, ...]


def plan_lineups(
    request: Request,
    seats: Sequence[Seat],
    hosts: Sequence[Source],
    guests: Mapping[str, Sequence[SourceOrRandom]],
    untrained_seats: set[int],
) -> list[Lineup]:
    """`guests` holds the candidates for each `seats`. The hosts fill the other seats.

    In `untrained_seats` every host has the same random player, so those are never mixed.
    """
    guest_seats = guest_seats_of(seats, guests)
    open_seats = [index for index in range(len(seats)) if index not in guest_seats]
    # Seats that were given the same path go to the same run of it.
    party_of = {name: path if isinstance(path, str) else name for name, path in request.seats.items()}
    parties = {party_of[name]: sources for name, sources in guests.items()}
    _require_few(math.prod(map(len, parties.values())))
    visits = [dict(zip(parties, choice, strict=True)) for choice in itertools.product(*parties.values())]
    if open_seats and not hosts:
        raise MarlStatsError(
            f"Nobody plays {seats[open_seats[0]].name}. Name it in `seats`, or give `models` or `checkpoint`."
        )
    teams = _host_teams(request, seats, open_seats, untrained_seats, hosts, len(visits)) if open_seats else [{}]
    _require_few(len(teams) * len(visits))
    assignments = dict.fromkeys(
        tuple(team[index] if index in team else visit[party_of[guest_seats[index]]] for index in range(len(seats)))
        for team in teams
        for visit in visits
    )
    several_models = len({source.run.model for sources in assignments for source in sources if source}) > 1
    label_of = attrgetter("full_label" if several_models else "label")
    lineups: dict[str, Lineup] = {}
    for sources in assignments:
        names = [label_of(source) if source else RANDOM for source in sources]
        label = "+".join(names[:1] if len(set(sources)) == 1 else names)
        if shortened(label, LABEL_WIDTH) in lineups:
            label = f"{label}#{len(lineups) + 1}"
        label = shortened(label, LABEL_WIDTH)
        lineups[label] = Lineup(label, sources)
    return list(lineups.values())


def _require_few(count: int) -> None:
    if count > defaults.MOST_LINEUPS:
        raise MarlStatsError(
            f"That makes {count:,} lineups, and the limit is {defaults.MOST_LINEUPS:,}. Collect them in parts."
        )


def mixes_by_side(request: Request, seats: Sequence[Seat]) -> bool:
    """Whether keeping sides together differs from mixing seats."""
    return request.mixed and request.mix_by == "side" and len({seat.side for seat in seats}) < len(seats)


def guest_seats_of(seats: Sequence[Seat], guests: Mapping[str, object]) -> dict[int, str]:
    """For each seat that is given away, the agent's or side's name by which it was."""
    taken: dict[int, str] = {}
    known = dict.fromkeys([*(seat.name for seat in seats), *(seat.side for seat in seats)])
    for name in guests:
        spelt = as_known(name, known)
        meant = [index for index, seat in enumerate(seats) if spelt in (seat.name, seat.side)]
        if not meant:
            raise unknown("agent or side", name, known)
        for index in meant:
            if taken.setdefault(index, name) != name:
                raise MarlStatsError(f"`seats` gives {seats[index].name} twice ({taken[index]}, {name}). Drop one.")
    return taken


def _host_teams(
    request: Request,
    seats: Sequence[Seat],
    open_seats: list[int],
    untrained_seats: set[int],
    hosts: Sequence[Source],
    visits: int,
) -> list[dict[int, Source]]:
    focal = [host for host in hosts if not request.runs or host.run.name in request.runs]
    if not request.mixed:
        return [dict.fromkeys(open_seats, host) for host in focal]

    place_of = {
        index: seats[index].side if request.mix_by == "side" else seats[index].name
        for index in open_seats
        if index not in untrained_seats
    }
    places = list(dict.fromkeys(place_of.values()))
    if len(places) < 2:
        way_out = "`mix_by='side'`" if len(place_of) > 1 else "`mixed`"
        raise MarlStatsError(f"There is only one {request.mix_by} to fill, so nothing can be mixed. Drop {way_out}.")
    place_of = dict.fromkeys(open_seats, places[0]) | place_of
    stages = {host.stage: [other for other in hosts if other.stage == host.stage] for host in focal}
    # Two places are those of a tournament if they are the two sides.
    is_tournament = len(places) == len({seats[index].side for index in open_seats}) == 2 and not untrained_seats
    finals = stages.get(None, []) if is_tournament and FINAL in request.incremental else []
    if all(len(pool) < 2 for pool in stages.values()) and not (finals and len(stages) > 1):
        there = listed(host.label for host in hosts)
        raise MarlStatsError(
            f"`mixed` needs two runs at one stage, but there is only {there}. Add a run, or drop `mixed`."
        )
    teams: list[Sequence[Source]] = []
    for stage, pool in stages.items():
        assignments = _assignments(request, pool, focal, len(places), visits, is_tournament=is_tournament)
        teams += [[pool[run] for run in assignment] for assignment in assignments]
        # Stages are otherwise never mixed. A learning curve needs opponents that do not change.
        if stage is not None:
            pairs = [(early, final) for early in pool for final in finals if early in focal or final in focal]
            teams += [*pairs, *(pair[::-1] for pair in pairs)]
    return [{index: team[places.index(place_of[index])] for index in open_seats} for team in teams]


def _assignments(
    request: Request, pool: Sequence[Source], focal: Sequence[Source], places: int, visits: int, *, is_tournament: bool
) -> list[Assignment]:
    leading = [index for index, host in enumerate(pool) if host in focal]
    models = list(groupby(lambda index: pool[index].run.model, leading).values())
    limit, possible = request.max_lineups // visits, count_assignments(len(pool), places, len(leading))
    if is_tournament and len(models) > 1 and len(leading) == len(pool) and possible > limit:
        assignments = tournament_sample(models, limit, request.seed)
    else:
        assignments = mixed_assignments(len(pool), places, leading, limit, request.seed)
    if len(assignments) < possible:
        note(
            f"{counted(possible * visits, 'lineup')} are more than `max_lineups={request.max_lineups}`. Playing a "
            f"seeded sample of {len(assignments) * visits:,}, balanced over runs and seats, with the own teams."
        )
    return assignments
