"""Estimates with 95% intervals. NumPy in, numbers out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
from scipy import special

CONFIDENCE = 0.95
QUANTILE = 0.5 + CONFIDENCE / 2


@dataclass(frozen=True, eq=False)
class Series:
    """One lineup's values, with the start that each was played on."""

    starts: np.ndarray
    values: np.ndarray
    # Also the starts on which the metric has no value, where there are such.
    played: np.ndarray | None = None

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean(dtype=np.float64))

    @cached_property
    def deviation(self) -> float:
        return float(self.values.std(dtype=np.float64))


def share_their_starts(series: Sequence[Series]) -> bool:
    """Whether all these lineups played the same starts."""
    played = {id(starts): starts for starts in map(_played, series)}.values()
    return all(np.array_equal(np.sort(first), np.sort(second)) for first, second in pairwise(played))


def on_shared_starts(series: Sequence[Series]) -> tuple[Sequence[Series], str | None]:
    """The series cut to the starts that all of them played, and a remark for the reader if those differ.

    Where too few starts are shared, the series stay whole.
    """
    if share_their_starts(series):
        return series, None
    played = list(map(_played, series))
    shared = reduce(np.intersect1d, {id(starts): starts for starts in played}.values())
    kept = [np.isin(one.starts, shared) for one in series]
    # Pairing is not worth most of a typical lineup's episodes.
    if 2 * len(shared) < np.median(list(map(len, played))) or not all(mask.any() for mask in kept):
        return series, "rests on lineups that played different starts"
    paired = [Series(one.starts[mask], one.values[mask]) for one, mask in zip(series, kept, strict=True)]
    return paired, f"uses only the {len(shared):,} starts that all its lineups played"


def _played(series: Series) -> np.ndarray:
    return series.starts if series.played is None else series.played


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


def over_episodes(values: np.ndarray, *, share: bool = False) -> Estimate:
    """One lineup's mean with an interval over episodes: Wilson's for a share of episodes, else Student's."""
    count, mean = len(values), float(values.mean(dtype=np.float64))
    if share and ((values == 0) | (values == 1)).all():
        weight = float(special.ndtri(QUANTILE)) ** 2 / count
        centre = (mean + weight / 2) / (1 + weight)
        half = math.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
        error = math.sqrt(mean * (1 - mean) / count)
        return Estimate(mean, min(centre - half, mean), max(centre + half, mean), error, "episodes", "Wilson")
    if count < 2:
        return Estimate(mean, note="needs 2 episodes")
    return t_interval(mean, float(values.var(ddof=1, dtype=np.float64)) / count, count - 1, "episodes", "t")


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
    distinct = {id(one.starts): one.starts for one in series}
    starts = next(iter(distinct.values())) if len(distinct) == 1 else np.unique(np.concatenate(list(distinct.values())))
    influence = np.zeros(len(starts))
    for one, weight in zip(series, weights, strict=True):
        count = len(one.values)
        if count > 1:
            places = slice(None) if len(distinct) == 1 else np.searchsorted(starts, one.starts)
            influence[places] += (one.values.astype(np.float64) - one.mean) * (weight / math.sqrt(count * (count - 1)))
    return float(influence @ influence)
