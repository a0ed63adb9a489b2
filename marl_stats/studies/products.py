"""The tables, figures, export and report that a study makes from its stores."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pandas as pd

from marl_stats.analysis.communication import communication_of
from marl_stats.analysis.comparison import comparison_of
from marl_stats.analysis.cross_play import cross_play_of, with_meetings_joined
from marl_stats.analysis.ranking import ranking_of
from marl_stats.analysis.robustness import robustness_of
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import summary_of
from marl_stats.errors import Unavailable, note, silenced, warn
from marl_stats.interchange.episodes import write_parquet
from marl_stats.interchange.files import replacing, write_text
from marl_stats.interchange.text import to_csv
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

REPORT = "report.html"


def write_products(file: StudyFile, stores: Sequence[Path], *, progress: bool) -> Path:
    """Make whatever is not up to date, and return the report's path."""
    out, ledger = file.out, Ledger(file.out)
    opened = partial(Study.of, stores, uses_twins=True)

    @cache
    def study() -> Study:
        with silenced():
            return opened(rename=file.rename)

    def compared() -> Study:
        return opened(model=file.compare, rename=file.rename) if file.compare else study()

    def report() -> list[Path]:
        made = report_of(partial(opened, rename=file.rename), file.title, (), file.metrics, out, progress=progress)
        return [write_text(out / REPORT, page(made))]

    # A root's metadata has a checksum of every chunk. A metric of the user's own may have been edited.
    data = [[str(store), hashlib.sha256(root_file(store).read_bytes()).hexdigest()] for store in stores]
    metrics = [str(uuid.uuid4()) if ":" in name and "=" not in name else name for name in file.metrics]
    shown = [data, file.rename]
    products: dict[str, tuple[object, Callable[[], Iterable[Path]]]] = {
        "the report": ([shown, metrics, file.title], report),
        "the tables": ([shown, metrics, file.compare], lambda: _tables(study(), compared, file)),
        **{f"the {kind} figures": (shown, partial(_figures, study, kind, out)) for kind in file.figures},
        "the export": ([data, metrics], lambda: [_export(opened, file)]),
    }
    made = [name for name, (inputs, write) in products.items() if ledger.make(name, inputs, write)]
    ledger.keep_only([*products, OWN_FILE])
    note(
        f"Wrote {joined(made)} under {out}." if made else f"The tables, figures and report under {out} are up to date."
    )
    return out / REPORT


def _tables(study: Study, compared: Callable[[], Study], file: StudyFile) -> list[Path]:
    """Each analysis that the stores allow, as LaTeX and with all its rows as CSV. The report has their warnings."""
    metrics = ["headline", *file.metrics]

    def written(name: str, frame: pd.DataFrame, tables: Sequence[Table]) -> list[Path]:
        return [
            write_text(file.out / f"{name}.tex", latex(tables)),
            write_text(file.out / f"{name}.csv", to_csv(frame)),
        ]

    with silenced():
        study.read_together(*metrics)
        latest = study.latest()
    analyses: dict[str, tuple[Callable[[], pd.DataFrame], Callable[[pd.DataFrame], Sequence[Table]]]] = {
        "summary": (lambda: summary_of(latest, *metrics), summary_tables),
        "comparison": (lambda: comparison_of(compared(), "return", {}), comparison_tables),
        "ranking": (lambda: ranking_of(study, "return"), ranking_tables),
        "crossplay": (lambda: cross_play_of(with_meetings_joined(latest), "return"), cross_play_tables),
        "robustness": (lambda: robustness_of(study, "return"), robustness_tables),
    }
    paths = []
    for name, (analyse, tables_of) in analyses.items():
        try:
            with silenced():
                frame = analyse()
        except Unavailable:
            if name == "comparison" and file.compare:
                raise
            continue
        paths += written(name, frame, tables_of(frame))
    with suppress(Unavailable), silenced():
        spoken = communication_of(latest.of_single_models())
        paths += written("communication", as_one_frame(spoken), communication_tables(spoken))
    return paths


def _figures(study: Callable[[], Study], kind: str, out: Path) -> list[Path]:
    from marl_stats.report.figures.kinds import figures_of, save_figure
    from marl_stats.report.figures.style import FigureOptions

    try:
        figures = figures_of(study(), kind, FigureOptions(title=False))
    except Unavailable as refusal:
        warn(f"There are no {kind} figures. {refusal}")
        return []
    return [save_figure(figure, out / "figures" / f"{name}.pdf") for name, figure in figures.items()]


def _export(opened: Callable[[], Study], file: StudyFile) -> Path:
    """It is data for other tools, so it keeps the stored names."""
    with silenced(), replacing(target := file.out / "episodes.parquet") as draft:
        study = opened()
        write_parquet(study, study.scores("all", *file.metrics), draft)
    return target
