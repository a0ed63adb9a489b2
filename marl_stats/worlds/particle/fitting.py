"""Find the settings of a scenario, and the meaning of the actions, that a team's sizes call for."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from marl_stats.errors import MarlStatsError, counted, unknown
from marl_stats.worlds.interface import PolicyShape
from marl_stats.worlds.particle.controls import Controls, accepted_controls
from marl_stats.worlds.particle.rules import RULES, Rules
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario


def settings_of(scenario: Scenario, rules: Rules | None = None) -> dict[str, float]:
    """A scenario's settings, less those that the rule set does not use."""
    settings = dict(vars(scenario))
    if rules and not rules.blends_team_reward:
        settings.pop("local_ratio", None)
    return settings


def describe(settings: Mapping[str, float]) -> str:
    """Settings as "key=value, key=value", for messages."""
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def checked_settings(kind: type[Scenario], given: Mapping[str, Any]) -> dict[str, float]:
    """The user's `env_args` under the scenario's own names. Raises for an unknown key or a bad value."""
    fields = {field.name.lower(): field for field in fields_of(kind)}
    settings = {}
    for key, value in given.items():
        if (field := fields.get(key.lower().replace("-", "_"))) is None:
            raise unknown(f"{kind.name} setting", key, [field.name for field in fields.values()])
        whole, low, high = isinstance(field.default, int), field.metadata["low"], field.metadata["high"]
        if type(value) not in ((int,) if whole else (int, float)) or not low <= value <= high:
            number = "whole number" if whole else "number"
            raise MarlStatsError(f"`env_args` {field.name} takes a {number} from {low} to {high}, not {value!r}.")
        settings[field.name] = value if whole else float(value)
    return settings


def observation_widths(scenario: Scenario) -> list[int]:
    """How many numbers each agent observes."""
    return [sum(len(part.names) for part in scenario.features(seat)) for seat in range(len(scenario.agents))]


def fitting_settings(kind: type[Scenario], widths: Sequence[int], given: Mapping[str, float]) -> list[Scenario]:
    """Every setting that agrees with the given ones and has these observation widths."""
    limits = {field.name: (field.metadata["low"], field.metadata["high"]) for field in fields_of(kind)}
    candidates = [
        kind(**(dict(given) | counts))
        for counts in kind.counts_for(widths)
        if all(limits[key][0] <= n <= limits[key][1] and given.get(key, n) == n for key, n in counts.items())
    ]
    return [scenario for scenario in candidates if observation_widths(scenario) == list(widths)]


def fit_scenario(kind: type[Scenario], widths: Sequence[int], given: Mapping[str, float], who: str) -> Scenario:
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


def _misfit(scenario: Scenario, widths: Sequence[int], given: Mapping[str, float], who: str) -> MarlStatsError:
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
    setting = f" with {describe(given)}" if given else ""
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


def fields_of(kind: Any) -> tuple[dataclasses.Field, ...]:
    """A scenario's settings, with their limits as metadata."""
    return dataclasses.fields(kind)
