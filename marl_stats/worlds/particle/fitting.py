"""Find the settings of a scenario, and the meaning of the actions, that a team's sizes call for."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from marl_stats.errors import MarlStatsError, counted
from marl_stats.worlds.interface import PolicyShape
from marl_stats.worlds.particle.controls import Controls, accepted_controls
from marl_stats.worlds.particle.rules import RULES, Rules
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario
from marl_stats.worlds.particle.settings import describe, fields_of, settings_of
from marl_stats.worlds.particle.sight import LimitedSight

# Past this many agents, trying every limit on neighbours would take too long.
_MOST_LIMITED = 12


def observation_widths(scenario: Scenario) -> list[int]:
    """How many numbers each agent observes."""
    return [_width(scenario, seat) for seat in range(len(scenario.agents))]


def _width(scenario: Scenario, seat: int) -> int:
    return sum(len(part.names) for part in scenario.features(seat))


def fitting_settings(kind: type[Scenario], widths: Sequence[int], given: Mapping[str, Any]) -> list[Scenario]:
    """Every setting that agrees with the given ones and has these observation widths."""
    if isinstance(usual := kind(**given), LimitedSight) and usual.hides_counts:
        return [team for team in _teams(type(usual), len(widths), given) if observation_widths(team) == list(widths)]
    limits = {field.name: (field.metadata["low"], field.metadata["high"]) for field in fields_of(kind)}
    candidates = [
        kind(**(dict(given) | counts))
        for counts in kind.counts_for(widths)
        if all(limits[key][0] <= n <= limits[key][1] and given.get(key, n) == n for key, n in counts.items())
    ]
    return [scenario for scenario in candidates if observation_widths(scenario) == list(widths)]


def _teams(kind: type[LimitedSight], agents: int, given: Mapping[str, Any]) -> list[LimitedSight]:
    """The worlds that mpe2 makes of the given settings with this many agents."""
    teams = dict.fromkeys(kind(**{**counts, **given}) for counts in kind.teams_of(agents))
    return [team for team in teams if len(team.agents) == agents]


def limited_fits(kind: type[Scenario], widths: Sequence[int], given: Mapping[str, Any]) -> list[Scenario]:
    """The worlds that have these observation widths once a limit on neighbours hides some of their bodies."""
    usual = kind(**given)
    if not isinstance(usual, LimitedSight) or usual.hides_counts or len(widths) > _MOST_LIMITED:
        return []
    fits: list[Scenario] = []
    for team in _teams(type(usual), len(widths), given):
        limits = ([None, *range(1, count)] for count in (len(widths) - 1, len(team.landmarks)))
        for agents, landmarks in itertools.product(*limits):
            limited = replace(team, num_agent_neighbors=agents, num_landmark_neighbors=landmarks)
            if limited.hides_counts and all(_width(limited, seat) == width for seat, width in enumerate(widths)):
                fits.append(limited)
    return sorted(fits, key=lambda fit: len(changes(fit, usual)))


def changes(scenario: Scenario, usual: Scenario) -> dict[str, Any]:
    """The settings in which a scenario differs from another of its kind."""
    return {key: value for key, value in vars(scenario).items() if vars(usual)[key] != value}


def as_env_args(scenario: Scenario, usual: Scenario) -> str:
    """The words that choose this setting."""
    chosen = changes(scenario, usual) or settings_of(scenario)
    return " ".join(f"`env_args={{'{key}': {value}}}`" for key, value in chosen.items())


def fit_scenario(kind: type[Scenario], widths: Sequence[int], given: Mapping[str, Any], who: str) -> Scenario:
    """The scenario with these observation widths: its usual setting if that fits, else the only one that does."""
    usual = kind(**given)
    fits = fitting_settings(kind, widths, given)
    if usual in fits:
        return usual
    if len(fits) == 1:
        return fits[0]
    if fits:
        open_keys = [key for key in vars(usual) if len({vars(fit)[key] for fit in fits}) > 1]
        examples = " or ".join(f"({describe({key: vars(fit)[key] for key in open_keys})})" for fit in fits[:4])
        raise MarlStatsError(
            f"The sizes of {who} fit {len(fits)} settings of {kind.name}, such as {examples}. "
            "Say which with `env_args={KEY: VALUE}`."
        )
    raise _misfit(usual, widths, given, who)


def _misfit(scenario: Scenario, widths: Sequence[int], given: Mapping[str, Any], who: str) -> MarlStatsError:
    expected = observation_widths(scenario)
    causes = [
        f"{agent.name} observes {wanted} numbers, but its policy takes {width}"
        for agent, wanted, width in zip(scenario.agents, expected, widths, strict=False)
        if wanted != width
    ][:1]
    if len(widths) != len(expected):
        causes.append(f"the scenario has {counted(len(expected), 'agent')} and the checkpoint {len(widths)}")
    fitting = [name for name, kind in SCENARIOS.items() if fitting_settings(kind, widths, {})]
    if scenario.name in fitting:
        way_out = "Leave out `env_args`, and the counts are taken from the checkpoint."
    elif fitting:
        way_out = f"Its sizes fit `scenario` {' or '.join(fitting)}."
    else:
        way_out = "Its sizes fit none of the built-in scenarios; check that it is the right file."
    if limited := limited_fits(type(scenario), widths, given):
        reading = f"With mpe2's limits on neighbours, its sizes fit {as_env_args(limited[0], scenario)}."
        way_out = f"{way_out} {reading}" if fitting else reading
    stated = {key: value for key, value in settings_of(scenario).items() if key in given}
    setting = f" with {describe(stated)}" if stated else ""
    return MarlStatsError(f"{who} does not fit {scenario.name}{setting}: {'; '.join(causes)}. {way_out}")


def fit_controls(scenario: Scenario, seat: int, shape: PolicyShape, rules: Rules) -> Controls:
    """What a policy's outputs mean in this seat."""
    agent = scenario.agents[seat]

    def accepted(under: Rules) -> dict[int, Controls]:
        return accepted_controls(agent, scenario.symbols, under, discrete=shape.discrete)

    if shape.outputs in accepted(rules):
        return accepted(rules)[shape.outputs]
    better = [name for name, other in RULES.items() if shape.outputs in accepted(other)]
    raise MarlStatsError(
        f"{shape.owner} does not fit {scenario.name} under the {rules.name} rules: {agent.name} takes a "
        f"{'discrete' if shape.discrete else 'continuous'} action of width "
        f"{' or '.join(map(str, accepted(rules)))}, but its policy gives {shape.outputs}. "
        + (f"That fits `rules` {' or '.join(better)}." if better else "Check the scenario and the file.")
    )
