"""`marl_stats.inspect`."""

from collections.abc import Mapping
from typing import Any

from marl_stats.api.shared import PROGRESS
from marl_stats.naming import PathLike, user_path
from marl_stats.options import ANYTHING, PATH, Option, takes
from marl_stats.planning.request import REQUEST_OPTIONS


@takes(
    path=Option(PATH, "A checkpoint or a quoted pattern, a models folder, or a store.", positional=True),
    scenario=Option(ANYTHING, "Try a checkpoint in this scenario.", "NAME", "the one it names, else each that fits"),
    policy_args=REQUEST_OPTIONS["policy_args"],
    progress=PROGRESS,
)
def inspect(
    path: PathLike, *, scenario: str | None = None, policy_args: Mapping[str, Any] | None = None, progress: bool = False
) -> dict[str, Any]:
    """Describe a checkpoint, a models folder or a store.

    A checkpoint is also played under each rule set, beside random play, to see which rule sets it rules out.
    Where its file does not say how its network is run, the plausible readings are tried and ranked.

    Returns
    -------
    dict
        Plain values, which can be saved as JSON. "kind" is "checkpoint", "models" or "store", and decides the rest.

    Examples
    --------
    >>> import marl_stats
    >>> about = marl_stats.inspect(marl_stats.collect(run=1, episodes=10))
    >>> about["kind"], about["rules"], about["lineups"]
    ('store', 'mpe2', ['run1'])
    """
    from marl_stats.planning.inspection import inspection_of

    return inspection_of(user_path(path), scenario, policy_args or {}, progress)
