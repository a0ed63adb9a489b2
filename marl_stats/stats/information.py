"""Entropy and mutual information from counts, in bits."""

import numpy as np
from scipy import optimize, special


def entropy(counts: np.ndarray) -> np.ndarray:
    """The entropy of the counts along the last axis.

    >>> float(entropy(np.array([5, 5, 0])))
    1.0
    """
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return special.entr(shares).sum(axis=-1) / np.log(2)


def mutual_information(joint: np.ndarray) -> np.ndarray:
    """The mutual information between the last two axes of a table of counts."""
    together = entropy(joint.reshape(*joint.shape[:-2], -1))
    bits = entropy(joint.sum(axis=-1)) + entropy(joint.sum(axis=-2)) - together
    return np.where(bits < 1e-12, 0.0, bits)


def joint_counts(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How often each pair of indices occurs. A pair with a negative index is not counted."""
    known = (first >= 0) & (second >= 0)
    return np.bincount((first * shape[1] + second)[known], minlength=shape[0] * shape[1]).reshape(shape)


def agreement(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """How far two tables of shares (goal, symbol) overlap, as they are and after the best relabelling.

    The last symbol is silence, which keeps its label. For speakers that always send one symbol for a goal, the
    overlap is the share of goals on which they send the same.

    >>> agreement(np.array([[1.0, 0, 0], [0, 1, 0]]), np.array([[0, 1.0, 0], [1, 0, 0]]))
    (0.0, 1.0)
    """
    overlap = np.minimum(first[:, :, None], second[:, None, :]).mean(axis=0)
    ours, theirs = optimize.linear_sum_assignment(overlap[:-1, :-1], maximize=True)
    return float(np.trace(overlap)), float(overlap[ours, theirs].sum() + overlap[-1, -1])
