"""What a set of differences allows one to claim, and what it would take to claim more."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from marl_stats.stats.intervals import CONFIDENCE, QUANTILE, Estimate

LEVEL = round(1 - CONFIDENCE, 10)
POWER = 0.8
MOST_RUNS = 10_000


def p_value(difference: Estimate) -> float:
    """The two-sided p-value of a t interval against zero, or NaN where there is no such interval."""
    if not (difference.standard_error and difference.freedom):
        return math.nan
    return 2 * float(special.stdtr(difference.freedom, -abs(difference.estimate) / difference.standard_error))


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """The p-values corrected as one family. A NaN is no member of it.

    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    values = np.asarray(p_values, float)
    members = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    corrected = np.full(len(values), np.nan)
    corrected[members] = np.maximum.accumulate(values[members] * np.arange(len(members), 0, -1)).clip(max=1)
    return corrected


def power(effect: float, runs: float) -> float:
    """The chance that a t test on this many runs of each model finds a difference of `effect` standard deviations.

    >>> round(power(1, 5), 2)
    0.29
    """
    from scipy.stats import nct  # It takes half a second to import.

    freedom, shift = 2 * (runs - 1), abs(effect) * math.sqrt(runs / 2)
    critical = special.stdtrit(freedom, QUANTILE)
    return float(nct.sf(critical, freedom, [shift, -shift]).sum())


def runs_needed(effect: float) -> int | None:
    """The runs of each model that reach the usual power, or None where that takes more than `MOST_RUNS`.

    >>> runs_needed(1.0)
    17
    """
    by_the_normal = 2 * ((special.ndtri(QUANTILE) + special.ndtri(POWER)) / effect) ** 2 if effect else math.inf
    if by_the_normal > MOST_RUNS:
        return None
    # A t test needs about one run more than the normal approximation says, so the search is short.
    return next(runs for runs in itertools.count(max(2, math.ceil(by_the_normal))) if power(effect, runs) >= POWER)


def clear_leads(differences: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    """Which row is ahead of which column, with all pairs corrected as one family."""
    pairs = np.triu_indices(len(differences), 1)
    is_clear = np.zeros(differences.shape, bool)
    is_clear[pairs] = holm(p_values[pairs]) < LEVEL
    return (is_clear | is_clear.T) & (differences > 0)


def shared_ranks(leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best and the worst rank that `clear_leads` leave to each. Those that nothing tells apart share them.

    >>> [ranks.tolist() for ranks in shared_ranks(np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]], bool))]
    [[1, 1, 3], [2, 2, 3]]
    """
    return 1 + leads.sum(axis=0), len(leads) - leads.sum(axis=1)


def rank_ranges(is_ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From who is ahead of whom (row, column, resample): the range that holds each one's rank in 95% of resamples."""
    best, worst = shared_ranks(is_ahead)
    lowest = np.quantile(best, 1 - QUANTILE, axis=1, method="lower")
    return lowest, np.quantile(worst, QUANTILE, axis=1, method="higher")
