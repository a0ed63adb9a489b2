"""Set up the environment that `env` names, and check that the checkpoints fit it."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from marl_stats.defaults import SOFT_MODES
from marl_stats.digests import digest_of, digest_of_other_files, is_library_code
from marl_stats.errors import MarlStatsError, counted, note, warn
from marl_stats.naming import CUSTOM, STOCK_SCENARIOS, joined, listed, plain_scenario
from marl_stats.planning.request import Request
from marl_stats.planning.seating import Place, in_seat, seat_actors
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.choice import WorldChoice, entrants_of, require_few_agents, unpadded
from marl_stats.planning.worlds.sides import state_sides
from marl_stats.policies.policy import Policy
from marl_stats.policies.scaling import Scaled
from marl_stats.store.manifest import EXTERNAL
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.survey import Survey
from marl_stats.worlds.external.world import ExternalWorld
from marl_stats.worlds.interface import Seat

_STEPS_WITHOUT_A_LIMIT = 1000
_MPE2_SCENARIOS = (*STOCK_SCENARIOS, "simple_line", "simple_formation", "collect_treasure")


def external_choice(request: Request, sources: Sequence[Source]) -> WorldChoice:
    """The world that the user's factory makes."""
    assert request.env
    scenario = request.scenario or next((source.run.scenario for source in sources if not request.checkpoints), None)
    discrete = all(policy.discrete for source in sources for policy in source.checkpoint.policies)
    # These are the arguments that evaluation scripts give make_env, and mpe2's name for the last.
    factory = Factory.of(request.env, request.env_args).offering(
        scenario_name=scenario,
        scenario=scenario,
        benchmark=True,
        discrete_action=discrete,
        continuous_actions=None if discrete else True,
    )
    if factory.lacks("scenario_name") or factory.lacks("scenario"):
        raise MarlStatsError(f"{factory.name} takes the name of a scenario. Give it with `scenario`.")
    definition = definition_of(factory, factory.function)
    try:
        world = ExternalWorld(factory, request.steps, save_images=request.save_images)
    except MarlStatsError as error:
        if "benchmark" not in factory.arguments.keys() - request.env_args.keys():
            raise
        factory = replace(factory, arguments={**factory.arguments, "benchmark": False})
        world = ExternalWorld(factory, request.steps, save_images=request.save_images)
        note(f"Played with benchmark=False, since the scenario fails otherwise: {error.__cause__!r}")
    world = long_enough(world, request, "max_cycles")
    definition += digest_of_other_files(world.found.files, factory.function)
    return choice_of(world, request, sources, scenario, "given by --env", definition)


def definition_of(factory: Factory, *code: object) -> str:
    """A digest of the user's own code behind an environment, and of the arguments that JSON cannot record whole.

    It is empty where there are none. It is taken before any trial, which may change what that code holds.
    """
    parts = [part for part in code if not is_library_code(part)]
    for key, value in sorted(factory.arguments.items()):
        try:
            json.dumps(value)
        except TypeError:
            parts.append((key, value))
    return digest_of(parts, f"The environment {factory.name}") if parts else ""


def long_enough(world: ExternalWorld, request: Request, argument: str, frames: int = 1) -> ExternalWorld:
    """Raise the environment's own limit to `steps`, where it takes this argument. A step lasts `frames`."""
    factory, limit = world.factory, world.found.step_limit
    if not (limit and world.found.keeps_its_limit and request.steps and request.steps > limit):
        return world
    if argument not in factory.arguments:
        raised = replace(factory, arguments={**factory.arguments, argument: request.steps * frames})
        with suppress(MarlStatsError):
            longer = ExternalWorld(raised, request.steps, save_images=request.save_images)
            if (longer.found.step_limit or 0) >= request.steps:
                note(f"{factory.name} stops after {limit:,} steps, so it is given {argument}={request.steps * frames}.")
                return longer
    warn(
        f"{factory.name} ends its episodes after {limit:,} steps, whatever `steps` says. Set its limit with `env_args`."
    )
    return world


def choice_of(
    world: ExternalWorld,
    request: Request,
    sources: Sequence[Source],
    scenario: str | None,
    reason: str,
    definition: str = "",
) -> WorldChoice:
    """Seat the sources in an external world. `reason` says why this world was chosen."""
    factory, found = world.factory, world.found
    require_few_agents(len(world.seats))
    sides = state_sides(world, request.sides)
    if request.actions in SOFT_MODES and not found.takes_vectors and any(one.discrete for one in found.action_spaces):
        raise MarlStatsError(f"{factory.name} takes one choice at a time, and no soft action. Use `actions='sample'`.")
    if not (found.step_limit or request.steps):
        note(
            f"{factory.name} states no limit on steps, so episodes are cut at {_STEPS_WITHOUT_A_LIMIT}; `steps` "
            f"changes that."
        )
    if found.masked_seats:
        note(
            f"{factory.name} gives an action_mask, so random play and policies with logits choose only what it allows."
        )
    _warn_of_other_rules(sources, factory.name)
    named = factory.arguments.get("scenario_name", factory.arguments.get("scenario", scenario))
    settings = {
        key: value for key, value in factory.arguments.items() if key not in ("scenario_name", "scenario", "benchmark")
    }
    return WorldChoice(
        world=world,
        scenario=_own_name(str(named or factory.name.partition(":")[0].rpartition(".")[2]), world, definition + sides),
        rules=factory.name,
        rules_reason=reason,
        env_args=recorded_settings(settings),
        usual_steps=found.step_limit or _STEPS_WITHOUT_A_LIMIT,
        engine=EXTERNAL,
        policies={source: seated_in(source, world.seats, factory.name) for source in sources},
        fingerprint=_fingerprint(found, definition + sides),
    )


