"""Statistics that compare the scores of training runs (Agarwal et al., 2021). NumPy in, numbers out."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, special

from marl_stats.stats.intervals import QUANTILE, Estimate

RESAMPLES = 2000
BOOTSTRAP = "stratified bootstrap"
# Measured by pipelines/interval_coverage.py, and checked against it in the tests.
BOOTSTRAP_COVERAGE = "93 to 98%"

# Each scenario's run scores, with any leading axes, to a value with those axes.
Statistic = Callable[[Sequence[np.ndarray]], np.ndarray]


def interquartile_mean(scenarios: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of the middle half of all runs.

    >>> float(interquartile_mean([np.array([0.0, 1.0]), np.array([3.0, 100.0])]))
    2.0
    """
    scores = np.sort(np.concatenate(scenarios, axis=-1))
    cut = scores.shape[-1] // 4
    return scores[..., cut : scores.shape[-1] - cut].mean(axis=-1)


def optimality_gap(scenarios: Sequence[np.ndarray]) -> np.ndarray:
    """How far runs fall short of a score of 1, on average."""
    return np.mean([np.maximum(1 - scores, 0).mean(axis=-1) for scores in scenarios], axis=0)


def share_above(threshold: float) -> Statistic:
    """The statistic for one point of the performance profile: the share of runs above the threshold."""
    return lambda scenarios: np.mean([(scores > threshold).mean(axis=-1) for scores in scenarios], axis=0)


def improvement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that a run of the first beats a run of the second, with ties as half."""
    return (np.sign(first[..., :, None] - second[..., None, :]).mean(axis=(-2, -1)) + 1) / 2


def mean_improvement(scenarios: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of `improvement` over scenarios, given all the first model's scores and then the second's."""
    half = len(scenarios) // 2
    return np.mean([improvement(*pair) for pair in zip(scenarios[:half], scenarios[half:], strict=True)], axis=0)


def probability_of_improvement(first: np.ndarray, second: np.ndarray) -> Estimate:
    """`improvement` with Newcombe's score interval, which keeps a width when one model wins every pairing."""
    value = float(improvement(first, second))
    if min(len(first), len(second)) < 2:
        return Estimate(value, note="needs 2 runs")
    others = (len(first) + len(second)) / 2 - 1

    def excess(truth: float) -> float:
        spread = 1 + others * ((1 - truth) / (2 - truth) + truth / (1 + truth))
        error = math.sqrt(truth * (1 - truth) * spread / (len(first) * len(second)))
        return abs(truth - value) - float(special.ndtri(QUANTILE)) * error

    tiny = 1e-9
    low = optimize.brentq(excess, 0, value - tiny) if value > 0 else 0.0
    high = optimize.brentq(excess, value + tiny, 1) if value < 1 else 1.0
    return Estimate(value, low, high, None, "runs", "Newcombe score")


def bootstrap(statistic: Statistic, scenarios: Sequence[np.ndarray], seed: int = 0) -> Estimate:
    """A statistic with its bootstrap interval, from resampling the runs within each scenario.

    With few runs a plain percentile interval is too narrow, so its percentiles are moved out to where a t interval
    with the unbiased variance would end.
    """
    value, runs = float(statistic(scenarios)), min(len(scores) for scores in scenarios)
    if runs < 2:
        return Estimate(value, note="needs 2 runs")
    random = np.random.default_rng(seed)
    values = statistic([random.choice(scores, (RESAMPLES, len(scores))) for scores in scenarios])
    tail = special.ndtr(-math.sqrt(runs / (runs - 1)) * special.stdtrit(2 * (runs - 1), QUANTILE))
    low, high = np.quantile(values, [tail, 1 - tail])
    if math.isclose(low, high, abs_tol=1e-12):
        return Estimate(value, note="the resamples do not vary")
    return Estimate(value, float(low), float(high), float(values.std(ddof=1)), "runs", BOOTSTRAP)
