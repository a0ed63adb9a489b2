"""Warn of runs that are not independent evidence, once for each set of them, in planning and analysis alike."""

from collections.abc import Iterable, Sequence

from marl_stats.errors import warn
from marl_stats.naming import joined, natural_key


def warn_of_copies(pairs: Iterable[tuple[str, str]], model: str = "") -> None:
    """Given pairs of runs with the same weights. `model` is theirs, where their names do not say it."""
    prefix = f"{model}: " if model else ""
    for runs in _linked(pairs):
        warn(f"{prefix}{joined(runs)} have the same weights, so they count as one run.")


def warn_of_shared_seeds(pairs: Sequence[tuple[str, str, float]]) -> None:
    """Given pairs of runs whose weights correlate suspiciously, each with that correlation."""
    for runs in _linked((first, second) for first, second, _ in pairs):
        correlations = [correlation for first, _, correlation in pairs if first in runs]
        span = " to ".join(dict.fromkeys(f"{end:.2f}" for end in (min(correlations), max(correlations))))
        warn(
            f"{joined(runs)} have nearly the same weights (correlation {span}) and probably share a seed, so "
            "intervals over runs are too narrow. Keep one, and leave the rest out with `exclude_run`."
        )


def _linked(pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
    """The sets of names that these pairs link, directly or through others.

    >>> _linked([("b", "c"), ("x", "y"), ("a", "b")])
    [['a', 'b', 'c'], ['x', 'y']]
    """
    set_of: dict[str, frozenset[str]] = {}
    for pair in pairs:
        merged = frozenset(other for name in pair for other in set_of.get(name, [name]))
        set_of |= dict.fromkeys(merged, merged)
    return sorted(sorted(names, key=natural_key) for names in set(set_of.values()))
