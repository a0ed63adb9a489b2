"""Load one checkpoint's policies, in the seats of its world where that is known."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from marl_stats.errors import MarlStatsError, silenced
from marl_stats.naming import listed, natural_key
from marl_stats.planning.gathering import load_sources
from marl_stats.planning.loaded import LoadedPolicy
from marl_stats.planning.request import Request
from marl_stats.planning.roster import choose_world
from marl_stats.planning.source import Source
from marl_stats.planning.trials import shapes_of
from marl_stats.planning.worlds.particle import scenario_name
from marl_stats.planning.worlds.single_agent import is_single_agent
from marl_stats.planning.worlds.vmas import is_in_vmas
from marl_stats.worlds.particle.rules import MPE2, RULES


def loaded_policies(request: Request) -> list[LoadedPolicy | None]:
    """A policy for each seat, or None where the checkpoint has no actor."""
    sources, _ = load_sources(request)
    if len(sources) > 1:
        there = listed((str(source.checkpoint.path) for source in sources), most=3)
        raise MarlStatsError(f"That path holds {len(sources)} checkpoints, and `load` takes one: {there}.")
    (source,) = sources
    checkpoint = source.checkpoint
    if is_in_vmas(request, sources):
        return _seated(request, source)
    if is_single_agent(request, sources):
        # Only the bounds of its actions need an environment, which may not be installed.
        return _seated(request, source) if checkpoint.scales_actions or request.env_args else _unseated(source)
    if not (name := scenario_name(request, source)):
        if request.rules or request.env_args or any(actor.append or actor.pads for actor in checkpoint.actors):
            raise MarlStatsError(f"Nothing says which scenario {checkpoint.path} is for. Name it with `scenario`.")
        return _unseated(source)
    if request.rules or checkpoint.rules or checkpoint.usual_rules or name.version is not None:
        return _seated(request, source)
    # Actions are laid out alike under all the rule sets that take them.
    for rules in RULES:
        with suppress(MarlStatsError), silenced():
            _seated(replace(request, rules=rules), source)
            break
    else:
        rules = MPE2.name
    return [policy and replace(policy, rules=None) for policy in _seated(replace(request, rules=rules), source)]


def _seated(request: Request, source: Source) -> list[LoadedPolicy | None]:
    choice = choose_world(request, [source])
    team = choice.policies[source]
    shapes = shapes_of(team, choice.world.seats, source.full_label)
    seats = choice.world.played_by([[shape] if shape else [] for shape in shapes]).seats
    world = (choice.scenario, choice.rules, choice.env_args) if choice.rules in RULES else (None, None, {})
    return [
        LoadedPolicy(seat.name, policy, source, seat.action_space, *world) if policy else None
        for seat, policy in zip(seats, team, strict=True)
    ]


def _unseated(source: Source) -> list[LoadedPolicy | None]:
    """Without a world, a team is in the order of its file, and other actors in that of their labels."""
    checkpoint = source.checkpoint
    pairs: Sequence = list(zip(checkpoint.labels, checkpoint.policies, strict=True))
    if not checkpoint.whole_team:
        pairs = sorted(pairs, key=lambda pair: natural_key(pair[0]))
        if len({label.rstrip("0123456789") for label, _ in pairs}) > 1:
            raise MarlStatsError(
                f"Only a scenario gives {listed(checkpoint.labels)} an order. Name it with `scenario`."
            )
    return [LoadedPolicy(label or "any seat", policy, source) for label, policy in pairs]
