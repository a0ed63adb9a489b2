"""`marl_stats.summarize`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import BY, METRICS, SCHEDULER, STUDY, Stores
from marl_stats.cluster import client_for
from marl_stats.errors import warn
from marl_stats.measures.own_metric import MetricsLike
from marl_stats.options import Names, Runs, as_list, takes

if TYPE_CHECKING:
    import pandas as pd


@takes(**STUDY, metric=METRICS, by=BY, scheduler=SCHEDULER)
def summarize(
    *stores: Stores,
    metric: MetricsLike = "all",
    by: str | None = None,
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    scheduler: str | None = None,
    progress: bool = False,
) -> "pd.DataFrame":
    """Estimate each metric, with a 95% interval, for self-play, cross-play and the gap between them.

    Returns
    -------
    pandas.DataFrame
        A row for each model, group of lineups, metric and agent. `estimate`, `low` and `high` hold the number and its
        interval, and `interval_over` says what the interval is over. `agent` is None for a whole team.

    Examples
    --------
    >>> import marl_stats
    >>> store = marl_stats.collect(mixed=True, episodes=10)
    >>> summary = marl_stats.summarize(store, metric="return")
    >>> summary[summary.agent.isna()].group.tolist()
    ['self-play', 'cross-play', 'gap']
    """
    from marl_stats.analysis.study import Study
    from marl_stats.analysis.summary import summary_of
    from marl_stats.report.notebook import shown_as
    from marl_stats.report.tables.summary import summary_tables

    with client_for(scheduler):
        study = Study.of(stores, scenario, model, exclude_run, radius, progress, rename=rename)
        summary = summary_of(study, *as_list(metric), by_lineup=by == "lineup")
    if summary.empty:
        warn("No episode of these stores has a value for that `metric`, so there is nothing to summarize.")
    return shown_as(summary, summary_tables)
