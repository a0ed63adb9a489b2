"""Turn `intervene` into a plan for each condition, beside the plan of the undisturbed episodes."""

import difflib
import math
import numbers
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolz import unique

from marl_stats.digests import digest_of
from marl_stats.errors import MarlStatsError, silenced, unknown
from marl_stats.naming import as_known, plain_name
from marl_stats.planning.plan import Plan, make_plans, plan_of
from marl_stats.policies.policy import Policy
from marl_stats.rollout.intervention import INTERVENTIONS, Intervention, Stage, is_built_in, is_intervention
from marl_stats.rollout.interventions.actions import RandomAction
from marl_stats.rollout.play import Game, play
from marl_stats.rollout.workers import one_torch_thread
from marl_stats.store.manifest import StoredIntervention
from marl_stats.worlds.particle.world import ParticleWorld

SETTING, EACH = "setting", "each"
MOST_CONDITIONS = 1000
# Enough to know random play's score to a few percent of a team's lead over it.
_REFERENCE_EPISODES, _SLOW_REFERENCE_EPISODES = 1000, 100
_TRIAL_STEPS = 3


def disturbed_plans(plan: Plan) -> list[Plan]:
    """A plan for each level of each intervention, and those for random play. Raises for one that does not apply."""
    request = plan.request
    if request.start:
        _try_out(plan.game)
    if not request.intervene:
        return []
    conditions = list(unique(_conditions(plan), key=repr))
    if len(conditions) > MOST_CONDITIONS:
        raise MarlStatsError(f"`intervene` gives {len(conditions):,} conditions, and the limit is {MOST_CONDITIONS:,}.")
    with silenced():
        base = plan_of(replace(request, listening=False), plan.roster, plan.game.device)
        plans = [
            _with_setting(base, target, level) if kind is None else _disturbed(base, kind(level), target)
            for kind, target, level in conditions
        ]
        for one in unique(
            reversed(plans), key=lambda one: one.manifest.intervention and one.manifest.intervention.name
        ):
            _try_out(one.game)
        return [*plans, *_references(base)]


def _conditions(plan: Plan) -> Iterator[tuple[type[Intervention] | None, str, Any]]:
    """Each one's kind, target and level. A setting has no kind."""
    seats = plan.game.world.seats
    for head, levels in plan.request.intervene:
        kind, target = _kind_and_target(head)
        if kind is None:
            yield from ((None, target, level) for level in levels)
            continue
        checked = [_checked_level(kind, level) for level in levels]
        known = dict.fromkeys([*(seat.name for seat in seats), *(seat.side for seat in seats), EACH])
        if target and (target := as_known(target, known)) not in known:
            raise unknown("agent or side", target, known)
        targets = [target]
        if target == EACH and all(seat.name != EACH for seat in seats):
            targets = [seats[seat].name for seat in kind(checked[0]).in_seats(_stage(plan.game), range(len(seats)))]
        yield from ((kind, one, level) for one in targets for level in checked)


def _kind_and_target(head: Any) -> tuple[type[Intervention] | None, str]:
    kind, target = head if isinstance(head, tuple) and len(head) == 2 else (head, "")
    if is_intervention(kind):
        if INTERVENTIONS.get(kind.name, kind) is not kind:
            raise MarlStatsError(f"Your intervention takes the name of another, {kind.name}. Give it its own.")
        return kind, target
    if not isinstance(head, str):
        raise MarlStatsError(f"`intervene` takes a kind's name or a subclass of `Intervention`, not {head!r}.")
    first, _, rest = (part.strip() for part in head.partition(":"))
    known = [*INTERVENTIONS, SETTING]
    if plain_name(first) == SETTING:
        if not rest:
            raise MarlStatsError("`intervene` needs the setting's name, as in setting:agent_max_speed=0.5,1.")
        return None, rest
    if as_known(first, known) in known:
        return INTERVENTIONS.named(first), rest
    if not rest or difflib.get_close_matches(first, known, cutoff=0.85):
        raise unknown("intervention", first, known)
    name, _, target = rest.partition(":")
    return INTERVENTIONS.named(f"{first}:{name}"), target


