"""`marl_stats.compare`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import BOOTSTRAP_SEED, BOUNDS, METRIC, STUDY, Stores
from marl_stats.measures.own_metric import MetricLike
from marl_stats.options import Names, Runs, takes

if TYPE_CHECKING:
    import pandas as pd


@takes(**STUDY, metric=METRIC, bounds=BOUNDS, seed=BOOTSTRAP_SEED)
def compare(
    *stores: Stores,
    metric: MetricLike = "return",
    bounds: Mapping[str, tuple[float, float]] | None = None,
    seed: int = 0,
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> "pd.DataFrame":
    """Compare models over their training runs.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `summarize`, whose `statistic` column says what each is. Each scenario has every model's
        "score", and for each pair the "difference" (`model` minus `baseline`) and the "probability of improvement".
        Where sides are opposed, the rows of the group "common opponents" are the ones that say who is better. A
        difference's `verdict` rests on its `corrected_p_value`, and `advice` says what would settle an open one.
        Rows across scenarios have no `scenario`, and hold the "interquartile mean", the "optimality gap" and the
        "profile". Incremental checkpoints give "learning curve" rows.

    Examples
    --------
    >>> import marl_stats
    >>> stores = [marl_stats.collect(model=name, episodes=10) for name in ("maddpg", "ddpg")]
    >>> marl_stats.compare(stores).statistic.unique().tolist()
    ['score', 'difference', 'probability of improvement']
    """
    from marl_stats.analysis.comparison import comparison_of
    from marl_stats.analysis.study import Study
    from marl_stats.report.notebook import shown_as
    from marl_stats.report.tables.comparison import comparison_tables

    study = Study.of(stores, scenario, model, exclude_run, radius, progress, rename=rename)
    return shown_as(comparison_of(study, metric, bounds or {}, seed), comparison_tables)
