"""Run each analysis that a study allows, and make a section of its tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import count

from marl_stats import defaults
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.communication import communication_of
from marl_stats.analysis.comparison import comparison_where_alike
from marl_stats.analysis.cross_play import MATRIX, cross_play_of, with_meetings_joined
from marl_stats.analysis.definitions import with_definitions_in
from marl_stats.analysis.entries import LEARNING
from marl_stats.analysis.groups import CROSS_MODEL, CROSS_MODEL_MIXED, CROSS_STAGE
from marl_stats.analysis.picking import pick_episode
from marl_stats.analysis.ranking import ranking_of
from marl_stats.analysis.robustness import robustness_of, twins_of
from marl_stats.analysis.showcase import showcase
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import summary_of
from marl_stats.errors import Unavailable, silenced
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import RANDOM
from marl_stats.report import wording
from marl_stats.report.behaviour import behaviour_tables
from marl_stats.report.replays import Replay, clips_of_cells, replay_of_cohort, replay_of_matrix, replay_of_twins
from marl_stats.report.tables.communication import UNTESTED, speaker_tables
from marl_stats.report.tables.comparison import comparison_tables
from marl_stats.report.tables.cross_play import cross_play_tables, grid_of
from marl_stats.report.tables.definitions import definition_of
from marl_stats.report.tables.overview import overview_tables
from marl_stats.report.tables.ranking import ranking_tables
from marl_stats.report.tables.robustness import robustness_tables
from marl_stats.report.tables.table import Table
from marl_stats.report.terms import terms_in
from marl_stats.report.values import FACETS, MODEL, SCENARIO, SIDE, Exhibit, Section
from marl_stats.store.manifest import WorldKind

_ANY_METRIC = (SCENARIO, MODEL, SIDE)
_MEETINGS = (CROSS_MODEL, CROSS_MODEL_MIXED, CROSS_STAGE)


class Sections:
    """`makers` give the sections in their order, and fill `replays` as they go."""

    def __init__(self, study: Study, further_metrics: Sequence[MetricLike]) -> None:
        self._study, self._latest = study, study.latest()
        self._asked = ("headline", *further_metrics)
        found = study.read_together(*self._asked)
        self._summary = summary_of(self._latest, *self._asked)
        # What stands for each metric in an analysis, by its name. The return comes first wherever there is one.
        self.metrics = {name: found[name] for name in sorted(found, key=lambda name: name != "return")}
        defined = with_definitions_in(self._latest.scores(*self._asked).attributes.values())
        self._definitions = {row.metric: f"{row.metric}: {definition_of(row)}" for row in defined.itertuples()}
        self._keys = (f"exhibit{number}" for number in count(1))
        self.replays: dict[str, Replay] = {}

    @property
    def makers(self) -> list[Callable[[], Iterable[Section]]]:
        return [
            *(self._scores, self._comparison, self._ranking, self._cross_play),
            *(self._robustness, self._communication, self._behaviour),
        ]

    def _scores(self) -> Iterator[Section]:
        question = "How well does each model do, in its own teams and in mixed ones?"
        yield self._section("Scores", question, map(self._exhibit, overview_tables(self._summary)))

    def _comparison(self) -> Iterator[Section]:
        tables: list[Table] = []
        for place, metric in enumerate(self.metrics.values()):
            # A warning about the first metric stands for the others, which would repeat it.
            with suppress(Unavailable), silenced() if place else nullcontext():
                tables += comparison_tables(comparison_where_alike(self._study, metric))
        curves = [table for table in tables if table.source[0]["statistic"] == LEARNING]
        contests = [table for table in tables if table.source[0]["statistic"] != LEARNING]
        yield self._section("Comparison", "Which model is better?", map(self._exhibit, contests))
        yield self._section("Learning", "How do the scores change during training?", map(self._exhibit, curves))

    def _ranking(self) -> Iterator[Section]:
        """By one metric, whichever is chosen: Nash ratings for them all would take most of a report's time."""
        for metric in list(self.metrics.values())[:1]:
            with suppress(Unavailable):
                tables = ranking_tables(ranking_of(self._study, metric))
                question = "Which runs and models do best, against common opponents or as partners of strangers?"
                yield self._section("Ranking", question, (self._exhibit(one, facets=_ANY_METRIC) for one in tables))

    def _cross_play(self) -> Iterator[Section]:
        exhibits, joined = [], with_meetings_joined(self._latest)
        for cohort in joined.cohorts:
            with suppress(Unavailable):
                tables = cross_play_tables(cross_play_of(joined.only([cohort]), *self._asked))
                exhibits += self._with_replays(cohort, tables)
        yield self._section("Cross-play", "Who does well with whom, or against whom?", exhibits)

    def _with_replays(self, cohort: Cohort, tables: Sequence[Table]) -> list[Exhibit]:
        """All matrices of a cohort share its clips, though each has its own order."""
        exhibits = list(map(self._exhibit, tables))
        if not tables or tables[0].source[0]["view"] != MATRIX:
            return exhibits
        replay, places = replay_of_matrix(self._latest, cohort, self._asked)
        if (name := self._kept(replay)) is None:
            return exhibits
        return [replace(one, replay=name, cells=clips_of_cells(grid_of(one.table.source), places)) for one in exhibits]

    def _robustness(self) -> Iterator[Section]:
        with suppress(Unavailable):
            exhibits = list(map(self._exhibit, robustness_tables(robustness_of(self._study, *self._asked))))
            disturbed = {usual.conditions for _, usual in twins_of(self._study)}
            for cohort in (cohort for cohort in self._latest.cohorts if cohort.conditions in disturbed):
                if replay := self._kept(replay_of_twins(self._latest, cohort, self._asked)):
                    exhibits.append(self._exhibit(_heading(cohort, "one start under each intervention"), replay))
            yield self._section("Robustness", "What changes when episodes are disturbed?", exhibits)

    def _communication(self) -> Iterator[Section]:
        with suppress(Unavailable):
            spoken = communication_of(_single_models_if_any(self._latest))
            tables = [*speaker_tables(spoken), *overview_tables(spoken.listening, shows_zero=True)]
            # The listening tests are shown whichever metric is chosen.
            exhibits = [self._exhibit(table, facets=_ANY_METRIC) for table in tables]
            section = self._section("Communication", "What do agents say, and is it heard?", exhibits)
            yield replace(section, remarks=[*spoken.findings, *([] if len(spoken.listening) else [UNTESTED])])

    def _behaviour(self) -> Iterator[Section]:
        exhibits = []
        for cohort in _single_models_if_any(self._latest).cohorts:
            exhibits.append(self._episode(cohort))
            exhibits += map(self._exhibit, behaviour_tables(self._latest, cohort, self._asked))
        yield self._section("Behaviour", "What do the agents do?", exhibits)

    def _episode(self, cohort: Cohort) -> Exhibit:
        heading = _heading(cohort, "one episode")
        if replay := self._kept(replay_of_cohort(self._latest, cohort, self._asked)):
            return self._exhibit(heading, replay)
        from marl_stats.report.animation.replay import gif_of

        try:
            shown = showcase(self._latest, cohort, needs=())
            gif = gif_of(shown, pick_episode(shown, "median", radius=self._study.radius), defaults.FPS)
            return replace(self._exhibit(heading), gif=gif)
        except Unavailable:
            sentence = "There are no stored positions or images to animate."
            if WorldKind.of(cohort.conditions.rules) is WorldKind.GYMNASIUM:
                sentence += " Collect it with --save-images, or let `marl-stats replay` render it."
            return self._exhibit(replace(heading, notes=[sentence]))

    def _kept(self, replay: Replay | None) -> str | None:
        if replay is None:
            return None
        name = f"replay{len(self.replays) + 1}"
        self.replays[name] = replay
        return name

    def _exhibit(self, table: Table, replay: str | None = None, facets: Sequence[str] = FACETS) -> Exhibit:
        about = {facet: values for facet in facets if (values := _values_of(facet, table.source))}
        definition = self._definitions.get(table.source[0].get("metric"), "") if table.source else ""
        return Exhibit(next(self._keys), table, about, definition, replay)

    def _section(self, title: str, question: str, exhibits: Iterable[Exhibit]) -> Section:
        exhibits = list(exhibits)
        return Section(title, question, exhibits, terms_in(exhibit.table for exhibit in exhibits))


def _values_of(facet: str, rows: Sequence[wording.Row]) -> list[str]:
    if facet == MODEL:
        # A meeting's name is no model's, but a matrix names those that met.
        own = (row["model"] for row in rows if row.get("group") not in _MEETINGS and not row.get("row_model"))
        values = [*own, *(row.get(key) for row in rows for key in ("row_model", "column_model"))]
    else:
        values = [row.get(facet) for row in rows]
    return [value for value in dict.fromkeys(values) if value not in (None, RANDOM, "team")]


def _heading(cohort: Cohort, what: str) -> Table:
    row = cohort.conditions.as_row()
    return Table(f"{wording.title_of(row)}, {what}", wording.conditions_of(row), [], [], source=[row])


def _single_models_if_any(study: Study) -> Study:
    """The study without baselines and lineups of several models, unless it has nothing else."""
    own = study.of_single_models()
    return own if own.cohorts else study
