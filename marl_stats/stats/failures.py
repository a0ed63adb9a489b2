"""Find the runs that lie too far below the others to come from the same distribution."""

import math

import numpy as np
from scipy import special

_LEVEL = 0.02
# Runs can agree so closely that a trifle stands out. A failure also shows against the spread of single episodes.
_LEAST_EPISODE_DEVIATIONS = 0.5


def failures(scores: np.ndarray, episode_deviations: np.ndarray) -> list[int]:
    """The indices of the failed runs, which are fewer than half of all. Higher scores are better.

    >>> failures(np.array([-12.0, -24.3, -12.4, -11.9, -12.2]), np.full(5, 4.0))
    [1]
    >>> failures(np.array([28 / 30, 1, 1]), np.array([0.25, 0, 0]))
    []
    >>> failures(np.array([0.4, 1, 1]), np.array([0.5, 0, 0]))
    [0]
    """
    worst_first = np.argsort(scores)
    counts = range((len(scores) - 1) // 2, 0, -1)
    for count in counts:
        suspect, sound = worst_first[count - 1], worst_first[count:]
        shortfall = scores[sound].mean() - scores[suspect]
        # Runs that always succeed have no spread, and one or two misses must not stand out against that.
        deviation = max(episode_deviations[sound].mean(), episode_deviations[suspect])
        # How far below them a further sound run can lie, allowing for every way to pick the suspects.
        chance = _LEVEL / len(counts) / math.comb(len(scores), count)
        reach = -special.stdtrit(len(sound) - 1, chance) * scores[sound].std(ddof=1) * math.sqrt(1 + 1 / len(sound))
        if shortfall > max(reach, _LEAST_EPISODE_DEVIATIONS * deviation):
            return sorted(worst_first[:count].tolist())
    return []
