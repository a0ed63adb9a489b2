"""Everything that `collect` will do, settled before anything is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.filesize import decimal

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, counted, note, unknown, warn
from marl_stats.naming import RANDOM, as_known, listed
from marl_stats.planning.doubtful_runs import doubts_of, warn_of_doubtful_runs
from marl_stats.planning.lineups import mixes_by_side
from marl_stats.planning.request import Request
from marl_stats.planning.roster import Roster, make_rosters
from marl_stats.planning.source import Source
from marl_stats.planning.variables import dense_variables, recorded_variables
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.rollout.devices import device_named
from marl_stats.rollout.listening import listening_variables
from marl_stats.rollout.play import Game
from marl_stats.rollout.policy_logs import logged_variables
from marl_stats.store.blueprint import BLOCK_EPISODES, Blueprint, block_shape
from marl_stats.store.manifest import EXTERNAL, Manifest, StoredSource, library_versions
from marl_stats.store.schema import Layout
from marl_stats.store.twin_paths import path_of_twin
from marl_stats.worlds.interface import Starts, World

# Copies of an external environment in one block: enough to batch the policies, and few enough to share out.
_SHORT_COPIES, _LONG_COPIES, _SHORT_STEPS = 64, 8, 200
# Compiling takes a tenth of a second or two, which this many calls of a small actor win back.
_LONG_DECISIONS = 2_000_000
_LARGE_BYTES = 200 * 10**6


@dataclass(frozen=True)
class Plan:
    """What was asked for, who plays, what the workers are sent, and the store that they fill."""

    request: Request
    roster: Roster
    game: Game
    blueprint: Blueprint

    @property
    def manifest(self) -> Manifest:
        return self.blueprint.manifest

    @property
    def is_reference(self) -> bool:
        return bool(self.manifest.intervention and self.manifest.intervention.is_reference)

    def path_beside(self, undisturbed: Path) -> Path:
        """Where its store goes, given where the undisturbed one does."""
        return path_of_twin(undisturbed, self.manifest.intervention) if self.manifest.intervention else undisturbed

    def doubting(self, doubts: Mapping[Source, str]) -> "Plan":
        """This plan, with a further doubt about some of its sources."""
        sources = [
            replace(stored, doubts=[*(stored.doubts or ()), doubts[source]]) if source in doubts else stored
            for source, stored in zip(self.roster.playing, self.manifest.sources, strict=True)
        ]
        return replace(self, blueprint=replace(self.blueprint, manifest=replace(self.manifest, sources=sources)))

    def announce(self, target: Path, remaining: int, kept: int) -> None:
        """Say what is about to be played. Of the `remaining` episodes, the store at the target has `kept`."""
        manifest, total = self.manifest, self.blueprint.episodes
        where = f"in {manifest.rules}" if manifest.engine == EXTERNAL else f"under the {manifest.rules} rules"
        if done := manifest.intervention:
            purpose = ", to measure the lead over random play" if done.is_reference else ""
            acting = f", in {listed(done.agents, most=4)}" if done.agents else ""
            note(f"Under {done.name}={done.level}{acting}{purpose}:")
        else:
            note(f"{manifest.scenario}, {manifest.model}, {where} ({manifest.rules_reason}).")
        note(
            f"{counted(len(manifest.lineups), 'lineup')} x {counted(self.request.episodes, 'episode')} of "
            f"{counted(manifest.steps, 'step')}: {decimal(total * self.blueprint.layout.episode_bytes())} "
            f"before compression, to {target}"
        )
        layout = self.blueprint.layout
        if total * layout.episode_bytes() > _LARGE_BYTES and "reward" in manifest.variables and not self.request.record:
            least = replace(layout, variables=tuple(recorded_variables(layout, ["reward"])))
            if 2 * least.episode_bytes() < layout.episode_bytes():
                note(
                    f"With `record='reward'` it would be {decimal(total * least.episode_bytes())}, which is enough to "
                    "summarize, compare and rank returns."
                )
        if remaining < total:
            note(f"Resuming: {total - remaining:,} of {counted(total, 'episode')} are already there.")
        if kept:
            note(f"Keeping {counted(kept, 'episode')} of the store that is there, and playing {remaining - kept:,}.")


def make_plans(request: Request) -> list[Plan]:
    """Load the checkpoints and settle everything about each world's store, or refuse the request."""
    request.refuse_contradictions()
    device = device_named(request.device)
    return [plan_of(request, roster, device) for roster in make_rosters(request)]


