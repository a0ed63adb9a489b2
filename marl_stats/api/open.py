"""`marl_stats.open`."""

from typing import TYPE_CHECKING

from marl_stats.naming import PathLike
from marl_stats.options import PATH, Option, takes

if TYPE_CHECKING:
    import xarray as xr


@takes(path=Option(PATH, "The store, on this machine or at s3://."))
def open(path: PathLike) -> "xr.Dataset":
    """Open a store.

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

    return open_store(path)