def _checked_level(kind: type[Intervention], level: Any) -> float:
    low, high = kind.levels
    is_number = isinstance(level, numbers.Real) and not isinstance(level, bool) and math.isfinite(level)
    if not is_number or not low <= level <= high or (kind.has_whole_levels and level != int(level)):
        span = f" from {low:,} to {high:,}" if math.isfinite(high) else f" of at least {low}" * math.isfinite(low)
        number = "a whole number" if kind.has_whole_levels else "a number"
        raise MarlStatsError(f"{kind.name} takes {kind.level_is}, which is {number}{span}, and not {level!r}.")
    return int(level) if level == int(level) and abs(level) < 2**31 else float(level)


def _stage(game: Game) -> Stage:
    names = [seat.name for seat in game.world.seats]
    speakers = game.world.layout(1).coordinates.get("speaker", ())
    return Stage(game.world, [names.index(str(name)) for name in speakers], game.steps)


def _disturbed(base: Plan, intervention: Intervention, target: str, *, is_reference: bool = False) -> Plan:
    stage, seats, kind = _stage(base.game), base.game.world.seats, type(intervention)
    named = [index for index, seat in enumerate(seats) if target in ("", seat.name, seat.side)]
    acting = intervention.in_seats(stage, named)
    stored = StoredIntervention(
        kind.name,
        target,
        intervention.level,
        agents=[seats[seat].name for seat in sorted(acting)],
        null_level=intervention.harmless_level(stage),
        usual_env_args=base.manifest.env_args,
        fingerprint="" if is_built_in(kind) else digest_of(kind, f"The intervention {kind.name}"),
        is_reference=is_reference,
    )
    return _saying(replace(base, game=replace(base.game, interventions=list(acting.items()))), stored)


def _with_setting(base: Plan, key: str, value: Any) -> Plan:
    request, usual = base.request, dict(base.manifest.env_args)
    world = base.game.world
    if isinstance(world, ParticleWorld):
        key = as_known(key, vars(world.simulator.scenario))
    others = {name: given for name, given in request.env_args.items() if plain_name(name) != plain_name(key)}
    plans = make_plans(replace(request, env_args=others | {key: value}, steps=base.game.steps))
    changed = next((plan for plan in plans if plan.manifest.lineups == base.manifest.lineups), None)
    if changed is None or changed.manifest.sizes["agent"] != base.manifest.sizes["agent"]:
        raise MarlStatsError(f"With {key}={value}, other agents play, so no episode has a twin. Use `env_args`.")
    null_level = getattr(world.simulator.scenario, key, None) if isinstance(world, ParticleWorld) else usual.get(key)
    level = int(value) if isinstance(value, float) and value.is_integer() else value
    return _saying(changed, StoredIntervention(SETTING, key, level, null_level=null_level, usual_env_args=usual))


def _saying(plan: Plan, stored: StoredIntervention) -> Plan:
    return replace(plan, blueprint=replace(plan.blueprint, manifest=replace(plan.manifest, intervention=stored)))


def _references(base: Plan) -> Iterator[Plan]:
    """Each side at random, on the first starts. Where all cooperate, one lineup stands for all."""
    world, roster = base.game.world, base.roster
    sides = list(dict.fromkeys(seat.side for seat in world.seats))
    if len(sides) == 1:
        roster, sides = replace(roster, lineups=roster.lineups[:1], lineup_policies=roster.lineup_policies[:1]), [""]
    episodes = min(base.request.episodes, _SLOW_REFERENCE_EPISODES if world.one_by_one else _REFERENCE_EPISODES)
    short = plan_of(replace(base.request, episodes=episodes), roster, base.game.device)
    for side in sides:
        # Actions without bounds have no random play.
        with suppress(MarlStatsError):
            yield _disturbed(short, RandomAction(1), side, is_reference=True)


def _try_out(game: Game) -> None:
    """Play a few steps with every policy, so that a fault shows before anything is written."""
    seen: set[tuple[int, Policy]] = set()
    labels, policies = [], list[Sequence[Policy]]()
    for label, team in zip(game.labels, game.policies, strict=True):
        if not seen.issuperset(enumerate(team)):
            seen.update(enumerate(team))
            labels.append(label)
            policies.append(team)
    short = replace(game, labels=labels, policies=policies, steps=min(game.steps, _TRIAL_STEPS), device="cpu")
    with one_torch_thread():
        play(replace(short, listening=False), range(len(labels)), range(1), lambda *image: None)
