"""Play a team under each rule set beside random play, to catch a mirrored simulator before it gives numbers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import listed
from marl_stats.planning.plan import Plan
from marl_stats.planning.roster import random_policy
from marl_stats.planning.runs import Source
from marl_stats.policies.policy import Policy
from marl_stats.rollout.play import Game, play
from marl_stats.rollout.workers import one_torch_thread
from marl_stats.worlds.external.world import ExternalWorld
from marl_stats.worlds.interface import PolicyShape, World
from marl_stats.worlds.particle.rules import RULES, Rules, paid_like_mpe2
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.world import ParticleWorld

EPISODES = 300
# An external environment is a thousand times slower, and mirrored moves show after a few episodes.
_EXTERNAL_EPISODES = 20
_MOST_RUNS = 10
_MOST_AGENTS = 20


@dataclass(frozen=True)
class Trial:
    """One side's return by mpe2's rewards, against random opponents, and that of random play on the same starts."""

    side: str
    score: float
    random: float
    # The paired 95% interval of their difference.
    low: float
    high: float

    @property
    def is_worse(self) -> bool:
        return self.high < 0


def trials(scenario: Scenario, rules: Rules, policies: Sequence[Policy], mode: str = "greedy") -> list[Trial]:
    """Raises where the rule set does not take the team's kind of action."""
    usual = replace(scenario, **{"local_ratio": 0.5} if "local_ratio" in vars(scenario) else {})  # type: ignore[type-var]
    shapes = [[PolicyShape(policy.outputs, policy.discrete, "It")] for policy in policies]
    world = ParticleWorld(usual, paid_like_mpe2(rules)).played_by(shapes)
    return _trials_in(world, [seat.side for seat in world.seats], policies, mode, EPISODES)


def _trials_in(world: World, sides: Sequence[str], policies: Sequence[Policy], mode: str, episodes: int) -> list[Trial]:
    at_random = [random_policy(seat) for seat in world.seats]
    # A side that its trainer played at random has nothing to show.
    tried = list(dict.fromkeys(side for side, policy in zip(sides, policies, strict=True) if policy.inputs))
    teams = [
        [own if side == one else other for own, other, side in zip(policies, at_random, sides, strict=True)]
        for one in tried
    ]
    game = Game(world, [*tried, "random"], [*teams, at_random], defaults.PARTICLE_STEPS, defaults.SEED, mode)
    with one_torch_thread():
        rewards = play(game, range(len(game.policies)), range(episodes)).variables["reward"]
    returns = np.nansum(rewards, axis=1, dtype=float).reshape(len(game.policies), episodes, -1)
    results = []
    for place, side in enumerate(tried):
        own, baseline = returns[[place, -1]][..., np.array(sides) == side].mean(axis=-1)
        lead = own - baseline
        half = special.stdtrit(episodes - 1, 0.975) * lead.std(ddof=1) / np.sqrt(episodes)
        results.append(Trial(side, *map(float, (own.mean(), baseline.mean(), lead.mean() - half, lead.mean() + half))))
    return results


def trials_under_all(scenario: Scenario, policies: Sequence[Policy], mode: str = "greedy") -> dict[str, list[Trial]]:
    """For the rule sets that take the team's kind of action."""
    found = {}
    for rules in RULES.values():
        with suppress(MarlStatsError):
            found[rules.name] = trials(scenario, rules, policies, mode)
    return found


def warn_of_wrong_rules(plan: Plan) -> None:
    """Play a few of the plan's runs beside random play, and warn of those that are clearly worse."""
    world = plan.game.world
    playing = plan.roster.playing
    sources = [
        source for source in plan.roster.choice.policies if source in playing and not source.checkpoint.untrained
    ]
    # Early checkpoints may play badly under any rules, so only each run's last one is tried.
    last = {
        (one.run.model, one.run.name): one for one in sorted(sources, key=lambda one: (one.stage is None, one.stage))
    }
    if len(world.seats) > _MOST_AGENTS:
        return
    if isinstance(world, ParticleWorld):
        _warn_in_simulator(plan, world, list(last.values())[:_MOST_RUNS])
    elif isinstance(world, ExternalWorld) and world.found.bodies:
        _warn_in_external_world(plan, world, list({one.run.model: one for one in reversed(last.values())}.values()))


def _warn_in_external_world(plan: Plan, world: ExternalWorld, sources: Sequence[Source]) -> None:
    sides = [seat.side if any(world.found.adversaries) else "team" for seat in world.seats]
    for source in sources:
        # Whatever fails here is reported when the plan is played.
        with suppress(MarlStatsError):
            found = _trials_in(
                world, sides, plan.roster.choice.policies[source], plan.game.action_mode, _EXTERNAL_EPISODES
            )
            if trial := next((one for one in found if one.is_worse), None):
                warn(
                    f"In {plan.manifest.rules}, {_worse_than_random([source], trial)} It may come from another "
                    "version of the simulator, with mirrored moves; `marl-stats inspect` tries it under each that we "
                    "know. `check_rules=False` skips this check."
                )


def _warn_in_simulator(plan: Plan, world: ParticleWorld, sources: Sequence[Source]) -> None:
    scenario, rules, mode = world.simulator.scenario, world.simulator.rules, plan.game.action_mode
    failing = {}
    for source in sources:
        # A guest's other seats may not fit these rules, and a broken policy is reported when it plays.
        with suppress(MarlStatsError):
            if worse := [
                trial for trial in trials(scenario, rules, plan.roster.choice.policies[source], mode) if trial.is_worse
            ]:
                failing[source] = worse[0]
    if not failing:
        return
    source, trial = next(iter(failing.items()))
    others = trials_under_all(scenario, plan.roster.choice.policies[source], mode)
    leads = {
        name: sum(one.score - one.random for one in found)
        for name, found in others.items()
        if not any(one.is_worse for one in found)
    }
    usual = source.checkpoint.rules or source.checkpoint.usual_rules
    better = sorted(leads, key=lambda name: (name != usual, -leads[name]))
    advice = "No other rule set does better, so it may be weak, or trained on another version of the scenario."
    if better:
        advice = f"It does better with `rules={better[0]!r}`" + (f" (or {listed(better[1:])})." if better[1:] else ".")
    warn(
        f"Under the {rules.name} rules, {_worse_than_random(list(failing), trial)} {advice} "
        "`check_rules=False` skips this check."
    )


def _worse_than_random(sources: Sequence[Source], trial: Trial) -> str:
    whose = "" if trial.side == "team" else f"the {trial.side} side of "
    return (
        f"{whose}{listed((one.full_label for one in sources), most=3)} {'is' if len(sources) == 1 else 'are'} "
        f"clearly worse than random play ({trial.score:.1f} against {trial.random:.1f})."
    )
