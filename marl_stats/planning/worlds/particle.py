"""Work out the built-in scenario, its counts and its rules from a request and its checkpoints."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import listed, natural_key, plain_scenario
from marl_stats.planning.request import Request
from marl_stats.planning.runs import Source
from marl_stats.planning.worlds.choice import WorldChoice, agreed, require_few_agents, unpadded
from marl_stats.policies.policy import Policy
from marl_stats.worlds.particle import fitting
from marl_stats.worlds.particle.real import Mpe2World
from marl_stats.worlds.particle.rules import MPE2, Rules, rules_named
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario
from marl_stats.worlds.particle.versions import ScenarioName, read_name, scenario_asked_for, scenario_named
from marl_stats.worlds.particle.world import ParticleWorld


def particle_choice(request: Request, sources: Sequence[Source]) -> WorldChoice:
    """The particle world that the request names, or that its checkpoints fit."""
    if request.save_images:
        raise MarlStatsError("No agent of the built-in scenarios sees images. Drop `save_images`.")
    if sources:
        kind = agreed(sources, "scenarios", lambda source: _scenario_name(request, source).kind, lambda kind: kind.name)
    else:
        kind = scenario_asked_for(request.scenario or "").kind
    if (fingerprint := SCENARIOS.fingerprint(kind, kind)) and request.engine != "builtin":
        raise MarlStatsError(f"mpe2 has no {kind.name}. Drop `engine`.")
    given = fitting.checked_settings(kind, request.env_args)
    fits = {source: fitted(source, kind, given) for source in sources}
    scenario = kind(**given)
    require_few_agents(len(scenario.agents))
    if sources:
        scenario = agreed(sources, "settings", lambda source: fits[source][0], lambda fit: fitting.describe(vars(fit)))
    rules, reason = _chosen_rules(request, sources)
    if "local_ratio" in given and not rules.blends_team_reward:
        raise MarlStatsError(f"The {rules.name} rules have no local_ratio. Drop it from `env_args`, or change `rules`.")
    if sources:
        _report_counts(scenario, given, fitting.observation_widths(scenario))
    for source, (_, policies) in fits.items():
        if len(policies) > len(source.checkpoint.policies):
            note(f"{source.full_label} has no policy for the prey, which plays at random as it did in training.")
        if (recorded := source.checkpoint.scenario) and plain_scenario(recorded) != kind.name:
            warn(f"{source.full_label} records that it was trained on {recorded}, but plays {kind.name}.")
    return WorldChoice(
        world=(ParticleWorld if request.engine == "builtin" else Mpe2World)(scenario, rules),
        scenario=kind.name,
        rules=rules.name,
        rules_reason=reason,
        env_args=fitting.settings_of(scenario, rules),
        usual_steps=defaults.PARTICLE_STEPS,
        engine=request.engine,
        fingerprint=fingerprint,
        policies={source: policies for source, (_, policies) in fits.items()},
    )


def fitted(source: Source, kind: type[Scenario], given: Mapping[str, float]) -> tuple[Scenario, list[Policy]]:
    """The setting of this scenario that a checkpoint fits, and its policies in seat order."""
    checkpoint, who = source.checkpoint, str(source.checkpoint.path)
    if plain_scenario(checkpoint.scenario or "") == kind.name:
        given = fitting.checked_settings(kind, checkpoint.env_args) | dict(given)
    usual = kind(**given)
    policies, names = list(checkpoint.policies), list(checkpoint.names or ())
    roles = list(dict.fromkeys(agent.name.rpartition("_")[0] for agent in usual.agents))
    if names and all(name.rpartition("_")[0] in roles for name in names):
        names.sort(key=lambda name: (roles.index(name.rpartition("_")[0]), natural_key(name)))
        policies = [checkpoint.policies[(checkpoint.names or ()).index(name)] for name in names]
    policies = unpadded(source, policies, fitting.observation_widths(usual))
    widths = [policy.inputs for policy in policies]
    if checkpoint.stand_in:
        untrained = usual.untrained_widths(widths)
        policies += [checkpoint.stand_in for _ in untrained]
        widths += untrained
    scenario = fitting.fit_scenario(kind, widths, given, who)
    if names and names != (seats := [agent.name for agent in scenario.agents]):
        raise MarlStatsError(f"{who} is for {listed(names)}, and {kind.name} has {listed(seats)}. Check `scenario`.")
    return scenario, policies


def scenarios_for(source: Source, kinds: Sequence[type[Scenario]]) -> dict[str, tuple[Scenario, list[Policy]]]:
    """The scenarios whose sizes a checkpoint fits."""
    found = {}
    for kind in kinds:
        with suppress(MarlStatsError):
            found[kind.name] = fitted(source, kind, {})
    return found


def _scenario_name(request: Request, source: Source) -> ScenarioName:
    in_path = read_name(source.run.scenario or "")
    if text := request.scenario or source.checkpoint.scenario:
        name = scenario_asked_for(text) if request.scenario else scenario_named(text)
        # `--scenario simple_spread` on a folder called simple_spread_v2 does not lose the version.
        return in_path if in_path and in_path.kind is name.kind and name.version is None else name
    if source.run.scenario:
        return scenario_named(source.run.scenario)
    fits = scenarios_for(source, list(SCENARIOS.values()))
    raise MarlStatsError(
        f"Nothing says which scenario {source.checkpoint.path} was trained on. Name it with `scenario` or `env`; "
        f"its sizes fit {' or '.join(fits) or 'none of the built-in scenarios'}."
    )


def _chosen_rules(request: Request, sources: Sequence[Source]) -> tuple[Rules, str]:
    if request.rules:
        rules = rules_named(request.rules)
        if recorded := {source.checkpoint.rules for source in sources} - {None, rules.name}:
            warn(f"`rules={rules.name!r}` overrides the {min(map(str, recorded))} rules that the checkpoints record.")
        return rules, "given by --rules"
    if not sources:
        return MPE2, "the newest, since there is no checkpoint"
    inferred = {source: _inferred_rules(request, source) for source in sources}
    rules, reason, doubt = inferred[sources[0]]
    for source, (other, why, _) in inferred.items():
        if other != rules:
            raise MarlStatsError(
                f"{sources[0].full_label} and {source.full_label} cannot play together: one has the {rules.name} rules "
                f"({reason}) and the other {other.name} ({why}). Collect them apart, or choose one with `rules`."
            )
    if doubt := next((doubt for _, _, doubt in inferred.values() if doubt), ""):
        warn(doubt)
    return rules, reason


def _inferred_rules(request: Request, source: Source) -> tuple[Rules, str, str]:
    """The rules, the reason for them, and any doubt that remains."""
    checkpoint = source.checkpoint
    if checkpoint.rules:
        return rules_named(checkpoint.rules), "recorded in the checkpoint", ""
    name = _scenario_name(request, source)
    if not (possible := name.possible_rules()):
        return rules_named(str(checkpoint.usual_rules)), f"usual for {checkpoint.format}", ""
    doubt = ""
    if len(possible) > 1 and not all(policy.discrete for policy in checkpoint.policies):
        doubt = (
            f"{name.text} with continuous actions fits two rule sets that mirror each other's moves, and "
            f"{possible[0].name} is used. For PettingZoo 1.23.0 to 1.24.2, add `rules={possible[1].name!r}`."
        )
    return possible[0], f"from the version in {name.text}", doubt


def _report_counts(scenario: Scenario, given: Mapping[str, float], widths: Sequence[int]) -> None:
    usual = fitting.settings_of(type(scenario)(**given))
    if changed := {key: value for key, value in fitting.settings_of(scenario).items() if usual[key] != value}:
        warn(f"The checkpoint is not for the usual {scenario.name}, and is played with {fitting.describe(changed)}.")
    elif len(fitting.fitting_settings(type(scenario), widths, given)) > 1:
        note(f"Several settings have these sizes. Played with {fitting.describe(usual)}; `env_args` chooses another.")