def _warn_of_other_rules(sources: Sequence[Source], environment: str) -> None:
    """We do not know an environment's rule set, so we cannot translate into it."""
    recorded = {source.checkpoint.rules for source in sources if source.checkpoint.rules}
    if len(recorded) > 1 or (environment.startswith("mpe2") and recorded - {"mpe2"}):
        warn(
            f"These checkpoints learned under the {joined(sorted(recorded))} rules, and {environment} gets their "
            "actions as they are, so moves may be mirrored. Only the built-in scenarios translate actions."
        )


def _own_name(name: str, world: ExternalWorld, definition: str) -> str:
    """A stock scenario's name is kept only for the library's own code of that scenario, with its own sides."""
    package, *modules = world.found.origin.split(".")
    is_stock = package in ("mpe2", "pettingzoo") and plain_scenario(name) in modules and not definition
    if is_stock or plain_scenario(name) not in _MPE2_SCENARIOS:
        return name
    note(f"The {name} of {world.factory.name} may differ from the stock one, so it is stored as {CUSTOM}{name}.")
    return CUSTOM + name


def _fingerprint(found: Survey, definition: str) -> str:
    """How the environment's trial went, and then what else tells its versions apart, if anything does."""
    marks = ";".join(sorted(found.revisions)) + definition
    if not marks:
        return found.fingerprint
    return f"{found.fingerprint}+{hashlib.sha256(marks.encode()).hexdigest()[:16]}"


def recorded_settings(settings: Mapping[str, object]) -> dict[str, object]:
    """An environment's settings as a store holds them: JSON values, in the order of their names."""
    return json.loads(json.dumps(dict(sorted(settings.items())), default=_described))


def _described(value: object) -> str:
    """Without its address in memory, which would make every collect another plan."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def seated_in(source: Source, seats: Sequence[Seat], environment: str) -> list[Policy | None]:
    """A source's policy in each seat of an external world."""
    checkpoint = source.checkpoint

    def misfit(cause: str) -> MarlStatsError:
        world = f"{environment}, as {checkpoint.world_from} sets it up" if checkpoint.world_from else environment
        return MarlStatsError(f"{checkpoint.path} does not fit {world}: {cause}. Check `env` and `env_args`.")

    places = [
        Place(seat.name, seat.side, seat.inputs, {True: [seat.action_space.choices], False: [seat.action_space.size]})
        for seat in seats
    ]
    if checkpoint.whole_team:
        policies = _as_a_team(source, seats, places, misfit)
    elif seating := seat_actors(entrants_of(checkpoint), places):
        seating.report(f"{source.run.model}/{source.run.name}")
        policies = list(seating.policies)
    else:
        takes = listed((f"{one} takes {one.policy.inputs}" for one in entrants_of(checkpoint)), most=6)
        sees = listed((f"{place.name} {place.inputs}" for place in places), most=6)
        appended = (
            "if it takes an id or its last action as well, say so with `policy_args={'append': 'last_action,id'}`"
        )
        raise misfit(f"{takes} numbers, and the seats observe {sees} ({appended})")
    if checkpoint.scales_actions:
        return [policy and _scaled(policy, seat, misfit) for policy, seat in zip(policies, seats, strict=True)]
    return policies


def _as_a_team(
    source: Source, seats: Sequence[Seat], places: Sequence[Place], misfit: Callable[[str], MarlStatsError]
) -> list[Policy | None]:
    checkpoint, names = source.checkpoint, [seat.name for seat in seats]
    entrants = entrants_of(checkpoint)
    if checkpoint.names:
        if set(checkpoint.names) != set(names):
            raise misfit(f"it is for {listed(checkpoint.names)}, not {listed(names)}")
        entrants.sort(key=lambda one: names.index(one.label))
    if checkpoint.stand_in and len(entrants) < len(seats):
        absent = listed(names[len(entrants) :])
        note(f"{source.full_label} has no policy for {absent}, which {checkpoint.stand_in_does} as in training.")
    elif len(entrants) != len(seats):
        raise misfit(f"it has {counted(len(entrants), 'agent')} and the environment {len(seats)}")
    policies = [checkpoint.stand_in] * len(seats)
    for index, one in enumerate(unpadded(source, entrants, [seat.inputs for seat in seats])):
        seat, image_shape = seats[index], one.policy.image_shape
        # Images of equal size can still have their axes in another order.
        seen = tuple(size for size in seat.observation_shape if size > 1) if image_shape else (seat.inputs,)
        taken = tuple(size for size in image_shape if size > 1) if image_shape else (one.policy.inputs,)
        policies[index] = in_seat(one, places, index)
        if policies[index] is None or (image_shape and seen != taken):
            sizes = [" x ".join(map(str, shape)) for shape in (seen, taken)]
            raise misfit(f"{seat.name} observes {sizes[0]} numbers, but its policy takes {sizes[1]}")
    return policies


def _scaled(policy: Policy, seat: Seat, misfit: Callable[[str], MarlStatsError]) -> Policy:
    space = seat.action_space
    if space.discrete or space.size != policy.outputs:
        return policy  # The world refuses it, with both widths.
    if not all(map(math.isfinite, (*space.low, *space.high))):
        raise misfit("its actions are scaled to the bounds, and there are none")
    return Scaled(policy, space.low, space.high)
