"""The whole check of a port: its bodies and sizes, its steps, and its starts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, counted
from marl_stats.rollout.porting.original import Episode, Original, blaming_the_original
from marl_stats.rollout.porting.starts import STARTS, start_difference
from marl_stats.rollout.porting.steps import TOLERANCE, Difference, first_difference
from marl_stats.worlds.external.factory import Factory
from marl_stats.worlds.external.list_interface import ListInterface
from marl_stats.worlds.interface import PolicyShape
from marl_stats.worlds.particle.fitting import observation_widths
from marl_stats.worlds.particle.rules import MPE2, OPENAI, RULES, Rules, rules_named
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.settings import checked_settings
from marl_stats.worlds.particle.versions import scenario_asked_for
from marl_stats.worlds.particle.world import ParticleWorld

_MOST_SEED = 2**31


@dataclass(frozen=True)
class PortCheck:
    """What `check_port` found."""

    scenario: str
    rules: str
    # How many steps were played in the original, and how many of its starts were compared.
    steps: int
    starts: int
    difference: Difference | None

    @property
    def ok(self) -> bool:
        return self.difference is None


def port_check(
    scenario: str,
    settings: Mapping[str, Any],
    env: str | Callable[..., Any],
    env_args: Mapping[str, Any],
    rules: str | None,
    episodes: int,
    steps: int | None,
    seed: int,
) -> PortCheck:
    """Check the named scenario against what `env` makes."""
    port = _port(scenario, settings)
    factory = Factory.of(env, env_args).offering(scenario_name=port.name, scenario=port.name, discrete_action=True)
    with blaming_the_original():
        adapter = factory()
    with closing(adapter):
        usual = OPENAI if isinstance(adapter, ListInterface) else MPE2
        chosen = rules_named(rules or port.rule_set or usual.name)
        ParticleWorld(port, chosen).try_out()
        steps = steps or adapter.step_limit or defaults.PARTICLE_STEPS
        return _compared(port, chosen, Original(adapter, port), episodes, steps, seed)


def _compared(port: Scenario, rules: Rules, original: Original, episodes: int, steps: int, seed: int) -> PortCheck:
    if message := next(_body_differences(original, port), None):
        return PortCheck(port.name, rules.name, 0, 0, Difference("bodies", message))
    seeds = np.random.default_rng(seed).integers(_MOST_SEED, size=max(episodes, STARTS)).tolist()
    played = [original.play(one, steps) for one in seeds[:episodes]]
    starts = cache(lambda: original.starts(seeds[:STARTS]))

    def under(rules: Rules) -> Difference | None:
        shapes = [[PolicyShape(one.size, one.discrete, "The original")] for one in original.adapter.action_spaces]
        try:
            world = ParticleWorld(port, rules).played_by(shapes)
        except MarlStatsError as misfit:
            return Difference("action", str(misfit).replace("its policy gives", "the original takes"))
        return first_difference(world, played) or start_difference(world.simulator, starts(), seed)

    difference = _size_difference(port, played, steps)
    if not difference and (difference := under(rules)) and (better := _other_rules_that_agree(under, rules)):
        difference = replace(difference, message=f"{difference.message} The two agree under `rules={better!r}`.")
    compared_starts = STARTS if difference is None or difference.variable == "start" else 0
    return PortCheck(port.name, rules.name, sum(len(one.actions) for one in played), compared_starts, difference)


def _port(name: str, settings: Mapping[str, Any]) -> Scenario:
    kind = scenario_asked_for(name).kind
    try:
        return kind(**checked_settings(kind, settings))
    except MarlStatsError as error:
        # Here `env_args` are the original's.
        raise MarlStatsError(str(error).replace("`env_args", "`scenario_args")) from error


def _body_differences(original: Original, port: Scenario) -> Iterator[str]:
    """Radii are stored, and metrics use them, even where no step depends on them."""
    for group, bodies in original.bodies().items():
        own = getattr(port, group)
        if len(own) != len(bodies):
            yield f"The port has {counted(len(own), group[:-1])}, and the original {len(bodies)}."
        for ours, theirs in zip(own, bodies, strict=True):
            if abs(ours.radius - getattr(theirs, "size", ours.radius)) > TOLERANCE:
                yield f"The radius of {ours.name} is {ours.radius:g} in the port and {theirs.size:g} in the original."
    for ours, theirs in zip(port.agents, original.bodies()["agents"], strict=True):
        symbols = 0 if getattr(theirs, "silent", True) else np.size(theirs.state.c)
        if (own := port.symbols if ours.speaks else 0) != symbols:
            yield f"{ours.name} can say {counted(own, 'symbol')} in the port, and {symbols} in the original."


def _size_difference(port: Scenario, played: Sequence[Episode], steps: int) -> Difference | None:
    for agent, width, seen in zip(port.agents, observation_widths(port), played[0].observations[0], strict=True):
        if seen.shape != (width,):
            message = f"{agent.name} observes {width} numbers in the port, and {seen.size} in the original."
            return Difference("observation", message)
    for index, episode in enumerate(played):
        if (length := len(episode.actions)) < steps:
            message = f"The original ends episode {index} after {length} of {steps} steps, and a port never ends early."
            return Difference("length", message, index, length)
    return None


def _other_rules_that_agree(under: Callable[[Rules], Difference | None], tried: Rules) -> str | None:
    for rules in RULES.values():
        with suppress(MarlStatsError):
            if rules != tried and under(rules) is None:
                return rules.name
    return None
