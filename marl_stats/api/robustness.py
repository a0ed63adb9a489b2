"""`marl_stats.robustness`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import METRICS, STUDY, Stores
from marl_stats.measures.own_metric import MetricsLike
from marl_stats.options import Names, Runs, as_list, takes

if TYPE_CHECKING:
    import pandas as pd


@takes(**STUDY, metric=METRICS)
def robustness(
    *stores: Stores,
    metric: MetricsLike = "return",
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> "pd.DataFrame":
    """Estimate what each level of each intervention changes, against the undisturbed episodes on the same starts.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `summarize`, for each `intervention` and `level`, whose `estimate` is the paired change.
        `half_level` is where half of the lead over `random` play is lost. `missed_most` names the agent whose
        disturbance costs the most, and `versus` sets the change against that of each other model.

    Examples
    --------
    >>> import marl_stats
    >>> stores = marl_stats.collect(run=3, episodes=10, intervene="drop-messages=0,1")
    >>> changes = marl_stats.robustness(stores).query("agent.isna()")
    >>> changes.level.tolist(), (changes.estimate < 0).tolist()
    ([0, 1], [False, True])
    """
    from marl_stats.analysis.robustness import robustness_of
    from marl_stats.analysis.study import Study
    from marl_stats.report.notebook import shown_as
    from marl_stats.report.tables.robustness import robustness_tables

    study = Study.of(stores, scenario, model, exclude_run, radius, progress, uses_twins=True, rename=rename)
    return shown_as(robustness_of(study, *as_list(metric)), robustness_tables)
