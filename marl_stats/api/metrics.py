"""`marl_stats.metrics`."""

from typing import TYPE_CHECKING

from marl_stats.options import ANYTHING, Option, takes

if TYPE_CHECKING:
    import pandas as pd


@takes(scenario=Option(ANYTHING, "List only the metrics of this scenario.", "NAME"))
def metrics(scenario: str | None = None) -> "pd.DataFrame":
    """List the metrics with their definitions.

    Returns
    -------
    pandas.DataFrame
        A row for each `metric`: its `unit`, which way is `better`, its `scenarios`, the `command` that shows it, and
        its `definition`. `elsewhere` says what any other world must have in order to get it.

    Examples
    --------
    >>> import marl_stats
    >>> marl_stats.metrics("simple_spread").set_index("metric").better["collision_steps"]
    'lower'
    """
    from marl_stats.analysis.definitions import definitions_of

    return definitions_of(scenario)
