"""`marl_stats.load`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marl_stats.naming import PathLike
from marl_stats.options import PATH, Option, takes
from marl_stats.planning.request import REQUEST_OPTIONS, Request


@takes(
    **REQUEST_OPTIONS
    | {"scenario": Option(REQUEST_OPTIONS["scenario"].values, "The scenario that it was trained on.")},
    path=Option(PATH, "One checkpoint: a file, a run's folder, or a pattern for its agents' files."),
)
def load(
    path: PathLike,
    *,
    scenario: str | None = None,
    rules: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    policy_args: Mapping[str, Any] | None = None,
) -> list[Any]:
    """Load a checkpoint's policies, to probe them or to seat them in `collect`.

    Call a policy on observations (row, feature), or on (episode, step, feature) to carry its memory along the steps.
    It gives its deterministic actions, laid out as that seat's part of a store's `action`: one-hot for a choice.
    A tensor gives a tensor, and anything else a NumPy array.

    Returns
    -------
    list
        A policy for each seat, in order. A seat that the checkpoint has no actor for has None.

    Examples
    --------
    >>> import marl_stats
    >>> from marl_stats.checkpoints.runs import EXAMPLES
    >>> speaker, listener = marl_stats.load(EXAMPLES / "simple_speaker_listener/maddpg/run1")
    >>> speaker([[0.65, 0.15, 0.15], [0.15, 0.65, 0.15]]).shape
    (2, 3)
    """
    from marl_stats.planning.loading import loaded_policies

    return loaded_policies(
        Request(
            checkpoint=(Path(path),),
            scenario=scenario,
            rules=rules,
            env_args=env_args or {},
            policy_args=policy_args or {},
        )
    )
