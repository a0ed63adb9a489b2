"""The setting of a particle scenario that a checkpoint is for, and its actors in that world's seats."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from marl_stats.checkpoints.policy_file import NAME as POLICY_FILE
from marl_stats.checkpoints.readings import words_for
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed, natural_key, plain_scenario
from marl_stats.planning.seating import Entrant, Place, Seating, in_seat, seat_actors
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.choice import entrants_of, unpadded
from marl_stats.worlds.particle import fitting
from marl_stats.worlds.particle.controls import accepted_controls
from marl_stats.worlds.particle.rules import MPE2, RULES
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario
from marl_stats.worlds.particle.settings import checked_settings, counts_of, describe, settings_of

_APPENDINGS = (("id",), ("last_action",), ("last_action", "id"))
_MOST_COUNTED = 20
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Fit:
    """A scenario with its settings, and a checkpoint's policies in it."""

    scenario: Scenario
    seating: Seating


def places_of(scenario: Scenario) -> list[Place]:
    """The seats, with the outputs that any rule set takes in them."""
    places = []
    for agent, inputs in zip(scenario.agents, fitting.observation_widths(scenario), strict=True):
        outputs = {
            discrete: [
                width
                for rules in (MPE2, *RULES.values())
                for width in accepted_controls(agent, scenario.symbols, rules, discrete=discrete)
            ]
            for discrete in (True, False)
        }
        places.append(Place(agent.name, agent.side, inputs, outputs))
    return places


def settings_for(source: Source, kind: type[Scenario], given: Settings) -> dict[str, Any]:
    """The user's settings, over those that the checkpoint records for this scenario."""
    checkpoint = source.checkpoint
    is_for_it = plain_scenario(checkpoint.scenario or kind.name) == kind.name
    return (checked_settings(kind, checkpoint.env_args) if is_for_it else {}) | dict(given)


def fitted(source: Source, kind: type[Scenario], given: Settings, others: Scenario | None = None) -> Fit:
    """Actors that are no whole team play in the world of the `others`, where they fit it."""
    checkpoint = source.checkpoint
    if not checkpoint.world_from or plain_scenario(checkpoint.scenario or "") != kind.name:
        return _fitted(source, kind, given, others)
    recorded = kind(**settings_for(source, kind, {}))
    try:
        return _fitted(source, kind, given, others)
    except MarlStatsError as error:
        if kind(**settings_for(source, kind, given)) != recorded:
            raise
        raise MarlStatsError(
            f"{checkpoint.world_from} contradicts the weights in {checkpoint.path}: it records {_named(recorded)}, but "
            f"{_sizes(source, recorded)}. Check that they are from one run, in a world that was not edited."
        ) from error


def _fitted(source: Source, kind: type[Scenario], given: Settings, others: Scenario | None) -> Fit:
    checkpoint, given = source.checkpoint, settings_for(source, kind, given)
    entrants, usual = entrants_of(checkpoint), kind(**given)
    if checkpoint.whole_team:
        try:
            return _as_a_team(source, kind, given)
        except MarlStatsError:
            # Files or keys for each agent can be those of one side, or be misnamed.
            if (
                (checkpoint.names or checkpoint.path.is_dir())
                and not checkpoint.scenario
                and (fit := _in_whole_sides(entrants, usual))
            ):
                return fit
            raise
    if fit := (others and _in_whole_sides(entrants, others)) or _in_whole_sides(entrants, usual):
        return fit
    team_fits = [
        fit for world in _worlds_of_the_team(entrants, kind, given) if (fit := _in_whole_sides(entrants, world))
    ]
    # A missing file is likelier than a world with fewer agents whose widths happen to be the usual ones.
    if (seating := seat_actors(entrants, places_of(usual))) and not (team_fits and seating.warnings):
        notes = [f"it would also be a whole team with {fitting.as_env_args(fit.scenario, usual)}." for fit in team_fits]
        return Fit(usual, replace(seating, notes=[*seating.notes, *notes]))
    if len(team_fits) == 1:
        return team_fits[0]
    fits = team_fits or _nearby_fits(entrants, kind, given)
    if len(fits) == 1 and not appended_readings(source, usual):
        return fits[0]
    raise _misfit(source, usual, fits)


