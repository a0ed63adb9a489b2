"""Which environment a single agent's checkpoint plays in, where it is named by an id or not at all."""

from collections.abc import Sequence
from dataclasses import replace

from marl_stats.errors import MarlStatsError, require_extra
from marl_stats.planning.request import Request
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.choice import WorldChoice, agreed
from marl_stats.planning.worlds.external import choice_of, definition_of, long_enough
from marl_stats.policies.world_model import DREAM_STARTS, WorldModelPolicy
from marl_stats.store.manifest import WorldKind
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.gymnasium import (
    Maker,
    current_spec,
    gets_atari_preprocessing,
    id_in,
    is_id,
    limit_argument,
    registration,
    split_id,
    usual_frame_skip,
)
from marl_stats.worlds.external.take_cover import DREAM, TAKE_COVER, Dreamer, TakeCover
from marl_stats.worlds.external.world import ExternalWorld
from marl_stats.worlds.particle.versions import read_name

_DOOM = WorldKind.VIZDOOM.rules_for(TAKE_COVER)


def is_single_agent(request: Request, sources: Sequence[Source]) -> bool:
    """Whether the request is for an environment with an id, or for a single agent's checkpoint."""
    if request.env:
        return isinstance(request.env, str) and is_id(request.env)
    return any(source.checkpoint.usual_rules is None or _is_named_for_one(source, request) for source in sources)


def _is_named_for_one(source: Source, request: Request) -> bool:
    """Whether a plain actor has an environment's id for its scenario, or in its path."""
    checkpoint = source.checkpoint
    if checkpoint.usual_rules or read_name(request.scenario or checkpoint.scenario or source.run.scenario or ""):
        return False
    return ":" not in (request.scenario or "") and _named_environment(source, request.scenario) is not None


def single_agent_choice(request: Request, sources: Sequence[Source]) -> WorldChoice:
    """The Gymnasium environment, ViZDoom game or dream that a single agent plays in."""
    if request.rules or request.engine != "builtin":
        raise MarlStatsError("`rules` and `engine` are for the particle worlds. Drop them for a single agent.")
    name = str(
        request.env or agreed(sources, "environments", lambda source: environment_of(source, request.scenario), str)
    )
    reason = "given by --env" if request.env else "from the checkpoint's name or format"
    arguments = dict(request.env_args)
    if name in (DREAM, TAKE_COVER) and request.frame_skip not in (None, 1):
        raise MarlStatsError(f"{name} has no frame skip. Drop `frame_skip`.")
    if name == DREAM:
        return _dream(request, sources)
    if name == TAKE_COVER:
        require_extra("vizdoom", "vizdoom")
        factory = Factory(TakeCover, arguments, label=_DOOM)
        world = ExternalWorld(factory, request.steps, save_images=request.save_images)
        return choice_of(world, request, sources, name, reason)
    module, _ = split_id(name)
    spec, as_before = current_spec(name)
    name, arguments = spec.id, as_before | arguments
    if request.frame_skip not in (None, usual_frame_skip(name)):
        arguments["frame_skip"] = request.frame_skip
    maker = Maker(name, request.save_images and not gets_atari_preprocessing(name), module)
    factory = Factory(maker, arguments, label=WorldKind.GYMNASIUM.rules_for(name))
    definition = definition_of(factory, *registration(spec))
    world = ExternalWorld(factory, request.steps, save_images=request.save_images)
    limit, units = limit_argument(spec, arguments)
    world = long_enough(world, request, limit, units * arguments.get("frame_skip", usual_frame_skip(name)))
    return choice_of(world, request, sources, name, reason, definition)


def environment_of(source: Source, scenario: str | None = None) -> str:
    """The id of a checkpoint's environment, from its format or from the names around it."""
    if found := _named_environment(source, scenario):
        return found
    raise MarlStatsError(f"Nothing says which environment {source.checkpoint.path} was trained in. Name it with `env`.")


def _named_environment(source: Source, scenario: str | None) -> str | None:
    path = source.checkpoint.path.absolute()
    names = (id_in(name) for name in (scenario or "", path.name, *(folder.name for folder in path.parents[:3])))
    return source.checkpoint.environment or next(filter(None, names), None)


def _dream(request: Request, sources: Sequence[Source]) -> WorldChoice:
    policy = sources[0].checkpoint.policies[0] if len(sources) == 1 else None
    if not isinstance(policy, WorldModelPolicy):
        raise MarlStatsError("A dream is that of one World Models checkpoint. Give exactly one with `checkpoint`.")
    if policy.model.starts is None:
        raise MarlStatsError(
            f"A dream starts from {DREAM_STARTS}, which {sources[0].checkpoint.path} lacks. Put it there."
        )
    factory = Factory(Dreamer(policy.model), request.env_args, label=WorldKind.DREAM.rules_for(_DOOM))
    world = ExternalWorld(factory, request.steps, save_images=request.save_images)
    choice = choice_of(world, request, [], TAKE_COVER, "given by --env")
    return replace(choice, policies={sources[0]: [WorldModelPolicy(policy.model, dreaming=True)]})
