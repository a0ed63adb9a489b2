"""Spot runs that are not independent evidence."""

import numpy as np

from marl_stats.checkpoints.description import Team

_FEWEST_WEIGHTS = 64  # Fewer could correlate by chance.


def largest_matrices(team: Team) -> list[np.ndarray | None]:
    """Each seat's largest tensor of weights."""
    largest = (max(weights.values(), key=lambda tensor: tensor.numel(), default=None) for weights in team.weights)
    return [None if tensor is None else tensor.double().numpy() for tensor in largest]


def weight_correlation(first: Team, second: Team) -> float:
    """The highest correlation, over seats, of the two teams' largest weight matrices."""
    correlations = [0.0]
    for ours, theirs in zip(largest_matrices(first), largest_matrices(second), strict=False):
        if ours is not None and theirs is not None and ours.shape == theirs.shape and ours.size >= _FEWEST_WEIGHTS:
            pair = np.stack([ours.ravel(), theirs.ravel()])
            if pair.std(axis=1).all():
                correlations.append(float(np.corrcoef(pair)[0, 1]))
    return max(correlations)
