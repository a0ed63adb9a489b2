"""Spot runs that are not independent evidence."""

import numpy as np

from marl_stats.checkpoints.loading import Checkpoint

_FEWEST_WEIGHTS = 64  # Fewer could correlate by chance.


def largest_matrices(checkpoint: Checkpoint) -> list[np.ndarray | None]:
    """Each seat's largest tensor of weights."""
    largest = (
        max(actor.weights.values(), key=lambda tensor: tensor.numel(), default=None) for actor in checkpoint.actors
    )
    return [None if tensor is None else tensor.double().numpy() for tensor in largest]


def weight_correlation(first: Checkpoint, second: Checkpoint) -> float:
    """The highest correlation, over seats, of the two checkpoints' largest weight matrices."""
    correlations = [0.0]
    for ours, theirs in zip(largest_matrices(first), largest_matrices(second), strict=False):
        if ours is not None and theirs is not None and ours.shape == theirs.shape and ours.size >= _FEWEST_WEIGHTS:
            pair = np.stack([ours.ravel(), theirs.ravel()])
            if pair.std(axis=1).all():
                correlations.append(float(np.corrcoef(pair)[0, 1]))
    return max(correlations)