def plan_of(request: Request, roster: Roster, device: str) -> Plan:
    """The plan of a roster's undisturbed episodes."""
    choice, lineups, policies, playing = roster.choice, roster.lineups, roster.lineup_policies, roster.playing
    world, steps = choice.world, request.steps or choice.usual_steps
    starts, pins = _pins(request.start, world)
    world = world.pinned(pins) if pins else world
    similar_runs = warn_of_doubtful_runs(playing)
    usual_modes = {source.checkpoint.usual_actions for source in playing}
    mode = request.actions or (usual_modes.pop() if len(usual_modes) == 1 else "greedy")
    _warn_of_fixed_modes(request, playing)
    labels = [lineup.label for lineup in lineups]
    is_long = not world.one_by_one and len(lineups) * request.episodes * steps * len(world.seats) >= _LONG_DECISIONS
    game = Game(world, labels, policies, steps, request.seed, mode, request.listening, device, is_long=is_long)

    if device != "cpu" and (world.holds_the_gil or request.listening):
        raise MarlStatsError("`device` is for the built-in simulator, without `listening`. Drop it here.")
    if request.sides and choice.engine != EXTERNAL:
        raise MarlStatsError(f"`sides` is for an environment from `env`, and {choice.scenario} has its own. Drop it.")
    offered = world.layout(steps)
    offered = replace(offered, variables=(*offered.variables, *logged_variables(policies)))
    block = _block_shape(game, offered, request.episodes)
    variables = recorded_variables(offered, request.record)
    if request.listening:
        variables += listening_variables(world.seats)
    has_choice = any(policy.discrete or policy.has_a_spread for own in policies for policy in own)
    manifest = Manifest(
        scenario=choice.scenario,
        model="+".join(dict.fromkeys(source.run.model for source in roster.hosts or playing)) or RANDOM,
        rules=choice.rules,
        rules_reason=choice.rules_reason,
        engine=choice.engine,
        device=device.partition(":")[0],
        fingerprint=choice.fingerprint,
        env_args=choice.env_args,
        action_mode=mode if has_choice else "continuous",
        steps=steps,
        seed=request.seed,
        sources=[_stored(source, choice) for source in playing],
        lineups=labels,
        seats=[[playing.index(source) if source else None for source in lineup.sources] for lineup in lineups],
        mix_by="side" if mixes_by_side(request, world.seats) else "seat",
        variables=[variable.name for variable in variables],
        sizes={"lineup": len(lineups), "episode": request.episodes} | offered.sizes,
        block=block,
        similar_runs=similar_runs,
        versions=library_versions(environments=choice.engine != "builtin"),
        starts=starts,
    )
    plain = frozenset() if world.one_by_one else dense_variables(offered)
    blueprint = Blueprint(manifest, replace(offered, variables=tuple(variables)), plain, world.episodes_last)
    return Plan(request, roster, game, blueprint)


def _warn_of_fixed_modes(request: Request, sources: Sequence[Source]) -> None:
    """A Q-learner's outputs are values and no logits, so there is nothing to sample from."""
    modes = {source.run.model: policy.fixed_mode for source in sources for policy in source.checkpoint.policies}
    fixed = [f"{model} ({mode})" for model, mode in modes.items() if mode and mode != request.actions]
    if request.actions and fixed:
        say = warn if len(fixed) == len(modes) else note
        say(f"`actions={request.actions!r}` does not apply to {listed(fixed)}, which can choose in that way only.")


def _pins(asked: Mapping[str, tuple[float, float]], world: World) -> tuple[dict[str, tuple[float, float]], Starts]:
    """The pinned starts by the bodies' own names, and by their kinds and indices."""
    if not asked:
        return {}, {}
    coordinates = world.layout(1).coordinates
    if "xy" not in coordinates:
        raise MarlStatsError("`start` is for a world whose bodies have positions, and this one has none. Drop it.")
    kinds = [kind for kind in ("landmark", "agent") if kind in coordinates]
    bodies = {str(name): (kind, index) for kind in kinds for index, name in enumerate(coordinates[kind])}
    starts = {as_known(name, bodies): place for name, place in asked.items()}
    if absent := [name for name in starts if name not in bodies]:
        raise unknown("agent or landmark", absent[0], bodies)
    if len(starts) < len(asked):
        raise MarlStatsError("`start` names a body twice. Drop one.")
    solid = [name for name in starts if bodies[name][0] == "agent"]
    if any(starts[name] == starts[other] for name in solid for other in solid if other != name):
        raise MarlStatsError("`start` puts two agents at the very same place, where they cannot push each other apart.")
    return dict(sorted(starts.items())), {bodies[name]: place for name, place in starts.items()}


def _stored(source: Source, choice: WorldChoice) -> StoredSource:
    stand_in, does = source.checkpoint.stand_in, source.checkpoint.stand_in_does
    seated = zip(choice.world.seats, choice.policies.get(source, ()), strict=False)
    stand_ins = {seat.name: f"stand-in that {does}" for seat, policy in seated if stand_in and policy is stand_in}
    return replace(source.stored(), doubts=doubts_of(source, choice) or None, stand_ins=stand_ins or None)


def _block_shape(game: Game, offered: Layout, episodes: int) -> tuple[int, int]:
    """Blocks follow what the world holds in memory, whatever part of it is stored."""
    episode_bytes = offered.episode_bytes(images=False)
    if episode_bytes > defaults.MOST_EPISODE_BYTES:
        raise MarlStatsError(
            f"One episode would take {decimal(episode_bytes)} in memory, and the limit is 1 GiB. Ask for fewer `steps`."
        )
    most = BLOCK_EPISODES
    if game.world.one_by_one:
        most = _SHORT_COPIES if game.steps <= _SHORT_STEPS else _LONG_COPIES
    return block_shape(len(game.labels), episodes, episode_bytes, most, game.world.block_factor)
