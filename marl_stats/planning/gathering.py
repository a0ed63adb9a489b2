"""Load a request's hosts and guests, and give the user's words to the checkpoints that need them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from marl_stats.checkpoints.loading import Undescribed
from marl_stats.checkpoints.policy_file import NAME as POLICY_FILE
from marl_stats.checkpoints.readings import KEYS
from marl_stats.checkpoints.runs import Run
from marl_stats.errors import MarlStatsError, note, silenced, warn
from marl_stats.naming import joined
from marl_stats.planning.lineups import SourceOrRandom
from marl_stats.planning.request import Request
from marl_stats.planning.runs import host_runs, load_guests
from marl_stats.planning.source import Source
from marl_stats.planning.stages import Loader
from marl_stats.planning.worlds.particle import is_for_the_asked_world

Guests = dict[str, Sequence[SourceOrRandom]]


def load_sources(request: Request) -> tuple[list[Source], Guests]:
    """The hosts, and the guests that are given as paths."""
    runs = host_runs(request)
    loader = replace(Loader.of(request), only_if_open=True, fits=partial(is_for_the_asked_world, request))
    if not (described := [key.lower() for key in request.policy_args if key.lower() in KEYS]):
        return _loaded(request, runs, loader)
    # A word that one checkpoint needs must not change how another is played, whose format settles it.
    with silenced():
        try:
            checkpoints = [source.checkpoint for source in everyone(*_loaded(request, runs, loader))]
        except Undescribed:
            return _loaded(request, runs, loader)
    needing = {one.format for one in checkpoints if set(described) & set(one.open_words)}
    if needing and (others := {one.format for one in checkpoints} - needing):
        note(
            f"`policy_args` {joined(described)} is for {joined(sorted(needing))} here. To change how "
            f"{joined(sorted(others))} is played, put the words in a {POLICY_FILE} beside its runs."
        )
    for word in described:
        if len(takers := {one.format for one in checkpoints if word in one.open_words}) > 1:
            warn(
                f"`policy_args` {word} goes to {joined(sorted(takers))} alike, since their files leave it open. "
                f"If it is for only one of them, put it in a {POLICY_FILE} beside that one's runs."
            )
    return _loaded(request, runs, replace(loader, only_if_open=bool(needing)))


def _loaded(request: Request, runs: Sequence[Run], loader: Loader) -> tuple[list[Source], Guests]:
    hosts = loader.sources(runs, request.incremental, request.runs) if runs else []
    guests: Guests = {}
    loader = replace(
        loader, has_rules=loader.has_rules or any(host.checkpoint.usual_rules is not None for host in hosts)
    )
    for name, path in request.seats.items():
        if isinstance(path, str):
            guests[name] = load_guests(path, everyone(hosts, guests), loader)
    if request.policy_args and not everyone(hosts, guests):
        raise MarlStatsError("`policy_args` is for checkpoints, and none plays here. Drop it.")
    return hosts, guests


def everyone(hosts: Sequence[Source], guests: Guests) -> list[Source]:
    """Each source once, the hosts first."""
    return list(dict.fromkeys([*hosts, *(guest for own in guests.values() for guest in own if guest)]))
