"""`marl_stats.crossplay`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import METRIC, STUDY, Stores
from marl_stats.measures.own_metric import MetricLike
from marl_stats.options import Names, Runs, takes

if TYPE_CHECKING:
    import pandas as pd


@takes(**STUDY, metric=METRIC)
def crossplay(
    *stores: Stores,
    metric: MetricLike = "return",
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> "pd.DataFrame":
    """Show how a metric depends on who plays with whom.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `summarize`, whose `view` column says what each is. Two seats, or two sides, give the cells
        of a "matrix". More seats give the score by the number of "distinct runs" in a lineup, and each run's
        "seat effect".

    Examples
    --------
    >>> import marl_stats
    >>> cells = marl_stats.crossplay(marl_stats.collect(mixed=True, episodes=10))
    >>> cells[cells.agent.isna()].pivot(index="row_run", columns="column_run", values="estimate").shape
    (5, 5)
    """
    from marl_stats.analysis.cross_play import cross_play_of
    from marl_stats.analysis.study import Study
    from marl_stats.report.notebook import shown_as
    from marl_stats.report.tables.cross_play import cross_play_tables

    study = Study.of(stores, scenario, model, exclude_run, radius, progress, rename=rename)
    return shown_as(cross_play_of(study, metric), cross_play_tables)
