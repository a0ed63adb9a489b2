"""`marl_stats.rank`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import BOOTSTRAP_SEED, METRIC, STUDY, Stores
from marl_stats.measures.own_metric import MetricLike
from marl_stats.options import Names, Runs, takes

if TYPE_CHECKING:
    import pandas as pd


@takes(**STUDY, metric=METRIC, seed=BOOTSTRAP_SEED)
def rank(
    *stores: Stores,
    metric: MetricLike = "return",
    seed: int = 0,
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> "pd.DataFrame":
    """Order the runs and the models of each side against common opponents, or as partners of strangers.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `compare`, for each `side`, `model` and `run`; `run` is None for a whole model. The
        `statistic` is "mean", "worst case" or "nash". Those that cannot be told apart share a `rank`, which lies
        between `rank_low` and `rank_high`. Baselines have no rank.

    Examples
    --------
    >>> import marl_stats
    >>> store = marl_stats.collect("simple_adversary", mixed=True, mix_by="side", episodes=10)
    >>> marl_stats.rank(store).statistic.unique().tolist()
    ['mean', 'worst case', 'nash']
    """
    from marl_stats.analysis.ranking import ranking_of
    from marl_stats.analysis.study import Study
    from marl_stats.report.notebook import shown_as
    from marl_stats.report.tables.ranking import ranking_tables

    study = Study.of(stores, scenario, model, exclude_run, radius, progress, rename=rename)
    return shown_as(ranking_of(study, metric, seed), ranking_tables)
