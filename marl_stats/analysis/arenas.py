"""All that was played in one world, whichever models, stages and stores it came from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolz import groupby

from marl_stats.analysis.cohorts import Cohort, PlayedLineup, datasets_behind
from marl_stats.analysis.identities import SeatedRun, Seating
from marl_stats.analysis.study import Study
from marl_stats.measures.metric import HIGHER, LOWER, METRICS, NEITHER
from marl_stats.measures.table import Column
from marl_stats.naming import FINAL, natural_key
from marl_stats.store.datasets import manifest_of
from marl_stats.store.manifest import CALLABLE, Manifest


@dataclass(frozen=True)
class Arena:
    """A world's lineups as one cohort. Its baselines are the players that are no training runs."""

    cohort: Cohort
    baselines: frozenset[SeatedRun]
    manifests: Sequence[Manifest]
    # The models that the question is about. Without any, it is about all.
    models: Sequence[str] = ()

    def cohort_of(self, player: SeatedRun) -> Cohort:
        """The cohort that a row about this player names."""
        conditions = replace(self.cohort.conditions, model=player.model, checkpoint=player.stage)
        return replace(
            self.cohort, conditions=conditions if self.cohort.has_opponents else replace(conditions, mix_by="seat")
        )

    def is_meant(self, player: SeatedRun) -> bool:
        return not self.models or player.model in self.models or player in self.baselines

    def in_order(self, players: Iterable[SeatedRun]) -> list[SeatedRun]:
        """By model as they were asked for, then by stage and run, with the baselines last."""

        def place(player: SeatedRun) -> tuple:
            asked = self.models.index(player.model) if player.model in self.models else 0
            return player in self.baselines, asked, natural_key(player.model), age_of(player), natural_key(player.run)

        return sorted(players, key=place)

    def for_each_side(self, column: Column) -> Iterator[Column]:
        """A column of the whole world belongs to every side, and what is better for one is worse for the others."""
        if column.side or not self.cohort.has_opponents:
            yield replace(column, side=column.side or self.cohort.sides[0])
            return
        viewpoint = METRICS[column.metric].side if column.metric in METRICS else None
        for side in dict.fromkeys(self.cohort.sides):
            if viewpoint not in self.cohort.sides or column.direction is NEITHER:
                direction = NEITHER
            else:
                direction = HIGHER if (column.direction is HIGHER) == (side == viewpoint) else LOWER
            yield replace(column, side=side, direction=direction)


def age_of(player: SeatedRun) -> float:
    """Its stage of training as a number."""
    return int(player.stage) if player.stage.isdecimal() else math.inf


def at_their_latest(players: Iterable[SeatedRun]) -> list[SeatedRun]:
    """Each model's final checkpoints; without those, the last stage that the most of its runs reached."""
    latest = []
    for own in groupby(lambda player: player.model, players).values():
        stages = groupby(age_of, own)
        _, _, age = max((age == math.inf, len(runs), age) for age, runs in stages.items())
        latest += stages[age]
    return latest


def arenas_of(study: Study) -> list[Arena]:
    """An arena for each world in which the study's cohorts were played."""
    worlds = {cohort.conditions.world for cohort in study.cohorts}
    cohorts = [cohort for cohort in study.surrounding if cohort.conditions.world in worlds]
    alike = groupby(lambda cohort: (cohort.conditions.world, cohort.agents, cohort.sides), cohorts)
    return [_arena(study, own) for own in alike.values()]


def _arena(study: Study, cohorts: Sequence[Cohort]) -> Arena:
    first = cohorts[0]
    manifests = [manifest_of(study.datasets[index]) for index in datasets_behind(cohorts)]
    sources = {source.weights: source for manifest in manifests for source in manifest.sources}
    stand_ins = {
        (source.weights, agent): SeatedRun(name, name, FINAL, name)
        for manifest in manifests
        for source in manifest.sources
        for agent, name in (source.stand_ins or {}).items()
    }
    lineups: dict[Seating, PlayedLineup] = {}
    for lineup in (lineup for cohort in cohorts for lineup in cohort.included):
        seats = zip(lineup.seating, first.agents, strict=True)
        seating = tuple(stand_ins.get((one.weights, agent), one) for one, agent in seats)
        known = lineups.setdefault(seating, replace(lineup, seating=seating, parts=[]))
        known.parts += [part for part in lineup.parts if all(part is not other for other in known.parts)]

    players = {one for seating in lineups for one in seating}
    baselines = {one for one in players if one.is_random or one in stand_ins.values()}
    # Several callables under one model's name are its runs, and one alone is a script.
    alone = (runs[0] for runs in groupby(lambda one: one.model, players - baselines).values() if len(runs) == 1)
    scripted = {one for one in alone if one.weights in sources and sources[one.weights].format == CALLABLE}
    if players - baselines - scripted:
        baselines |= scripted
    cohort = Cohort(first.conditions.world, first.agents, first.sides, list(lineups.values()))
    return Arena(cohort, frozenset(baselines), manifests, study.models)
