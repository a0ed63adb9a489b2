"""Bring policies that learned under other rule sets into the chosen world."""

from collections.abc import Mapping, Sequence

from toolz import groupby

from marl_stats.errors import note, warn
from marl_stats.naming import joined, listed
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.particle_fit import Fit
from marl_stats.planning.worlds.particle_rules import RulesChoice
from marl_stats.policies.policy import Policy
from marl_stats.policies.translated import Translated
from marl_stats.worlds.interface import PolicyShape
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.translation import lasting_differences, translation_for


def in_world(source: Source, fit: Fit, own: Rules, world: Rules) -> list[Policy | None]:
    """A source's policies, with their actions translated where they would mean something else."""
    policies = list(fit.seating.policies)
    for seat, policy in enumerate(policies):
        if policy and own != world:
            shape = PolicyShape(policy.outputs, policy.discrete, source.full_label)
            if found := translation_for(fit.scenario, seat, shape, own, world):
                policies[seat] = Translated(policy, *found)
    return policies


def report_meetings(
    fits: Mapping[Source, Fit], choice: RulesChoice, policies: Mapping[Source, Sequence[Policy | None]]
) -> None:
    """Say whose actions are translated, and warn of what cannot be."""
    visitors = [source for source in fits if choice.own[source] != choice.rules]
    for own, sources in groupby(choice.own.get, visitors).items():
        who = listed(dict.fromkeys(source.full_label for source in sources), most=3)
        played = [policy for source in sources for policy in policies[source] if policy]
        is_changed = any(list(policies[source]) != list(fits[source].seating.policies) for source in sources)
        how = "are translated" if is_changed else "mean the same"
        note(f"{who} learned under the {own.name} rules. Its actions {how} in this world's, {choice.rules.name}.")
        continuous = not all(policy.discrete for policy in played)
        if differences := lasting_differences(fits[sources[0]].scenario, own, choice.rules, continuous=continuous):
            warn(
                f"Under {choice.rules.name}, {who} meets differences from {own.name} that cannot be translated: "
                f"{joined(differences)}. `rules={own.name!r}` plays in its world instead."
            )
