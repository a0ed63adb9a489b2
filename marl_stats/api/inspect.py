"""`marl_stats.inspect`."""

from typing import Any

from marl_stats.api.shared import PROGRESS
from marl_stats.naming import PathLike, user_path
from marl_stats.options import ANYTHING, PATH, Option, takes


@takes(
    path=Option(PATH, "A checkpoint, a models folder or a store.", positional=True),
    scenario=Option(ANYTHING, "Try a checkpoint in this scenario.", "NAME", "the one it names, else each that fits"),
    progress=PROGRESS,
)
def inspect(path: PathLike, *, scenario: str | None = None, progress: bool = False) -> dict[str, Any]:
    """Describe a checkpoint, a models folder or a store.

    A checkpoint is also played under each rule set, beside random play, to see which rule sets it rules out.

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

    return inspection_of(user_path(path), scenario, progress)
