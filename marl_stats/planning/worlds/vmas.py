"""Set up the VMAS scenario that `env` or the checkpoints name."""

import hashlib
from collections.abc import Sequence
from typing import Any

from toolz import merge

from marl_stats import defaults
from marl_stats.checkpoints.runs import vmas_scenario
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.planning.request import Request
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.choice import WorldChoice, agreed, require_few_agents
from marl_stats.planning.worlds.external import definition_of, recorded_settings, seated_in
from marl_stats.planning.worlds.sides import state_sides
from marl_stats.policies.player import Player
from marl_stats.store.manifest import EXTERNAL
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.vmas.maker import PREFIX, Maker, is_vmas
from marl_stats.worlds.external.vmas.simulation import Start
from marl_stats.worlds.external.vmas.world import VmasWorld

# VMAS has no limit of its own. This is the one that BenchMARL gives most scenarios.
_USUAL_STEPS = 100


def is_in_vmas(request: Request, sources: Sequence[Source]) -> bool:
    """Whether `env` names a VMAS scenario, or else a checkpoint does."""
    if request.env:
        return is_vmas(request.env)
    return any(is_vmas(source.checkpoint.environment) for source in sources)


def vmas_choice(request: Request, sources: Sequence[Source]) -> WorldChoice:
    """The VMAS world of a request, with the sources in its seats."""
    _refuse_other_options(request)
    named = Maker.of(request.env or _recorded_environment(request, sources))
    settings = _settings(request, sources, named.name)
    limit = settings.pop("max_steps", None)
    if limit is not None and (type(limit) is not int or not 1 <= limit <= defaults.MOST_STEPS):
        raise MarlStatsError(
            f"`env_args` max_steps takes a whole number from 1 to {defaults.MOST_STEPS:,}, not {limit!r}."
        )
    continuous = settings.pop("continuous_actions", not _wants_discrete(request, sources))
    if not isinstance(continuous, bool):
        raise MarlStatsError(f"`env_args` continuous_actions takes true or false, not {continuous!r}.")
    if request.actions in defaults.SOFT_MODES and not continuous:
        raise MarlStatsError(f"{named.name} takes one choice at a time, and no soft action. Use `actions='sample'`.")
    maker = named.with_settings(settings, continuous=continuous)
    own_code = () if maker.is_packaged else (maker.scenario,)
    definition = definition_of(Factory(maker.name, settings), *own_code)
    world = VmasWorld(maker)
    require_few_agents(len(world.seats))
    if sides := state_sides(world, request.sides):
        definition = hashlib.sha256((definition + sides).encode()).hexdigest()
    if not (limit or request.steps):
        note(f"VMAS states no limit on steps, so episodes are cut at {_USUAL_STEPS}; `steps` changes that.")
    if world.method.start is Start.ALONE:
        note(
            f"In a batch, the episodes of {maker.name} depend on each other. Each gets an environment of its own, "
            "which is far slower."
        )
    return WorldChoice(
        world=world,
        scenario=_scenario_name(maker),
        rules=maker.name,
        rules_reason="given by --env" if request.env else "recorded in the checkpoint",
        env_args=recorded_settings(settings | {"continuous_actions": continuous}),
        usual_steps=limit or _USUAL_STEPS,
        engine=EXTERNAL,
        policies={source: seated_in(source, world.seats, maker.name) for source in sources},
        fingerprint=f"{world.fingerprint}+{definition[:16]}" if definition else world.fingerprint,
    )


def vmas_world_of(request: Request, source: Source) -> str:
    """A text that is the same for sources that can share a store."""
    name = str(source.checkpoint.environment)
    return f"{name} {sorted(_settings(request, [source], name).items())} {_wants_discrete(request, [source])}"


def _refuse_other_options(request: Request) -> None:
    if request.rules or request.engine != "builtin":
        raise MarlStatsError("VMAS has its own rules and engine. Drop `rules` and `engine`.")
    if request.frame_skip not in (None, 1):
        raise MarlStatsError("`frame_skip` is for an environment with a Gymnasium id. Drop it here.")
    if request.save_images:
        raise MarlStatsError("A VMAS store holds positions, and `replay` draws those. Drop `save_images`.")


def _recorded_environment(request: Request, sources: Sequence[Source]) -> str:
    name = agreed(sources, "environments", lambda source: source.checkpoint.environment, str)
    # Importing runs code, which a file must not be able to ask for.
    if ":" in name[len(PREFIX) :]:
        raise MarlStatsError(f"{sources[0].full_label} asks to import {name}. If you trust that, name it with `env`.")
    if request.scenario and vmas_scenario(request.scenario) != vmas_scenario(name[len(PREFIX) :]):
        raise MarlStatsError(
            f"{sources[0].full_label} records that it was trained on {name}, and not on {request.scenario}. "
            f"Drop `scenario`, or play it elsewhere with `env='{PREFIX}NAME'`."
        )
    return name


def _settings(request: Request, sources: Sequence[Source], name: str) -> dict[str, Any]:
    """What the checkpoints record of this scenario, overridden by `env_args`."""
    trained_here = [source for source in sources if source.checkpoint.environment == name]
    for source in sources:
        elsewhere = source.checkpoint.environment or source.checkpoint.scenario
        if elsewhere and source not in trained_here:
            warn(
                f"{source.full_label} records that it was trained on {elsewhere}, but plays {name}. "
                "Any settings that it records are not used; give them with `env_args`."
            )
    if not trained_here:
        return dict(request.env_args)

    def of(source: Source) -> dict[str, Any]:
        given_steps = {"max_steps": None} if request.steps else {}
        return {**source.checkpoint.env_args, **given_steps, **request.env_args}

    every = [of(source) for source in trained_here]
    differing = [key for key in merge(every) if any(own.get(key) != every[0].get(key) for own in every)]
    way_out = "Give one value for all with `env_args`, or collect them apart."
    return agreed(trained_here, "settings", of, lambda own: str({key: own.get(key) for key in differing}), way_out)


def _wants_discrete(request: Request, sources: Sequence[Source]) -> bool:
    """Where no policy says what it gives, actions are continuous, as they are by default in VMAS."""
    kinds = [policy.discrete for source in sources for policy in source.checkpoint.policies]
    kinds += [one.discrete for one in request.seats.values() if isinstance(one, Player) and one.discrete is not None]
    return bool(kinds) and all(kinds)


def _scenario_name(maker: Maker) -> str:
    *module, name = maker.name.removeprefix(PREFIX).split(":")
    # VMAS's custom is a module for each scenario, whose class is called Scenario.
    return vmas_scenario(module[0].rpartition(".")[2] if name == "Scenario" else name)
