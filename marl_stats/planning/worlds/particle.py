"""Work out the built-in scenario, its counts and its rules from a request and its checkpoints."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from marl_stats import defaults
from marl_stats.digests import digest_of
from marl_stats.errors import MarlStatsError, note, silenced, warn
from marl_stats.naming import joined, plain_scenario
from marl_stats.planning.request import Request
from marl_stats.planning.source import Source
from marl_stats.planning.trials import shapes_of
from marl_stats.planning.worlds.choice import WorldChoice, agreed, require_few_agents
from marl_stats.planning.worlds.meeting import in_world, report_meetings
from marl_stats.planning.worlds.particle_fit import (
    Fit,
    appended_readings,
    fits_as_it_is,
    fitted,
    scenarios_for,
    settings_for,
)
from marl_stats.planning.worlds.particle_rules import chosen_rules, inferred_rules
from marl_stats.worlds.particle import fitting
from marl_stats.worlds.particle.real import Mpe2World
from marl_stats.worlds.particle.rules import MPE2, rules_named
from marl_stats.worlds.particle.scenario import SCENARIOS, Scenario
from marl_stats.worlds.particle.settings import checked_settings, describe, settings_of
from marl_stats.worlds.particle.versions import ScenarioName, read_name, scenario_asked_for, scenario_named
from marl_stats.worlds.particle.world import ParticleWorld


def particle_choice(request: Request, sources: Sequence[Source]) -> WorldChoice:
    """The particle world that the request names, or that its checkpoints fit."""
    if request.save_images:
        raise MarlStatsError("No agent of the built-in scenarios sees images. Drop `save_images`.")
    names = _scenario_names(request, sources)
    if sources:
        kind = agreed(sources, "scenarios", lambda source: names[source].kind, lambda kind: kind.name)
    else:
        kind = scenario_asked_for(request.scenario or "").kind
    if (fingerprint := _fingerprint(kind)) and request.engine != "builtin":
        raise MarlStatsError(f"mpe2 has no {kind.name}. Drop `engine`.")
    given = checked_settings(kind, request.env_args)
    fits = _fits(request, names)
    scenario = kind(**given)
    require_few_agents(len(scenario.agents))
    if sources:
        scenario = agreed(sources, "settings", lambda one: fits[one].scenario, lambda fit: describe(settings_of(fit)))
    chosen = chosen_rules(request.rules or kind.rule_set, names, fits)
    if kind.rule_set and not request.rules:
        chosen = replace(chosen, reason="stated by the scenario")
    elif kind.rule_set not in (None, chosen.rules.name):
        warn(f"{kind.name} is written for the {kind.rule_set} rules, and is played under {chosen.rules.name}.")
    rules = chosen.rules
    if "local_ratio" in given and not rules.blends_team_reward:
        raise MarlStatsError(f"The {rules.name} rules have no local_ratio. Drop it from `env_args`, or change `rules`.")
    unusual = _report_counts(scenario, given, sources) if sources else ""
    for source, fit in fits.items():
        if source.checkpoint.scales_actions:
            raise MarlStatsError("A particle world has no bounds to stretch to. Give `policy_args` another head.")
        fit.seating.report(f"{source.run.model}/{source.run.name}")
        if (recorded := source.checkpoint.scenario) and plain_scenario(recorded) != kind.name:
            warn(f"{source.full_label} records that it was trained on {recorded}, but plays {kind.name}.")
    policies = {source: in_world(source, fit, chosen.own[source], rules) for source, fit in fits.items()}
    report_meetings(fits, chosen, policies)
    world = (ParticleWorld if request.engine == "builtin" else Mpe2World)(scenario, rules)
    world.try_out()
    return WorldChoice(
        world=world,
        scenario=kind.name,
        rules=rules.name,
        rules_reason=chosen.reason,
        env_args=settings_of(scenario, rules),
        usual_steps=_usual_steps(request, sources),
        engine=request.engine,
        fingerprint=fingerprint,
        policies=policies,
        trained_under={source: own.name for source, own in chosen.own.items() if own != rules},
        unusual=unusual,
    )


def particle_worlds(request: Request, sources: Sequence[Source]) -> dict[Source, Hashable]:
    """For each source, a value that is the same for those that can share a store."""
    names = _scenario_names(request, sources)
    fits = _fits(request, names)
    stated = {name.kind.rule_set for name in names.values()}
    given = request.rules or (stated.pop() if len(stated) == 1 else None)
    inferred = {} if given else {source: one.rules for source, one in inferred_rules(names, fits).items()}
    usual = rules_named(given) if given else next(iter(inferred.values()), MPE2)
    with silenced():
        own = chosen_rules(given, names, fits).own if given else inferred
    worlds: dict[Source, Hashable] = {}
    for source, fit in fits.items():
        world = ParticleWorld(fit.scenario, rules := inferred.get(source, usual))
        shapes = shapes_of(in_world(source, fit, own.get(source, rules), rules), world.seats, source.full_label)
        seats = world.played_by([[shape] if shape else [] for shape in shapes]).seats
        steps = request.steps or source.checkpoint.steps or defaults.PARTICLE_STEPS
        worlds[source] = fit.scenario, rules, steps, tuple(seat.control_names for seat in seats)
    return worlds


def is_for_the_asked_world(request: Request, source: Source) -> bool:
    """Whether a source fits the scenario that is named for it, with just the settings that are given."""
    with suppress(MarlStatsError):
        if name := scenario_name(request, source):
            given = settings_for(source, name.kind, checked_settings(name.kind, request.env_args))
            return fits_as_it_is(source, name.kind(**given))
    return False


def scenario_name(request: Request, source: Source) -> ScenarioName | None:
    """The scenario that the request, the checkpoint or its folders name."""
    in_path = read_name(source.run.scenario or "")
    if text := request.scenario or source.checkpoint.scenario:
        name = scenario_asked_for(text) if request.scenario else scenario_named(text)
        # `--scenario simple_spread` on a folder called simple_spread_v2 does not lose the version.
        return in_path if in_path and in_path.kind is name.kind and name.version is None else name
    return scenario_named(source.run.scenario) if source.run.scenario else None


def _fingerprint(kind: type[Scenario]) -> str:
    """Empty for one of ours. It follows a user's module, and the bases and helpers that the class takes from others."""
    module = SCENARIOS.fingerprint(kind, kind)
    return f"{module}+{digest_of(kind, f'The scenario {kind.name}')[:16]}" if module else ""


