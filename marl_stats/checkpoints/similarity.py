"""Spot runs that are not independent evidence."""

import numpy as np

from marl_stats.checkpoints.team import Team

# Runs that share a seed correlate at about 0.96, and independent ones at about 0.02.
SUSPICIOUS_CORRELATION = 0.9
_FEWEST_WEIGHTS = 64  # Fewer could correlate by chance.


def weight_correlation(first: Team, second: Team) -> float:
    """The highest correlation, over seats, of the two teams' largest weight matrices."""
    correlations = [0.0]
    for ours, theirs in zip(first.weights, second.weights, strict=False):
        name = max(ours, key=lambda name: ours[name].numel(), default="")
        if name in theirs and ours[name].shape == theirs[name].shape and ours[name].numel() >= _FEWEST_WEIGHTS:
            pair = np.stack([weights[name].double().flatten().numpy() for weights in (ours, theirs)])
            if pair.std(axis=1).all():
                correlations.append(float(np.corrcoef(pair)[0, 1]))
    return max(correlations)
