"""Play a team under each rule set beside random play, to catch a mirrored simulator before it gives numbers."""

from collections.abc import Sequence
from contextlib import suppress

from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import listed
from marl_stats.planning.plan import Plan
from marl_stats.planning.source import Source, last_of_each_run
from marl_stats.planning.trials import MOST_AGENTS, Trial, trials, trials_in, trials_under_all
from marl_stats.worlds.external.world import ExternalWorld
from marl_stats.worlds.particle.world import ParticleWorld

# An external environment is a thousand times slower, and mirrored moves show after a few episodes.
_EXTERNAL_EPISODES = 20


def warn_of_wrong_rules(plan: Plan) -> dict[Source, str]:
    """Play the plan's runs beside random play, and warn of those that are clearly worse. Returns their doubts."""
    world, failing = plan.game.world, {}
    playing = set(plan.roster.playing)
    sources = [
        source for source in plan.roster.choice.policies if source in playing and not source.checkpoint.untrained
    ]
    # Early checkpoints may play badly under any rules, so only each run's last one is tried.
    last = last_of_each_run(sources)
    if len(world.seats) > MOST_AGENTS:
        return {}
    if isinstance(world, ParticleWorld):
        failing = _warn_in_simulator(plan, world, last)
    elif isinstance(world, ExternalWorld) and world.found.bodies:
        failing = _warn_in_external_world(plan, world, list({one.run.model: one for one in reversed(last)}.values()))
    return {source: _doubt(trial) for source, trial in failing.items()}


def _doubt(trial: Trial) -> str:
    side = "" if trial.side == "team" else f" on the {trial.side} side"
    return f"worse than random play{side} ({trial.score:.1f} against {trial.random:.1f} in a separate trial)"


def _warn_in_external_world(plan: Plan, world: ExternalWorld, sources: Sequence[Source]) -> dict[Source, Trial]:
    sides = [seat.side if any(world.found.adversaries) else "team" for seat in world.seats]
    failing = {}
    for source in sources:
        # Whatever fails here is reported when the plan is played.
        with suppress(MarlStatsError):
            (found,) = trials_in(
                world, sides, [plan.roster.choice.policies[source]], plan.game.action_mode, _EXTERNAL_EPISODES
            )
            if trial := next((one for one in found if one.is_worse), None):
                failing[source] = trial
                warn(
                    f"In {plan.manifest.rules}, {_worse_than_random([source], trial)} It may come from another "
                    "version of the simulator, with mirrored moves; `marl-stats inspect` tries it under each that we "
                    "know. `check_rules=False` skips this check."
                )
    return failing


def _warn_in_simulator(plan: Plan, world: ParticleWorld, sources: Sequence[Source]) -> dict[Source, Trial]:
    scenario, rules, mode = world.simulator.scenario, world.simulator.rules, plan.game.action_mode
    failing = {}
    for source in sources:
        # A guest's other seats may not fit these rules, and a broken policy is reported when it plays.
        with suppress(MarlStatsError):
            (found,) = trials(scenario, rules, [plan.roster.choice.policies[source]], mode)
            if worse := [trial for trial in found if trial.is_worse]:
                failing[source] = worse[0]
    if not failing:
        return {}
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
    if source.checkpoint.reading:
        advice += " Check its `policy_args` too."
    if better:
        advice = f"It does better with `rules={better[0]!r}`" + (f" (or {listed(better[1:])})." if better[1:] else ".")
    warn(
        f"Under the {rules.name} rules, {_worse_than_random(list(failing), trial)} {advice} "
        "`check_rules=False` skips this check."
    )
    return failing


def _worse_than_random(sources: Sequence[Source], trial: Trial) -> str:
    whose = "" if trial.side == "team" else f"the {trial.side} side of "
    return (
        f"{whose}{listed((one.full_label for one in sources), most=3)} {'is' if len(sources) == 1 else 'are'} "
        f"clearly worse than random play ({trial.score:.1f} against {trial.random:.1f})."
    )
