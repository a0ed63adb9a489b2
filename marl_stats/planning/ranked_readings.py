"""Try the plausible readings of a plain actor under each rule set, and rank them by their lead over random play."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolz import groupby

from marl_stats.checkpoints.readings import USUAL_ACTIVATIONS, USUAL_HEADS
from marl_stats.errors import MarlStatsError, silenced
from marl_stats.planning.source import Source
from marl_stats.planning.stages import Loader
from marl_stats.planning.trials import MOST_AGENTS, trials
from marl_stats.planning.worlds.particle_fit import Fit, scenarios_for
from marl_stats.progress import tracked
from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import Scenario

EPISODES = 100
_CHOICES = {"activation": USUAL_ACTIVATIONS, "head": USUAL_HEADS}
Words = dict[str, str]
_APPENDINGS: tuple[Words, ...] = ({}, {"append": "id"}, {"append": "last_action,id"}, {"append": "last_action"})


def some_reading(missing: Sequence[str]) -> Words:
    """Words under which a checkpoint loads, so that its sizes can be seen."""
    return {key: "none" if key == "head" else _CHOICES[key][0] for key in missing}


def fitting_inputs(source: Source, loader: Loader, kinds: Sequence[type[Scenario]]) -> list[tuple[Words, Fit]]:
    """Each scenario that a source fits, as it is or with something appended to its observations."""
    found: list[tuple[Words, Fit]] = []
    is_said = source.checkpoint.whole_team or "append" in source.checkpoint.reading
    paddings = [words | {"pad": "true"} for words in _APPENDINGS]
    for words in [{}] if is_said else [*_APPENDINGS, *paddings]:
        open_kinds = [
            kind for kind in kinds if "pad" not in words or not any(type(fit.scenario) is kind for _, fit in found)
        ]
        found += [(words, fit) for fit in scenarios_for(_read(source, loader, words), open_kinds).values()]
    return found


def ranked_readings(
    source: Source, loader: Loader, missing: Sequence[str], fits: Sequence[tuple[Words, Fit]], progress: bool
) -> list[dict[str, Any]]:
    """A row for each reading and rule set, the best first."""
    blanks = [dict(zip(missing, own, strict=True)) for own in itertools.product(*(_CHOICES[key] for key in missing))]
    jobs = []
    for inputs, fit in fits:
        teams = []
        for words in blanks if len(fit.scenario.agents) <= MOST_AGENTS else ():
            # A graph that ends in a function of its own rules some heads out.
            with suppress(MarlStatsError):
                own = scenarios_for(_read(source, loader, words | inputs), [type(fit.scenario)])
                teams += [(words | inputs, one.seating.policies) for one in own.values()]
        for alike in groupby(lambda pair: pair[0].get("head") == "logits", teams).values():
            jobs += [(fit.scenario, rules, alike) for rules in RULES.values()]
    rows = []
    for scenario, rules, alike in tracked(jobs, "Readings", len(jobs), shown=progress):
        with suppress(MarlStatsError):
            found = trials(scenario, rules, [team for _, team in alike], episodes=EPISODES)
            rows += [
                {
                    "scenario": scenario.name,
                    "policy_args": words,
                    "rules": rules.name,
                    "lead": sum(trial.score - trial.random for trial in sides),
                    "sides": [trial.as_row() for trial in sides],
                }
                for (words, _), sides in zip(alike, found, strict=True)
            ]
    return sorted(rows, key=lambda row: -row["lead"])


def _read(source: Source, loader: Loader, words: Mapping[str, str]) -> Source:
    with silenced():
        return replace(loader, policy_args={**loader.policy_args, **words}).source(source.run, source.stage)
