"""Work out which rule set checkpoints were trained under."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import listed
from marl_stats.planning.source import Source, last_of_each_run
from marl_stats.planning.trials import MOST_AGENTS, trials
from marl_stats.planning.worlds.particle_fit import Fit
from marl_stats.worlds.particle.rules import MPE2, RULES, Rules, rules_named
from marl_stats.worlds.particle.versions import ScenarioName


@dataclass(frozen=True)
class Inferred:
    """A checkpoint's rule set, the reason for it, and what the user is told."""

    rules: Rules
    reason: str
    doubt: str = ""
    finding: str = ""


def chosen_rules(
    given: str | None, names: Mapping[Source, ScenarioName], fits: Mapping[Source, Fit]
) -> tuple[Rules, str]:
    """The rule set for these sources together, and the reason for it."""
    if given:
        rules = rules_named(given)
        if recorded := {source.checkpoint.rules for source in fits} - {None, rules.name}:
            warn(f"`rules={rules.name!r}` overrides the {min(map(str, recorded))} rules that the checkpoints record.")
        return rules, "given by --rules"
    if not fits:
        return MPE2, "the newest, since there is no checkpoint"
    if not (inferred := inferred_rules(names, fits)):
        raise MarlStatsError(
            f"Nothing says which version of the particle world {next(iter(fits)).checkpoint.path} was trained in, and "
            f"versions mirror each other's moves. Add `rules='{'|'.join(RULES)}'`: mpe2 is PettingZoo since 1.24.3, "
            "and openai the original. `marl-stats inspect` tries each against random play."
        )
    first, chosen = next(iter(inferred.items()))
    for source, other in inferred.items():
        if other.rules != chosen.rules:
            raise MarlStatsError(
                f"{first.full_label} and {source.full_label} cannot play together: one has the {chosen.rules.name} "
                f"rules ({chosen.reason}) and the other {other.rules.name} ({other.reason}). Collect them apart, or "
                "choose one with `rules`."
            )
    for doubt in dict.fromkeys(one.doubt for one in inferred.values() if one.doubt):
        warn(doubt)
    for finding in dict.fromkeys(one.finding for one in inferred.values() if one.finding):
        note(finding)
    if silent := [source.full_label for source in fits if source not in inferred]:
        note(f"{listed(silent, most=3)} does not say its rule set, and plays under that of {first.full_label}.")
    return chosen.rules, chosen.reason


def inferred_rules(names: Mapping[Source, ScenarioName], fits: Mapping[Source, Fit]) -> dict[Source, Inferred]:
    """For each source whose file, folder or format says anything of its rule set."""
    inferred, torn = {}, []
    for source, name in names.items():
        checkpoint = source.checkpoint
        if checkpoint.rules:
            inferred[source] = Inferred(rules_named(checkpoint.rules), "recorded in the checkpoint")
        elif possible := name.possible_rules():
            inferred[source] = Inferred(possible[0], f"from the version in {name.text}")
            if len(possible) > 1 and not all(policy.discrete for policy in checkpoint.policies):
                torn.append(source)
        elif checkpoint.usual_rules:
            inferred[source] = Inferred(rules_named(checkpoint.usual_rules), f"usual for {checkpoint.format}")
    # Early checkpoints may play badly under any rules, so each run's last one speaks for it.
    tried = {(one.run.model, one.run.name): _by_trial(one, names[one], fits[one]) for one in last_of_each_run(torn)}
    for source in torn:
        peers = {one.rules: one for (model, _), one in tried.items() if one and model == source.run.model}
        of_its_model = next(iter(peers.values())) if len(peers) == 1 else None
        inferred[source] = tried[source.run.model, source.run.name] or of_its_model or _in_doubt(names[source])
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
