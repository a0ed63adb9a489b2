"""Estimates with 95% intervals. NumPy in, numbers out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from marl_stats.stats.series import Series as Series
from marl_stats.stats.series import by_window, offset_of, places_of

CONFIDENCE = 0.95
QUANTILE = 0.5 + CONFIDENCE / 2


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, or with the reason why it has none."""

    estimate: float
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    interval_over: str | None = None
    interval_method: str | None = None
    # Why there is no interval.
    note: str | None = None
    # The degrees of freedom of a t interval.
    freedom: float | None = None
    # Of an interval over runs or partners: the share of its variance that more episodes would remove.
    start_share: float | None = None

    def within(self, bounds: tuple[float, float]) -> "Estimate":
        """This estimate with its interval cut at the metric's bounds, which costs no coverage."""
        if self.low is None or self.high is None:
            return self
        return replace(self, low=max(self.low, bounds[0]), high=min(self.high, bounds[1]))


def t_interval(estimate: float, variance: float, freedom: float, over: str, method: str, scale: float = 0) -> Estimate:
    """An estimate with Student's interval, or with none where its error is only rounding.

    For a difference, `scale` is the size of its terms.

    >>> result = t_interval(10.0, variance=4.0, freedom=4, over="runs", method="t")
    >>> round(result.low, 2), round(result.high, 2)
    (4.45, 15.55)
    """
    error = math.sqrt(variance)
    if error <= 1e-12 * max(abs(estimate), scale):
        return Estimate(estimate, note="the values do not vary")
    half = float(special.stdtrit(freedom, QUANTILE)) * error
    return Estimate(estimate, estimate - half, estimate + half, error, over, method, freedom=float(freedom))


@dataclass(frozen=True)
class Variance:
    """An estimate of one part of a variance, with its degrees of freedom."""

    value: float
    freedom: float


def combined(parts: Sequence[Variance]) -> Variance:
    """The sum of independent parts, with Satterthwaite's degrees of freedom.

    >>> combined([Variance(1.0, 4), Variance(1.0, 4)])
    Variance(value=2.0, freedom=8.0)
    """
    total = sum(part.value for part in parts)
    spread = sum(part.value**2 / part.freedom for part in parts if part.value)
    return Variance(total, total**2 / spread if spread else min(part.freedom for part in parts))


def over_runs(
    estimate: float, of_models: Sequence[Variance], of_starts: Variance, over: str, method: str, scale: float = 0
) -> Estimate:
    """Student's interval from the variance between each model's runs, and that from the starts."""
    total = combined([*of_models, of_starts])
    result = t_interval(estimate, total.value, total.freedom, over, method, scale)
    return result if result.low is None else replace(result, start_share=of_starts.value / total.value)


def over_episodes(values: Series | np.ndarray, *, share: bool = False) -> Estimate:
    """One lineup's mean with an interval over episodes: Wilson's for a share of episodes, else Student's."""
    series = values if isinstance(values, Series) else Series(np.arange(len(values)), values)
    count, mean = series.count, series.mean
    if share and all(((batch == 0) | (batch == 1)).all() for batch in series.batches()):
        weight = float(special.ndtri(QUANTILE)) ** 2 / count
        centre = (mean + weight / 2) / (1 + weight)
        half = math.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
        error = math.sqrt(mean * (1 - mean) / count)
        return Estimate(mean, min(centre - half, mean), max(centre + half, mean), error, "episodes", "Wilson")
    if count < 2:
        return Estimate(mean, note="needs 2 episodes")
    return t_interval(mean, series.squares / (count - 1) / count, count - 1, "episodes", "t")


def jackknife_variance(leave_one_out: Sequence[float]) -> float:
    """The jackknife's variance of a statistic, from its values with each unit left out.

    >>> jackknife_variance([2.5, 2.0, 1.5])  # The means of 1, 2, 3 without each: s^2 / n
    0.3333333333333333
    """
    return (len(leave_one_out) - 1) * float(np.var(leave_one_out))


def start_variance(series: Sequence[Series], weights: Sequence[float]) -> float:
    """The variance that the choice of starts gives a weighted sum of lineups' means.

    Lineups share starts, so their noise does not average out. Where all played the same n starts, this is
    the variance of the per-start weighted sum, divided by n; it also holds where they share only some.
    """
    return float(start_variances(series, np.array([weights]))[0])


def start_variances(series: Sequence[Series], weights: np.ndarray) -> np.ndarray:
    """`start_variance` for each row of weights (sum, lineup), with one reading of the values."""
    variances = np.zeros(len(weights))
    for window in by_window(series):
        width = 1 + max(offset_of(piece.starts[-1]) for pieces in window for piece in pieces)
        influence = np.zeros((len(weights), width))
        for one, own, pieces in zip(series, weights.T, window, strict=True):
            for piece in pieces if one.count > 1 else ():
                starts, values = piece.known()
                scales = own[:, None] / math.sqrt(one.count * (one.count - 1))
                influence[:, places_of(starts)] += (values.astype(np.float64) - one.mean) * scales
        variances += np.einsum("ij,ij->i", influence, influence)
    return variances
