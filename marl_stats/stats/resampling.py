"""A bootstrap of the starts, and choices that are made on other starts than they are scored on.

An array of *replicates* has a last axis whose first entry comes from the data, and whose others from resamples.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from marl_stats.stats.intervals import Estimate, Variance, over_runs, t_interval
from marl_stats.stats.series import Series

RESAMPLES = 400
OF_STARTS = "bootstrap of starts"
# More starts than this are resampled in batches, so that the work does not grow with them.
_MOST_BATCHES = 1000


@dataclass(frozen=True)
class Resampled:
    """Replicates of some means: over all starts, and over each half of them."""

    whole: np.ndarray
    first: np.ndarray
    second: np.ndarray
    freedom: int

    @staticmethod
    def of(series: Sequence[Series], seed: int) -> "Resampled":
        """Each lineup's mean. All lineups are resampled on the same starts."""
        known = (piece.known()[0] for one in series for piece in one.pieces)
        starts = np.unique(np.concatenate(list({id(own): own for own in known}.values())))
        batches = min(len(starts), _MOST_BATCHES)
        sums, counts = np.zeros((2, len(series), batches))
        for row, one in enumerate(series):
            batch = np.searchsorted(starts, one.starts) % batches
            sums[row], counts[row] = np.bincount(batch, one.values, batches), np.bincount(batch, minlength=batches)
        random, halves = np.random.default_rng(seed), np.zeros((2, batches, 1 + RESAMPLES))
        for parity, draws in enumerate(halves):
            if size := len(draws[parity::2]):
                draws[parity::2, 0] = 1
                draws[parity::2, 1:] = random.multinomial(size, np.full(size, 1 / size), RESAMPLES).T
        overall = np.array([[one.mean] for one in series])

        def means(draws: np.ndarray) -> np.ndarray:
            drawn = counts @ draws
            return np.where(drawn > 0, sums @ draws / drawn.clip(min=1), overall)

        return Resampled(means(halves.sum(axis=0)), means(halves[0]), means(halves[1]), max(batches - 2, 0))

    def summed(self, sums: Sequence[int], terms: Sequence[int], weights: np.ndarray) -> "Resampled":
        """Weighted sums of these means. For each term: the index of its sum, that of its mean, and its weight."""
        from scipy import sparse  # `summarize` needs none of it.

        matrix = sparse.csr_array((weights, (sums, terms)))
        return Resampled(matrix @ self.whole, matrix @ self.first, matrix @ self.second, self.freedom)

    def only(self, rows: Sequence[int]) -> "Resampled":
        return Resampled(self.whole[list(rows)], self.first[list(rows)], self.second[list(rows)], self.freedom)

    def extreme(self, sign: int) -> np.ndarray:
        """Replicates of the highest mean, or with a negative sign the lowest, without the luck that picked it."""

        def scored(choosing: np.ndarray, scoring: np.ndarray) -> np.ndarray:
            return np.take_along_axis(scoring, (sign * choosing).argmax(axis=0)[None], axis=0)[0]

        return (scored(self.first, self.second) + scored(self.second, self.first)) / 2

    def estimate(self, replicates: np.ndarray) -> Estimate:
        """The value of some replicates, with an interval over episodes."""
        if self.freedom < 2:
            return Estimate(float(replicates[0]), note="needs 4 episodes")
        return t_interval(float(replicates[0]), _variance(replicates), self.freedom, "episodes", OF_STARTS)

    def over_runs(self, *models: np.ndarray) -> Estimate:
        """From replicates (run, replicate): one model's mean, or its lead over a second, with an interval over runs."""
        means = [runs.mean(axis=0) for runs in models]
        replicates = means[0] - sum(means[1:])
        if all(len(runs) == 1 for runs in models):
            return self.estimate(replicates)
        if any(len(runs) == 1 for runs in models):
            return Estimate(float(replicates[0]), note="needs 2 runs")
        parts = [Variance(float(runs[:, 0].var(ddof=1)) / len(runs), len(runs) - 1) for runs in models]
        of_starts = Variance(_variance(replicates), max(self.freedom, 1))
        scale = max(abs(float(one[0])) for one in means)
        return over_runs(float(replicates[0]), parts, of_starts, "runs", f"t, with a {OF_STARTS}", scale)

    def p_values(self, differences: np.ndarray) -> np.ndarray:
        """Against zero, for replicates of differences. One that never varies is certain, unless it is rounding."""
        if self.freedom < 2:
            return np.full(differences.shape[:-1], math.nan)
        rounding = 1e-6 * np.abs(self.whole[:, 0]).max() or 1.0
        errors = np.hypot(differences[..., 1:].std(axis=-1, ddof=1), rounding)
        return 2 * special.stdtr(self.freedom, -np.abs(differences[..., 0]) / errors)


def _variance(replicates: np.ndarray) -> float:
    return float(replicates[1:].var(ddof=1))
