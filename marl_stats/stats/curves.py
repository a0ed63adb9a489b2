"""Read a value off a curve."""

from itertools import pairwise

import numpy as np


def crossing(x: np.ndarray, y: np.ndarray, height: float) -> float | None:
    """The nearest x, on either side of the first point, at which straight lines between the points rise to a height.

    >>> crossing(np.array([0.0, 1.0, 0.5]), np.array([0.0, 8.0, 2.0]), 5)
    0.75
    """
    found = []
    for direction in (1, -1):
        distance = direction * (x - x[0])
        outwards = [0, *(place for place in np.argsort(distance) if distance[place] > 0)]
        for near, far in pairwise(outwards):
            if y[far] >= height:
                found.append(float(np.interp(height, y[[near, far]], x[[near, far]])))
                break
    return min(found, key=lambda level: abs(level - x[0]), default=None)
