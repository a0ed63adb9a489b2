"""What each candidate adds in each place, from a whole or a partial design."""

import math
from collections.abc import Sequence

import numpy as np

from marl_stats.naming import natural_key
from marl_stats.stats.intervals import Estimate, start_variances, t_interval
from marl_stats.stats.series import Series

OVER_LINEUPS = "t, with the choice of lineups"


def seat_effects(
    seated: Sequence[Sequence[str]], distinct: Sequence[int], series: Sequence[Series]
) -> dict[tuple[int, str], Estimate]:
    """How much each run adds in each place, against the mean run there.

    This is a least-squares fit with a term for each run in each place, and one for each number of distinct runs,
    so that a run is not credited with its company. In a whole design it is the mean of the lineups that have the
    run in the place, minus the mean of all. In a part of one, the interval also allows for which lineups were played.
    """
    terms = [
        (place, run)
        for place, runs in enumerate(zip(*seated, strict=True))
        for run in sorted(set(runs), key=natural_key)
    ]
    counts = sorted(set(distinct))
    design = np.array(
        [
            [runs[place] == run for place, run in terms] + [own == count for count in counts]
            for runs, own in zip(seated, distinct, strict=True)
        ],
        dtype=float,
    )
    inverse, means = np.linalg.pinv(design, rcond=1e-10), np.array([one.mean for one in series])
    possible = math.prod(len(set(runs)) for runs in zip(*seated, strict=True))
    unplayed = 1 - len(set(map(tuple, seated))) / possible
    residuals, spare = means - design @ (inverse @ means), len(means) - round(float(np.sum(inverse.T * design)))
    peers = np.array([[other == place for other, _ in terms] + [False] * len(counts) for place, _ in terms])
    questions = np.eye(*peers.shape) - peers / peers.sum(axis=1, keepdims=True)
    variances, freedom = start_variances(series, questions @ inverse).tolist(), min(one.count for one in series) - 1
    effects = {}
    for (place, run), question, variance in zip(terms, questions, variances, strict=True):
        # A place with only one run has no other to set it against.
        if not question.any():
            continue
        weights = question @ inverse
        if not np.allclose(weights @ design, question, atol=1e-8):
            effects[place, run] = Estimate(np.nan, note="these lineups cannot tell it from its company")
            continue
        value = float(weights @ means)
        if not unplayed:
            effects[place, run] = t_interval(value, variance, freedom, "episodes", "t")
        elif min(spare, freedom) < 1:
            effects[place, run] = Estimate(value, note="too few lineups for an interval")
        else:
            # What the fit cannot explain of these lineups stands for what the others would have added.
            variance += unplayed * float(weights @ weights) * float(residuals @ residuals) / spare
            effects[place, run] = t_interval(value, variance, min(spare, freedom), "episodes", OVER_LINEUPS)
    return effects
