"""The tables, figures, export and report that a study makes from its stores."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from marl_stats.analysis.communication import communication_of
from marl_stats.analysis.comparison import comparison_of, comparison_where_alike
from marl_stats.analysis.cross_play import cross_play_of, with_meetings_joined
from marl_stats.analysis.ranking import ranking_of
from marl_stats.analysis.robustness import robustness_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import summary_of
from marl_stats.errors import Unavailable, note, silenced, warn
from marl_stats.interchange.episodes import write_parquet
from marl_stats.interchange.files import replacing, write_text
from marl_stats.interchange.text import to_csv
from marl_stats.measures.metric import SELECTIONS
from marl_stats.naming import joined
from marl_stats.report.contents import report_of
from marl_stats.report.html.page import page
from marl_stats.report.tables.communication import as_one_frame, communication_tables
from marl_stats.report.tables.comparison import comparison_tables
from marl_stats.report.tables.cross_play import cross_play_tables
from marl_stats.report.tables.ranking import ranking_tables
from marl_stats.report.tables.robustness import robustness_tables
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import Table, latex
from marl_stats.store.metadata import root_file
from marl_stats.studies.file import OWN_FILE, StudyFile
from marl_stats.studies.ledger import Ledger

_REPORT = "report.html"


class Products:
    """Warnings about the stores are left to the report, which would repeat them."""

    def __init__(self, file: StudyFile, stores: Sequence[Path], *, progress: bool) -> None:
        self._file, self._stores, self._progress = file, stores, progress
        self._ledger = Ledger(file.out)

    def write(self) -> Path:
        """Make whatever is not up to date, and return the report's path."""
        file, ledger = self._file, self._ledger
        # A root's metadata has a checksum of every chunk.
        roots = [[str(store), hashlib.sha256(root_file(store).read_bytes()).hexdigest()] for store in self._stores]
        data, shown = [roots, file.exclude_run], [roots, file.exclude_run, file.rename]
        # A metric of the user's own may have been edited.
        metrics = [uuid.uuid4() if ":" in name and "=" not in name else name for name in file.metrics]
        products: dict[str, tuple[object, Callable[[], Iterable[Path]]]] = {
            "the report": ([shown, metrics, file.title], self._report),
            "the tables": ([shown, metrics, file.compare], self._tables),
            **{f"the {kind} figures": (shown, partial(self._figures, kind)) for kind in file.figures},
            "the export": ([data, metrics], self._export),
        }
        made = [name for name, (inputs, write) in products.items() if ledger.make(name, inputs, write)]
        ledger.keep_only([*products, OWN_FILE])
        note(f"Wrote {joined(made)} under {file.out}." if made else f"The results under {file.out} are up to date.")
        return file.out / _REPORT

    def _opened(self, rename: Mapping[str, str], models: Sequence[str] = ()) -> Study:
        # The stores of interventions that the file no longer asks for still lie beside the others.
        excluded = self._file.exclude_run
        return Study.of(self._stores, None, models, excluded, uses_twins=True, finds_twins=False, rename=rename)

    @cached_property
    def _study(self) -> Study:
        with silenced():
            return self._opened(self._file.rename)

    def _report(self) -> Iterator[Path]:
        file, opened = self._file, partial(self._opened, self._file.rename)
        report = report_of(opened, file.title, file.exclude_run, file.metrics, file.out, progress=self._progress)
        yield write_text(self._ledger.place_for(_REPORT), page(report))

    def _tables(self) -> Iterator[Path]:
        """As LaTeX, and with all their rows as CSV."""
        with silenced():
            results = list(self._results())
        for name, frame, tables in results:
            yield write_text(self._ledger.place_for(f"{name}.tex"), latex(tables))
            yield write_text(self._ledger.place_for(f"{name}.csv"), to_csv(frame))

    def _results(self) -> Iterator[tuple[str, pd.DataFrame, Sequence[Table]]]:
        """Each analysis that the stores allow."""
        file, study, latest = self._file, self._study, self._study.latest()
        study.read_together("headline", *file.metrics)
        summary = summary_of(latest, "headline", *file.metrics)
        yield "summary", summary, summary_tables(summary)
        analyses: dict[str, tuple[Callable[[str], pd.DataFrame], Callable[[pd.DataFrame], Sequence[Table]]]] = {
            "comparison": (partial(comparison_where_alike, study), comparison_tables),
            "ranking": (partial(ranking_of, study), ranking_tables),
            "crossplay": (partial(cross_play_of, with_meetings_joined(latest)), cross_play_tables),
            "robustness": (partial(robustness_of, study), robustness_tables),
        }
        if file.compare:
            compared = self._opened(file.rename, file.compare)
            analyses["comparison"] = partial(comparison_of, compared, bounds={}), comparison_tables
        metrics = dict.fromkeys(["return", *(name for name in file.metrics if name not in SELECTIONS)])
        for name, (analyse, tables_of) in analyses.items():
            frames = []
            for metric in metrics:
                try:
                    frames.append(analyse(metric))
                except Unavailable:
                    # A comparison that was asked for is not left out in silence.
                    if (name, metric) == ("comparison", "return") and file.compare:
                        raise
            if frames:
                yield name, pd.concat(frames, ignore_index=True), [one for own in frames for one in tables_of(own)]
        with suppress(Unavailable):
            spoken = communication_of(latest.of_single_models())
            yield "communication", as_one_frame(spoken), communication_tables(spoken)

    def _figures(self, kind: str) -> Iterator[Path]:
        from marl_stats.report.figures.kinds import figures_of, save_figure
        from marl_stats.report.figures.style import FigureOptions

        try:
            figures = figures_of(self._study, kind, FigureOptions(title=False))
        except Unavailable as refusal:
            warn(f"There are no {kind} figures. {refusal}")
            return
        for name, figure in figures.items():
            yield save_figure(figure, self._ledger.place_for(f"figures/{name}.pdf"))

    def _export(self) -> Iterator[Path]:
        """It is data for other tools, so it keeps the stored names."""
        target = self._ledger.place_for("episodes.parquet")
        with silenced(), replacing(target) as draft:
            study = self._opened({})
            write_parquet(study, study.scores("all", *self._file.metrics), draft)
        yield target
