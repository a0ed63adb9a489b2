"""Work out the world that the checkpoints belong in: scenario, counts, rules and the meaning of actions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.policies.policy import Policy
from marl_stats.rollout.request import Request
from marl_stats.rollout.sources import Source
from marl_stats.worlds.interface import PolicyShape, World
from marl_stats.worlds.particle import fitting
from marl_stats.worlds.particle.controls import Controls
from marl_stats.worlds.particle.rules import Rules, rules_named
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.versions import ScenarioName, read_name, scenario_named
from marl_stats.worlds.particle.world import ParticleWorld

_ONE_BY_ONE = "Collect them apart with --run, or leave one out with --exclude-run."


@dataclass(frozen=True)
class Setting:
    world: World
    scenario: str
    rules: str
    rules_reason: str
    env_args: Mapping[str, Any]
    usual_steps: int


def particle_setting(request: Request, sources: Sequence[Source]) -> Setting:
    kind = _agreed(sources, "scenarios", lambda source: _scenario_name(request, source).kind, lambda kind: kind.name)
    given = fitting.checked_settings(kind, request.env_args)

    def fitted(source: Source) -> Scenario:
        team = source.checkpoint.team
        recorded = read_name(team.scenario or "")
        own = fitting.checked_settings(kind, team.env_args) if recorded and recorded.kind is kind else {}
        scenario = fitting.fit_scenario(kind, _widths(source), own | given, str(source.checkpoint.path))
        if team.scenario and not (recorded and recorded.kind is kind):
            warn(f"{source.full_label} records that it was trained on {team.scenario}, but plays {kind.name}.")
        return scenario

    scenario = _agreed(sources, "settings", fitted, lambda fit: fitting.describe(fitting.settings_of(fit)))
    rules, reason = _rules(request, sources)
    if "local_ratio" in given and not rules.blends_team_reward:
        raise MarlStatsError(f"The {rules.name} rules have no local_ratio. Drop that --env-arg, or change --rules.")
    _report_counts(scenario, given, sources[0])

    def controls(source: Source) -> tuple[Controls, ...]:
        return tuple(
            fitting.fit_controls(scenario, seat, _shape(policy), rules, str(source.checkpoint.path))
            for seat, policy in enumerate(source.checkpoint.team.policies)
        )

    def moves(seats: tuple[Controls, ...]) -> str:
        return " ".join(max(seats, key=lambda seat: len(seat.moves)).moves)

    world = ParticleWorld(scenario, rules, _agreed(sources, "kinds of action", controls, moves))
    return Setting(world, kind.name, rules.name, reason, fitting.settings_of(scenario, rules), defaults.PARTICLE_STEPS)


def _agreed(sources: Sequence[Source], what: str, find: Callable[[Source], Any], words: Callable[[Any], str]) -> Any:
    """The one value that all sources call for."""
    first = find(sources[0])
    for source in sources[1:]:
        if (other := find(source)) != first:
            raise MarlStatsError(
                f"{sources[0].full_label} and {source.full_label} cannot play together: they have different {what} "
                f"({words(first)}; against {words(other)}). {_ONE_BY_ONE}"
            )
    return first


def _widths(source: Source) -> list[int]:
    return [policy.inputs for policy in source.checkpoint.team.policies]


def _shape(policy: Policy) -> PolicyShape:
    return PolicyShape(policy.inputs, policy.outputs, policy.discrete)


def _name_in_path(source: Source) -> ScenarioName | None:
    names = (read_name(folder.name) for folder in source.checkpoint.path.absolute().parents[:4])
    return next((name for name in names if name), None)


def _scenario_name(request: Request, source: Source) -> ScenarioName:
    in_path = _name_in_path(source)
    if request.scenario:
        asked = scenario_named(request.scenario)
        # `--scenario simple_spread` on a folder called simple_spread_v2 does not lose the version.
        return in_path if in_path and in_path.kind is asked.kind and asked.version is None else asked
    if recorded := source.checkpoint.team.scenario:
        name = scenario_named(recorded)
        return in_path if in_path and in_path.kind is name.kind and name.version is None else name
    if not request.checkpoints:
        return scenario_named(source.checkpoint.path.parents[2 if source.stage is None else 3].name)
    if in_path:
        return in_path
    fits = fitting.scenarios_that_fit(_widths(source))
    raise MarlStatsError(
        f"Nothing says which scenario {source.checkpoint.path} was trained on. Name it with --scenario; "
        f"its sizes fit {' or '.join(fits) or 'none of the built-in ones'}."
    )


def _rules(request: Request, sources: Sequence[Source]) -> tuple[Rules, str]:
    if request.rules:
        rules = rules_named(request.rules)
        if recorded := {source.checkpoint.team.rules for source in sources} - {None, rules.name}:
            warn(f"--rules {rules.name} overrides the {min(map(str, recorded))} rules that the checkpoints record.")
        return rules, "given by --rules"
    inferred = {source: _inferred_rules(request, source) for source in sources}
    rules, reason, doubt = inferred[sources[0]]
    for source, (other, why, _) in inferred.items():
        if other != rules:
            raise MarlStatsError(
                f"{sources[0].full_label} and {source.full_label} cannot play together: one has the {rules.name} rules "
                f"({reason}) and the other {other.name} ({why}). Collect them apart, or choose one with --rules."
            )
    if doubt := next((doubt for _, _, doubt in inferred.values() if doubt), ""):
        warn(doubt)
    return rules, reason


def _inferred_rules(request: Request, source: Source) -> tuple[Rules, str, str]:
    """The rules, the reason for them, and any doubt that remains."""
    team = source.checkpoint.team
    if team.rules:
        return rules_named(team.rules), "recorded in the checkpoint", ""
    name = _scenario_name(request, source)
    if not (possible := name.possible_rules()):
        return rules_named(team.usual_rules), f"usual for {team.format}", ""
    doubt = ""
    if len(possible) > 1 and not all(policy.discrete for policy in team.policies):
        doubt = (
            f"{name.text} with continuous actions fits two rule sets that mirror each other's moves, and "
            f"{possible[0].name} is used. For PettingZoo 1.23.0 to 1.24.2, add --rules {possible[1].name}."
        )
    return possible[0], f"from the version in {name.text}", doubt


def _report_counts(scenario: Scenario, given: Mapping[str, float], source: Source) -> None:
    usual = fitting.settings_of(type(scenario)(**given))
    if changed := {key: value for key, value in fitting.settings_of(scenario).items() if usual[key] != value}:
        warn(f"The checkpoint is not for the usual {scenario.name}, and is played with {fitting.describe(changed)}.")
    elif len(fitting.fitting_settings(type(scenario), _widths(source), given)) > 1:
        note(f"Several settings have these sizes. Played with {fitting.describe(usual)}; --env-arg chooses another.")
