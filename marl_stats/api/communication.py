"""`marl_stats.communication`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from marl_stats.api.shared import BY, STUDY, Stores
from marl_stats.options import Names, Runs, takes

if TYPE_CHECKING:
    from marl_stats.analysis.communication import Communication


@takes(**STUDY, by=BY)
def communication(
    *stores: Stores,
    by: str | None = None,
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    progress: bool = False,
) -> "Communication":
    """Measure what agents say, and whether it is heard, at each model's latest stage of training.

    A run's speaker is measured in the run's own team, or else in the first lineup that seats it.

    Returns
    -------
    Communication
        Its data frames are `signalling` (each measure beside its chance level), `frequencies` (the share of each
        symbol), `codes` (the same for each goal), `agreement` (between pairs of runs) and `listening` (the tests of
        `collect(listening=True)`). `findings` holds the main results as sentences.

    Examples
    --------
    >>> import marl_stats
    >>> result = marl_stats.communication(marl_stats.collect(run=1, episodes=30))
    >>> result.codes.pivot(index="goal", columns="symbol", values="share").shape
    (3, 3)
    """
    from marl_stats.analysis.communication import communication_of
    from marl_stats.analysis.study import Study
    from marl_stats.report.notebook import with_tables

    study = Study.of(stores, scenario, model, exclude_run, progress=progress, rename=rename)
    result = communication_of(study.latest(), by_lineup=by == "lineup")
    return with_tables(result, by_lineup=by == "lineup")
