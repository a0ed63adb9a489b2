"""A user's own callable, as `collect` is given it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Player:
    """Seat a Python callable with `collect(seats=...)`, and say what cannot be told from calling it.

    Parameters
    ----------
    function
        A torch module or any callable. It is given a float32 tensor of observations, with a row for each episode.
        For each row it returns an action's index, logits or a continuous action. Where an action is several
        choices, it returns an index for each, or all their logits end to end.
    discrete
        True if rows of numbers are logits, and False if they are continuous actions. Default: the kind of action
        that the checkpoints or the world have in that seat.
    model
        The model's name in the results. Default: the function's name.
    run
        The run's name in the results.

    Examples
    --------
    >>> import marl_stats
    >>> player = marl_stats.Player(lambda seen: seen[:, 2:], discrete=False, model="heuristic")
    >>> store = marl_stats.collect("simple", rules="iqbal", seats={"agent_0": player}, episodes=10)
    >>> marl_stats.open(store).source_model.item()
    'heuristic'
    """

    function: Callable[[Any], Any]
    discrete: bool | None = None
    model: str | None = None
    run: str = "run1"
