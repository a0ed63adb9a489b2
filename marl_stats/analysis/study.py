"""Open the stores once for an analysis, and narrow them to what it is about."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

import xarray as xr
from toolz import groupby

from marl_stats import defaults
from marl_stats.analysis.cohorts import Cohort, Conditions, PlayedLineup, datasets_behind, gather
from marl_stats.analysis.doubts import mark_doubts
from marl_stats.analysis.groups import SELF_PLAY, group_of
from marl_stats.analysis.identities import SeatedRun, warn_of_models_that_share_runs
from marl_stats.analysis.scores import Scores
from marl_stats.errors import note, silenced, unknown, warn
from marl_stats.measures.chunks import facts_of
from marl_stats.measures.kernels import WorldFacts
from marl_stats.measures.metric import SELECTIONS, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import CUSTOM, natural_key, plain_scenario
from marl_stats.options import Runs, as_list
from marl_stats.store.datasets import datasets_of
from marl_stats.store.twins import with_twins


@dataclass(frozen=True)
class Study:
    """The stores that are analysed together, with their lineups sorted into cohorts."""

    datasets: Sequence[xr.Dataset]
    cohorts: Sequence[Cohort]
    radius: float = defaults.REACH_RADIUS
    progress: bool = False
    # The models that were asked for, and the cohorts before that choice: their opponents may be in the others.
    models: Sequence[str] = ()
    surrounding: Sequence[Cohort] = ()
    # Those that were played under an intervention, which are among `cohorts` only where there are no others.
    disturbed: Sequence[Cohort] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    _scores: dict[tuple, Scores] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        stores: Sequence[object],
        scenario: str | None = None,
        model: str | Iterable[str] | None = None,
        exclude_run: Runs = None,
        radius: float = defaults.REACH_RADIUS,
        progress: bool = False,
        *,
        uses_twins: bool = False,
        finds_twins: bool = True,
        rename: Mapping[str, str] | None = None,
    ) -> "Study":
        """With `uses_twins`, the analysis is one that sets disturbed episodes against undisturbed ones.

        Without `finds_twins`, it takes only the disturbed stores that it is given.
        """
        datasets = datasets_of(*(with_twins(stores, finds_more=finds_twins) if uses_twins else stores))
        rename = rename or {}
        cohorts = gather(datasets, as_list(exclude_run), rename)
        stored = {cohort.conditions.scenario for cohort in cohorts}
        if scenario:
            spellings = (scenario, plain_scenario(scenario), CUSTOM + scenario)
            scenario = next((name for name in spellings if name in stored), scenario)
            if scenario not in stored:
                raise unknown("scenario", scenario, dict.fromkeys(cohort.conditions.scenario for cohort in cohorts))
            cohorts = [cohort for cohort in cohorts if cohort.conditions.scenario == scenario]
        disturbed = [cohort for cohort in cohorts if cohort.intervention]
        asked_for = [cohort for cohort in disturbed if cohort.intervention and not cohort.intervention.is_reference]
        cohorts = [cohort for cohort in cohorts if not cohort.intervention] or asked_for or disturbed
        if asked_for and not (uses_twins or cohorts[0].intervention):
            note("Episodes under an intervention are left out. `marl-stats robustness` shows them.")
        with silenced():
            mark_doubts(datasets, disturbed)
        surrounding, models = cohorts, [rename.get(name, name) for name in as_list(model)]
        if models:
            with silenced():
                mark_doubts(datasets, surrounding)
            cohorts = _of_models(cohorts, models)
        mark_doubts(datasets, cohorts)
        for name, own in groupby(attrgetter("conditions.scenario"), cohorts).items():
            warn_of_models_that_share_runs(name, _seated_in(own))
        return cls(datasets, cohorts, radius, progress, models, surrounding, disturbed, rename)

    @property
    def used(self) -> list[xr.Dataset]:
        return [self.datasets[index] for index in datasets_behind(self.cohorts)]

    @property
    def courses(self) -> list[list[Cohort]]:
        """The cohorts, grouped so that those in one list differ only in their stage of training."""
        return list(groupby(lambda cohort: replace(cohort.conditions, checkpoint=""), self.cohorts).values())

    def only(self, cohorts: Iterable[Cohort]) -> "Study":
        return replace(self, cohorts=list(cohorts))

    def having(self, variable: str) -> "Study":
        """Only the episodes in stores that have this variable."""

        def kept(lineup: PlayedLineup) -> PlayedLineup:
            return replace(lineup, parts=[part for part in lineup.parts if variable in self.datasets[part.dataset]])

        cohorts = [
            replace(cohort, lineups=[one for one in map(kept, cohort.lineups) if one.parts]) for cohort in self.cohorts
        ]
        return self.only(cohort for cohort in cohorts if cohort.included)

    def of_single_models(self) -> "Study":
        """Without random players and meetings of models."""
        own = [one for one in self.cohorts if len({(run.model, run.stage) for run in one.included[0].seating}) == 1]
        return self.only(cohort for cohort in own if not cohort.included[0].seating[0].is_random)

    def latest(self) -> "Study":
        """Each model's final checkpoints; without those, the last stage that the most of its runs reached."""

        def own_teams(cohort: Cohort) -> int:
            return sum(group_of(lineup.seating) == SELF_PLAY for lineup in cohort.included)

        def age(cohort: Cohort) -> float:
            stage = cohort.conditions.checkpoint
            return int(stage) if stage.isdecimal() else math.inf

        def rank(cohort: Cohort) -> tuple[bool, int, float]:
            return age(cohort) == math.inf, own_teams(cohort), age(cohort)

        chosen = [max(stages, key=rank) for stages in self.courses]
        for cohort, stages in zip(chosen, self.courses, strict=True):
            if own_teams(cohort) < (most := max(map(own_teams, stages))):
                warn(
                    f"The final checkpoints of {cohort.conditions.model} have the own teams of only "
                    f"{own_teams(cohort)} of its {most} runs here. Collect without `run` for all of them."
                )
            later = [other.conditions.checkpoint for other in stages if age(other) > age(cohort)]
            if later:
                warn(
                    f"{cohort.conditions.model} is taken at checkpoint {cohort.conditions.checkpoint}, since fewer of "
                    f"its runs reached {max(later, key=natural_key)}. To see that stage, leave the others out with "
                    "`exclude_run`."
                )
        return self.only(chosen)

    def scores(self, *metrics: MetricLike) -> Scores:
        """The per-episode metrics of these cohorts. What was read for a wider selection is not read again."""
        used = frozenset(datasets_behind(self.cohorts))
        for (names, datasets), scores in self._scores.items():
            if names == metrics and used <= datasets:
                return scores
        self._scores[metrics, used] = Scores(self.datasets, self.cohorts, metrics, self.radius, self.progress)
        return self._scores[metrics, used]

    def read_together(self, *metrics: MetricLike) -> dict[str, MetricLike]:
        """Read all these metrics in one pass, for analyses that will each ask for one. Returns each by its name."""
        scores, used = self.scores(*metrics), frozenset(datasets_behind(self.cohorts))
        given = {metric_named(metric).name: metric for metric in metrics if metric not in SELECTIONS}
        found = {name: given.get(name, name) for table in scores.attributes.values() for name in table}
        self._scores.update({((metric,), used): scores.only(name) for name, metric in found.items()})
        return found

    def dataset(self, cohort: Cohort, *needs: str) -> xr.Dataset | None:
        """One of the cohort's datasets that has these variables."""
        found = (self.datasets[part.dataset] for lineup in cohort.included for part in lineup.parts)
        return next((dataset for dataset in found if all(name in dataset for name in needs)), None)

    def facts(self, cohort: Cohort) -> WorldFacts:
        return facts_of(self.datasets[cohort.included[0].parts[0].dataset], self.radius)


def _of_models(cohorts: Sequence[Cohort], names: Sequence[str]) -> list[Cohort]:
    """The cohorts of these models, in their order. A model that has none of its own brings its meetings."""
    there = groupby(attrgetter("conditions.model"), cohorts)
    chosen: dict[Conditions, Cohort] = {}
    for name in names:
        own = there.get(name) or [one for one in cohorts if any(run.model == name for run in one.included[0].seating)]
        if not own:
            raise unknown("model", name, there)
        chosen |= {cohort.conditions: cohort for cohort in own}
    return list(chosen.values())


def _seated_in(cohorts: Iterable[Cohort]) -> set[SeatedRun]:
    return {seated for cohort in cohorts for lineup in cohort.included for seated in lineup.seating}
