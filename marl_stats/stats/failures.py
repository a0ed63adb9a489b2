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
    """
    worst_first = np.argsort(scores)
    counts = range((len(scores) - 1) // 2, 0, -1)
    for count in counts:
        sound = worst_first[count:]
        shortfall = scores[sound].mean() - scores[worst_first[count - 1]]
        # How far below them a further sound run can lie, allowing for every way to pick the suspects.
        chance = _LEVEL / len(counts) / math.comb(len(scores), count)
        reach = -special.stdtrit(len(sound) - 1, chance) * scores[sound].std(ddof=1) * math.sqrt(1 + 1 / len(sound))
        if shortfall > max(reach, _LEAST_EPISODE_DEVIATIONS * episode_deviations[sound].mean()):
            return sorted(worst_first[:count].tolist())
    return []
