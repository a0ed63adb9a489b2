"""`marl_stats.write_report`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from marl_stats import defaults
from marl_stats.api.shared import METRICS, STUDY, Stores
from marl_stats.measures.own_metric import MetricsLike
from marl_stats.naming import DEFAULT_FOLDER, PathLike, user_path
from marl_stats.options import ANYTHING, PATH, Names, Option, Runs, as_list, takes


@takes(
    **STUDY,
    metric=replace(METRICS, help="A further metric to report, beside the headline ones."),
    out=Option(PATH, "The .html file to write.", "FILE"),
    title=Option(ANYTHING, "The report's heading."),
)
def write_report(
    *stores: Stores,
    out: PathLike = DEFAULT_FOLDER / "report.html",
    title: str = "Evaluation report",
    metric: MetricsLike | None = None,
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> Path:
    """Write findings, tables, figures and replays to one HTML file, which can be explored and needs nothing else.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import marl_stats
    >>> marl_stats.write_report(marl_stats.collect(run=1, episodes=10, record="reward"), title="Run 1").name
    'report.html'
    """
    from marl_stats.analysis.study import Study
    from marl_stats.interchange.files import file_format, write_text
    from marl_stats.report.contents import report_of
    from marl_stats.report.html.page import page

    target = user_path(out)
    file_format(target, ["html"])
    open_study = partial(Study.of, stores, scenario, model, exclude_run, radius, uses_twins=True, rename=rename)
    report = report_of(open_study, title, as_list(exclude_run), as_list(metric), target.parent, progress=progress)
    return write_text(target, page(report))