def scenarios_for(source: Source, kinds: Sequence[type[Scenario]]) -> dict[str, Fit]:
    """The scenarios whose sizes a checkpoint fits. Part of a team fits only their usual settings."""
    found = {}
    for kind in kinds:
        if source.checkpoint.whole_team:
            with suppress(MarlStatsError):
                found[kind.name] = fitted(source, kind, {})
            continue
        entrants, given = entrants_of(source.checkpoint), {}
        with suppress(MarlStatsError):
            given = settings_for(source, kind, {})
        for world in (kind(**given), *_worlds_of_the_team(entrants, kind, given)):
            if (fit := _in_whole_sides(entrants, world)) and _outputs_fit(fit):
                found.setdefault(kind.name, fit)
    return found


def fits_as_it_is(source: Source, scenario: Scenario) -> bool:
    """Whether a checkpoint is for just this world."""
    with suppress(MarlStatsError):
        return fitted(source, type(scenario), vars(scenario)).scenario == scenario
    return False


def appended_readings(source: Source, scenario: Scenario) -> list[str]:
    """The words under which a checkpoint that is wider than this world's observations would fit it."""
    readings, entrants = [], entrants_of(source.checkpoint)
    if any(one.actor.append or one.actor.pads for one in entrants):
        return []
    for append in _APPENDINGS:
        for pads in (False, True):
            changed = [replace(one, actor=replace(one.actor, append=append, pads=pads)) for one in entrants]
            if (fit := _in_whole_sides(changed, scenario)) and not fit.seating.warnings:
                words = [words_for("append", ",".join(append)), *([words_for("pad", "true")] if pads else [])]
                readings.append(" ".join(words))
                break
    return readings


def _as_a_team(source: Source, kind: type[Scenario], given: Settings) -> Fit:
    checkpoint, who, usual = source.checkpoint, str(source.checkpoint.path), kind(**given)
    entrants, names = entrants_of(checkpoint), list(checkpoint.names or ())
    roles = list(dict.fromkeys(agent.name.rpartition("_")[0] for agent in usual.agents))
    if names and all(name.rpartition("_")[0] in roles for name in names):
        entrants.sort(key=lambda one: (roles.index(one.label.rpartition("_")[0]), natural_key(one.label)))
        names = [one.label for one in entrants]
    entrants = unpadded(source, entrants, fitting.observation_widths(usual))
    widths = _observed_widths(entrants)
    if any(one.actor.pads for one in entrants):
        widths = fitting.observation_widths(usual)[: len(entrants)]
    untrained = usual.untrained_widths(widths) if checkpoint.stand_in else []
    scenario = fitting.fit_scenario(kind, [*widths, *untrained], given, who)
    if names and names != (seats := [agent.name for agent in scenario.agents]):
        raise MarlStatsError(f"{who} is for {listed(names)}, and {kind.name} has {listed(seats)}. Check `scenario`.")
    places = places_of(scenario)
    policies = [in_seat(one, places, seat) for seat, one in enumerate(entrants[: len(places)])]
    if not all(policies) or len(entrants) > len(places):
        # `_misfit` would try the team in every scenario, and so come back here.
        raise MarlStatsError(f"{who} does not fit {_named(scenario)}: {_sizes(source, scenario)}. Check `scenario`.")
    absent = f"it has no policy for the prey, which {checkpoint.stand_in_does} as it did in training."
    notes = [absent] if untrained else []
    return Fit(scenario, Seating([*policies, *[checkpoint.stand_in] * len(untrained)], notes))


def _observed_widths(entrants: Sequence[Entrant]) -> list[int]:
    """Each actor's inputs, less what is appended to its observation in a team of these."""
    return [
        one.policy.inputs - sum(len(entrants) if part == "id" else one.policy.outputs for part in one.actor.append)
        for one in entrants
    ]