def _scenario_names(request: Request, sources: Sequence[Source]) -> dict[Source, ScenarioName]:
    """A source whose scenario nothing names joins the others, where they have one between them."""
    own = {source: scenario_name(request, source) for source in sources}
    kinds = {name.kind for name in own.values() if name}
    shared = ScenarioName(next(iter(kinds)).name, next(iter(kinds)), None) if len(kinds) == 1 else None
    names = {}
    for source in sources:
        if not (name := own[source] or shared):
            fits = scenarios_for(source, list(SCENARIOS.values()))
            raise MarlStatsError(
                f"Nothing says which scenario {source.checkpoint.path} was trained on. Name it with `scenario` or "
                f"`env`; its sizes fit {' or '.join(fits) or 'none of the built-in scenarios'}."
            )
        names[source] = name
    return names


def _fits(request: Request, names: Mapping[Source, ScenarioName]) -> dict[Source, Fit]:
    """Those with the most actors go first, since they say most of the world."""
    fits: dict[Source, Fit] = {}
    first_of: dict[type[Scenario], Scenario] = {}
    for source in sorted(names, key=lambda source: -len(source.checkpoint.policies)):
        kind = names[source].kind
        fits[source] = fitted(source, kind, checked_settings(kind, request.env_args), first_of.get(kind))
        first_of.setdefault(kind, fits[source].scenario)
    return {source: fits[source] for source in names}


def _usual_steps(request: Request, sources: Sequence[Source]) -> int:
    """The episode length that the first source trained with."""
    steps = (sources[0].checkpoint.steps if sources else None) or defaults.PARTICLE_STEPS
    lengths = {source.checkpoint.steps: source for source in reversed(sources) if source.checkpoint.steps}
    if lengths.keys() - {steps} and not request.steps:
        there = joined(f"{source.full_label} with {length}" for length, source in reversed(lengths.items()))
        warn(f"All play {steps} steps, but not all trained with that length: {there}. `steps` changes it.")
    return steps


def _report_counts(scenario: Scenario, given: Mapping[str, float], sources: Sequence[Source]) -> str:
    """Say what the sizes have decided. Returns the settings that they have changed."""
    kind, first = type(scenario), max(sources, key=lambda source: len(source.checkpoint.policies))
    usual, widths = kind(**settings_for(first, kind, given)), fitting.observation_widths(scenario)
    fits = fitting.fitting_settings(kind, widths, given)
    others = [fitting.as_env_args(one, usual) for one in fits if one != scenario]
    if changed := fitting.changes(scenario, usual):
        limited = [fitting.as_env_args(one, usual) for one in fitting.limited_fits(kind, widths, given)]
        readings = [*appended_readings(first, usual), *limited[:2], *others[:4]]
        also = f" Its sizes also fit {'; or '.join(readings)}." if readings else ""
        usual_widths = fitting.observation_widths(usual)
        if len(widths) == len(usual_widths) and (extra := widths[0] - usual_widths[0]) > 0:
            also += (
                f" If it was trained in the usual world with {extra} inputs appended, such as other agents' actions, "
                "these numbers are wrong: seat it as a `Player` that appends them."
            )
        warn(f"The checkpoint is not for the usual {kind.name}, and is played with {describe(changed)}.{also}")
        return describe(changed)
    if others:
        note(
            f"Several settings have these sizes. Played with {describe(settings_of(usual))}; `env_args` chooses "
            f"another, such as {'; or '.join(others[:4])}."
        )
    elif (
        len(first.checkpoint.policies) < len(widths)
        and settings_of(usual).keys() - given.keys() - first.checkpoint.env_args.keys()
    ):
        note(f"Its sizes do not settle the world. Played with {describe(settings_of(usual))}; `env_args` changes that.")
    return ""
