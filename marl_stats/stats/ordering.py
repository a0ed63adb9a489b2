"""An order in which like stands beside like."""

import numpy as np


def clustered_order(distances: np.ndarray) -> list[int]:
    """The leaves of an average-linkage tree. Of two branches, the one with the earliest item comes first.

    An unknown distance, NaN, counts as the largest.

    >>> clustered_order(np.array([[0, 9, 1, 9], [9, 0, 9, 1], [1, 9, 0, np.nan], [9, 1, np.nan, 0]]))
    [0, 2, 1, 3]
    """
    from scipy.cluster.hierarchy import linkage

    pairs = distances[np.triu_indices(len(distances), 1)]
    if len(distances) < 3 or np.isnan(pairs).all():
        return list(range(len(distances)))
    branches = [[item] for item in range(len(distances))]
    for first, second, *_ in linkage(np.nan_to_num(pairs, nan=np.nanmax(pairs)), "average"):
        earlier, later = sorted([branches[int(first)], branches[int(second)]])
        branches.append(earlier + later)
    return branches[-1]


def partner_order(scores: np.ndarray) -> list[int]:
    """For a square matrix of scores: two runs are near where they score together as they do on their own."""
    own = np.diag(scores)
    shortfalls = np.abs((own[:, None] + own[None]) / 2 - scores)
    # A sample of the lineups may have a pair in only one of its two seatings.
    both = np.where(np.isnan(shortfalls), shortfalls.T, shortfalls)
    return clustered_order((both + both.T) / 2)
