"""Means of means, in which every branch of a level weighs the same however many leaves it has."""

from collections.abc import Hashable, Sequence

import numpy as np


class NestedMean:
    """The weights of a mean over the first keys of some paths, of the mean over their second keys, and so on.

    A leaf that is a `last_resort` counts only where its second level has no other.

    >>> NestedMean([("a", "x"), ("a", "y"), ("b", "x")]).weights().tolist()
    [0.25, 0.25, 0.5]
    """

    def __init__(self, paths: Sequence[tuple[Hashable, ...]], last_resort: Sequence[bool] = ()) -> None:
        # For each level, the branch that each leaf is on. The root is the first, and the leaves are the last.
        self._branches = [_numbered([path[:depth] for path in paths]) for depth in range(len(paths[0]) + 1)]
        self._branches.append(np.arange(len(paths)))
        self._last_resort = np.array(last_resort, bool)

    def weights(self, kept: np.ndarray | None = None) -> np.ndarray:
        """Each leaf's weight. They are NaN where the kept leaves give a mean of something else, or of nothing."""
        leaves = self._branches[-1]
        kept = np.ones(len(leaves), bool) if kept is None else kept
        if not kept.any() or self._has_lost_a_stratum(kept):
            return np.full(len(leaves), np.nan)
        if self._last_resort.any():
            kept = kept & ~(self._last_resort & self._is_on_a_branch_with(kept & ~self._last_resort, 2))
        weights = kept.astype(float)
        for parents, children in zip(self._branches, self._branches[1:], strict=False):
            parent_of = np.zeros(len(leaves), int)
            parent_of[children] = parents
            has_leaves = np.bincount(children, kept, len(leaves)) > 0
            weights /= np.bincount(parent_of, has_leaves).clip(min=1)[parents]
        return weights

    def _has_lost_a_stratum(self, kept: np.ndarray) -> bool:
        """Whether a first level that is left lacks one of its second levels."""
        is_nested = len(self._branches) > 3
        return is_nested and bool((self._is_on_a_branch_with(kept, 1) & ~self._is_on_a_branch_with(kept, 2)).any())

    def _is_on_a_branch_with(self, marked: np.ndarray, level: int) -> np.ndarray:
        branches = self._branches[level]
        return np.bincount(branches, marked)[branches] > 0


def _numbered(keys: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
