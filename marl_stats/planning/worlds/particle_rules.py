"""Work out which rule set checkpoints were trained under."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from marl_stats.checkpoints.format import STATED
from marl_stats.checkpoints.readings import words_for
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import listed
from marl_stats.planning.source import Source, last_of_each_run
from marl_stats.planning.trials import MOST_AGENTS, trials
from marl_stats.planning.worlds.particle_fit import Fit
from marl_stats.store.manifest import GIVEN_RULES
from marl_stats.worlds.particle.rules import MPE2, RULES, Rules, rules_named
from marl_stats.worlds.particle.versions import ScenarioName


@dataclass(frozen=True)
class Inferred:
    """A checkpoint's rule set, the reason for it, and what the user is told."""

    rules: Rules
    reason: str
    doubt: str = ""
    finding: str = ""


@dataclass(frozen=True)
class RulesChoice:
    """The world's rule set, the reason for it, and the one that each source learned under."""

    rules: Rules
    reason: str
    own: Mapping[Source, Rules]


def chosen_rules(given: str | None, names: Mapping[Source, ScenarioName], fits: Mapping[Source, Fit]) -> RulesChoice:
    """The given rule set, or else that of the first source that says anything of its own."""
    if given:
        rules = rules_named(given)
        return RulesChoice(rules, GIVEN_RULES, _own_under(rules, list(fits)))
    if not fits:
        return RulesChoice(MPE2, "the newest, since there is no checkpoint", {})
    if not (inferred := inferred_rules(names, fits)):
        raise MarlStatsError(
            f"Nothing says which version of the particle world {next(iter(fits)).checkpoint.path} was trained in, and "
            f"versions mirror each other's moves. Add `rules='{'|'.join(RULES)}'`: mpe2 is PettingZoo since 1.24.3, "
            "and openai the original. `marl-stats inspect` tries each against random play."
        )
    first, chosen = next(iter(inferred.items()))
    for doubt in dict.fromkeys(one.doubt for one in inferred.values() if one.doubt):
        warn(doubt)
    for finding in dict.fromkeys(one.finding for one in inferred.values() if one.finding):
        note(finding)
    if silent := [source.full_label for source in fits if source not in inferred]:
        note(
            f"Nothing says the rule set of {listed(silent, most=3)}, so it is taken to be that of {first.full_label}. "
            f"For another, add {words_for('trained_under', 'RULES')}."
        )
    return RulesChoice(chosen.rules, chosen.reason, {source: inferred.get(source, chosen).rules for source in fits})


def _own_under(given: Rules, sources: Sequence[Source]) -> dict[Source, Rules]:
    """For one trainer's checkpoints, `rules` says what they learned under. Where trainers meet, it picks the world."""
    origins = {(source.checkpoint.format, source.checkpoint.rules) for source in sources}
    own = {source: rules_named(source.checkpoint.rules or given.name) for source in sources}
    if len(origins) > 1 or any(source.checkpoint.rules_reason == STATED for source in sources):
        return own
    if recorded := {rules.name for rules in own.values()} - {given.name}:
        warn(
            f"`rules={given.name!r}` overrides the {min(recorded)} rules that the checkpoints record, and their "
            f"actions are sent as they are. To have them translated, add {words_for('trained_under', min(recorded))}."
        )
    return dict.fromkeys(sources, given)


def inferred_rules(names: Mapping[Source, ScenarioName], fits: Mapping[Source, Fit]) -> dict[Source, Inferred]:
    """For each source whose file, folder or format says anything of its rule set."""
    inferred, torn = {}, []
    for source, name in names.items():
        checkpoint = source.checkpoint
        if checkpoint.rules:
            inferred[source] = Inferred(rules_named(checkpoint.rules), checkpoint.rules_reason)
        elif possible := name.possible_rules():
            inferred[source] = Inferred(possible[0], f"from the version in {name.text}")
            if len(possible) > 1 and not all(policy.discrete for policy in checkpoint.policies):
                torn.append(source)
        elif checkpoint.usual_rules:
            inferred[source] = Inferred(rules_named(checkpoint.usual_rules), f"usual for {checkpoint.format}")
    # Early checkpoints may play badly under any rules, so each run's last one speaks for it.
    tried = {one.run.full_name: _by_trial(one, names[one], fits[one]) for one in last_of_each_run(torn)}
    for source in torn:
        peers = {one.rules: one for (_, model, _), one in tried.items() if one and model == source.run.model}
        of_its_model = next(iter(peers.values())) if len(peers) == 1 else None
        inferred[source] = tried[source.run.full_name] or of_its_model or _in_doubt(names[source])
    return inferred


def _by_trial(source: Source, name: ScenarioName, fit: Fit) -> Inferred | None:
    """Of two rule sets that mirror each other, the one under which the team is not clearly worse than random play."""
    worse = {}
    with suppress(MarlStatsError):
        for rules in name.possible_rules() if len(fit.scenario.agents) <= MOST_AGENTS else ():
            (found,) = trials(fit.scenario, rules, [fit.seating.policies])
            worse[rules] = next((trial for trial in found if trial.is_worse), None)
    sound = [rules for rules, trial in worse.items() if trial is None]
    if len(worse) != 2 or len(sound) != 1:
        return None
    ((other, trial),) = ((rules, trial) for rules, trial in worse.items() if trial)
    finding = (
        f"{name.text} fits two rule sets that mirror each other's moves. Under {other.name}, {source.full_label} is "
        f"clearly worse than random play ({trial.score:.1f} against {trial.random:.1f}), so {sound[0].name} is used."
    )
    return Inferred(sound[0], f"from the version in {name.text}, and a trial", finding=finding)


def _in_doubt(name: ScenarioName) -> Inferred:
    likelier, other = name.possible_rules()
    doubt = (
        f"{name.text} with continuous actions fits two rule sets that mirror each other's moves, and "
        f"{likelier.name} is used. For PettingZoo 1.23.0 to 1.24.2, add `rules={other.name!r}`."
    )
    return Inferred(likelier, f"from the version in {name.text}", doubt)