def _in_whole_sides(entrants: Sequence[Entrant], scenario: Scenario) -> Fit | None:
    places = places_of(scenario)
    seating = seat_actors(entrants, places)
    return Fit(scenario, seating) if seating and seating.has_whole_sides(places) else None


def _outputs_fit(fit: Fit) -> bool:
    """For actors of any head."""
    seated = zip(places_of(fit.scenario), fit.seating.policies, strict=True)
    return all(one.outputs in (*place.outputs[True], *place.outputs[False]) for place, one in seated if one)


def _worlds_of_the_team(entrants: Sequence[Entrant], kind: type[Scenario], given: Settings) -> list[Scenario]:
    """The settings in which these actors take one seat each, and leave none."""
    widths = _observed_widths(entrants)
    orders = (widths, sorted(widths), sorted(widths, reverse=True)) if len(widths) > 1 else ()
    return list(dict.fromkeys(world for order in orders for world in fitting.fitting_settings(kind, order, given)))


def _nearby_fits(entrants: Sequence[Entrant], kind: type[Scenario], given: Settings) -> list[Fit]:
    return [fit for world in _nearby(kind, given) if (fit := _in_whole_sides(entrants, world))]


def _nearby(kind: type[Scenario], given: Settings) -> Iterator[Scenario]:
    """The usual world with one count changed, or with two that are equal there changed together."""
    counts = [one for one in counts_of(kind) if one.name not in given]
    pairs = [pair for pair in itertools.combinations(counts, 2) if pair[0].default == pair[1].default]
    for fields in (*pairs, *([one] for one in counts)):
        lowest, highest = max(one.metadata["low"] for one in fields), min(one.metadata["high"] for one in fields)
        for count in range(lowest, min(highest, _MOST_COUNTED) + 1):
            if count != fields[0].default:
                yield kind(**given, **{one.name: count for one in fields})


def _named(scenario: Scenario) -> str:
    return f"{scenario.name} ({describe(settings_of(scenario))})" if settings_of(scenario) else scenario.name


def _sizes(source: Source, scenario: Scenario) -> str:
    takes = listed((f"{one} takes {one.policy.inputs}" for one in entrants_of(source.checkpoint)), most=6)
    sees = listed((f"{place.name} {place.inputs}" for place in places_of(scenario)), most=6)
    appended = " and ".join(source.checkpoint.actors[0].append)
    return f"{takes} numbers{appended and f' with {appended} appended'}, and the seats observe {sees}"


def _differ_in_what_is_appended(entrants: Sequence[Entrant], places: Sequence[Place]) -> bool:
    def fits(entrant: Entrant, append: tuple[str, ...]) -> bool:
        changed = replace(entrant, actor=replace(entrant.actor, append=append))
        return any(in_seat(changed, places, seat) for seat in range(len(places)))

    wider = [one for one in entrants if not fits(one, ())]
    return 0 < len(wider) < len(entrants) and any(all(fits(one, append) for one in wider) for append in _APPENDINGS)


def _misfit(source: Source, usual: Scenario, fits: Sequence[Fit]) -> MarlStatsError:
    readings = [*appended_readings(source, usual), *(fitting.as_env_args(fit.scenario, usual) for fit in fits[:6])]
    others = [name for name in scenarios_for(source, list(SCENARIOS.values())) if name != usual.name]
    readings += [f"`scenario={name!r}`" for name in others]
    way_out = "Its sizes fit none of the built-in scenarios. Give your own world as `env`, or seat it as a `Player`."
    if readings:
        way_out = f"Its sizes fit {'; or '.join(readings)}. Add what its training had."
    elif _differ_in_what_is_appended(entrants_of(source.checkpoint), places_of(usual)):
        way_out = (
            "They fit if only some have an id or a last action appended. Put each side's files in a folder with its "
            f"own `append` in a {POLICY_FILE}, and give one of the folders to its side with `seats`."
        )
    return MarlStatsError(f"{source.checkpoint.path} does not fit {_named(usual)}: {_sizes(source, usual)}. {way_out}")
