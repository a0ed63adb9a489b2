"""`marl_stats.open`."""

from typing import TYPE_CHECKING

from marl_stats.naming import PathLike, user_path
from marl_stats.options import NAME, PATH, Option, takes

if TYPE_CHECKING:
    import xarray as xr


@takes(
    path=Option(PATH, "The store, on this machine or at s3://."),
    intervention=Option(NAME, "Open all the levels that the store was played under, such as those of 'drop-messages'."),
)
def open(path: PathLike, intervention: str | None = None) -> "xr.Dataset":
    """Open a store, or its disturbed twins along a further dimension, `level`.

    Returns
    -------
    xarray.Dataset
        Its variables are read when they are used, and a missing or damaged chunk then raises `MarlStatsError`. Its
        coordinates are in memory, so `groupby` and `where` work on them.

    Examples
    --------
    >>> import marl_stats
    >>> data = marl_stats.open(marl_stats.collect(run=1, episodes=10))
    >>> data.reward.dims
    ('lineup', 'episode', 'step', 'agent')
    """
    from marl_stats.store.opening import open_store
    from marl_stats.store.twins import levels_of

    return levels_of(user_path(path), intervention) if intervention else open_store(path)
