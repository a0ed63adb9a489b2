"""`marl_stats.episodes`."""

from typing import TYPE_CHECKING

from marl_stats import defaults
from marl_stats.api.shared import METRICS, SCHEDULER, STUDY, Stores
from marl_stats.cluster import client_for
from marl_stats.measures.own_metric import MetricsLike
from marl_stats.options import Names, Runs, as_list, takes

if TYPE_CHECKING:
    import xarray as xr


@takes(**STUDY, metric=METRICS, scheduler=SCHEDULER)
def episodes(
    *stores: Stores,
    metric: MetricsLike = "all",
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    radius: float = defaults.REACH_RADIUS,
    scheduler: str | None = None,
    progress: bool = False,
) -> "xr.Dataset":
    """Compute the episode table: each metric's value in each episode. Every analysis starts from it.

    The stores must be of one scenario. Episodes that appear in several of them are counted once.

    Returns
    -------
    xarray.Dataset
        In memory, with a variable for each metric over lineup and episode, and also over agent where agents have
        their own values. It is NaN where an agent lacks the metric or a lineup did not play the episode. Each
        variable has the attributes `unit`, `direction` ("higher", "lower" or "neither"), `bounds` and `definition`.
        The `source_*` coordinates say who took each seat. `group`, `model`, `rules`, `seed` and the other
        conditions say what each lineup played; lineups that differ in those should not be pooled.

    Examples
    --------
    >>> import marl_stats
    >>> table = marl_stats.episodes(marl_stats.collect(run=3, mixed=True, episodes=10))
    >>> table["return"].dims, table["return"].direction
    (('lineup', 'episode', 'agent'), 'higher')
    >>> table["return"].groupby("group").mean(...).group.values.tolist()
    ['cross-play', 'self-play']
    """
    from marl_stats.analysis.episodes import episodes_of
    from marl_stats.analysis.study import Study

    with client_for(scheduler):
        return episodes_of(Study.of(stores, scenario, model, exclude_run, radius, progress), *as_list(metric))
