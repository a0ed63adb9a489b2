"""`marl_stats.verify`."""

from typing import TYPE_CHECKING

from marl_stats.api.shared import PROGRESS
from marl_stats.naming import PathLike, user_path
from marl_stats.options import PATH, Option, takes, whole

if TYPE_CHECKING:
    from marl_stats.rollout.verification import Verification


@takes(
    store=Option(PATH, "The store to check.", positional=True),
    sample=Option(whole(0), "How many stored steps to replay in the real mpe2."),
    progress=PROGRESS,
)
def verify(store: PathLike, *, sample: int = 500, progress: bool = False) -> "Verification":
    """Check that every file of a store is as it was written. Under the mpe2 rules, also replay some of its steps.

    Returns
    -------
    Verification
        `ok` says whether all is well. `chunks` counts the chunks, and `damaged` lists the bad files. `replayed_steps`
        counts the steps, and `differences` has the largest difference from mpe2 in each variable. `notes` says what
        could not be checked.

    Examples
    --------
    >>> import marl_stats
    >>> marl_stats.verify(marl_stats.collect(run=1, episodes=10), sample=25).ok
    True
    """
    from marl_stats.rollout.verification import verification_of

    return verification_of(user_path(store), sample, progress)
