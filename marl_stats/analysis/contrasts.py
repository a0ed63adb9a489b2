"""A quantity made of lineups' means, and its interval over the runs behind them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from marl_stats.analysis.identities import Seating
from marl_stats.naming import natural_key
from marl_stats.stats.intervals import Estimate, Series, jackknife_variance, over_episodes, start_variance, t_interval

# The unit of evidence: a model's name and a run's.
Unit = tuple[str, str]


def units_of(seating: Seating) -> frozenset[Unit]:
    """The training runs in a lineup. Random play is none."""
    return frozenset((seated.model, seated.run) for seated in seating if not seated.is_random)


def in_order(units: Iterable[Unit]) -> list[Unit]:
    """Runs by model, and then as people number them."""
    return sorted(units, key=lambda unit: (unit[0], natural_key(unit[1])))


@dataclass(frozen=True)
class Sample:
    """A lineup's evidence."""

    units: frozenset[Unit]
    series: Series


@dataclass(frozen=True)
class Contrast:
    """The mean over some lineups, less the mean over others. Each lineup weighs the same."""

    added: Sequence[Sample]
    subtracted: Sequence[Sample] = ()
    # Runs that the question is about. They are not resampled, and the interval is over their partners.
    fixed: frozenset[Unit] = frozenset()
    # Whether it was asked about one partner at a time, which needs three of them, as cross-play does.
    mixes_runs: bool = False

    @property
    def samples(self) -> list[Sample]:
        return [*self.added, *self.subtracted]

    @property
    def units(self) -> list[Unit]:
        return in_order({unit for sample in self.samples for unit in sample.units})

    @property
    def episodes(self) -> int:
        return sum(len(sample.series.values) for sample in self.samples)

    def value(self, without: Unit | None = None) -> float:
        """NaN where leaving the run out leaves nothing."""
        total = 0.0
        for sign, samples in ((1, self.added), (-1, self.subtracted)):
            means = [sample.series.mean for sample in samples if without not in sample.units]
            if samples:
                total += sign * (sum(means) / len(means) if means else np.nan)
        return total

    def run_values(self) -> Mapping[str, float]:
        """The same quantity from each resampled run's own lineups."""
        varying = [unit for unit in self.units if unit not in self.fixed]
        several_models = len({model for model, _ in varying}) > 1

        def own(samples: Sequence[Sample], unit: Unit) -> Sequence[Sample]:
            return [sample for sample in samples if unit in sample.units] or samples

        values = {unit: Contrast(own(self.added, unit), own(self.subtracted, unit)).value() for unit in varying}
        return {"/".join(unit) if several_models else unit[1]: value for unit, value in values.items()}

    def estimate(self, *, share: bool = False) -> Estimate:
        if len(self.samples) == 1:
            return over_episodes(self.samples[0].series.values, share=share)
        if len(self.added) == len(self.subtracted) == 1 and not self.mixes_runs:
            series = [sample.series for sample in self.samples]
            freedom: float = min(len(one.values) for one in series) - 1
            return t_interval(self.value(), start_variance(series, [1, -1]), freedom, "episodes", "t")
        value, over = self.value(), "partners" if self.fixed else "runs"
        varying = [unit for unit in self.units if unit not in self.fixed]
        # Runs of different models are separate samples, whose variances add.
        counts = Counter(model for model, _ in varying)
        fewest, needed = min(counts.values(), default=0), 3 if self.mixes_runs else 2
        if fewest < needed:
            return Estimate(value, note=f"needs {needed} {over}")
        parts = {
            model: jackknife_variance([self.value(unit) for unit in varying if unit[0] == model]) for model in counts
        }
        variance = sum(parts.values())
        if np.isnan(variance):
            return Estimate(value, note="too few lineups to leave a run out")
        # Satterthwaite's degrees of freedom, which are n - 1 for one model.
        spread = sum(part**2 / (counts[model] - 1) for model, part in parts.items())
        freedom = variance**2 / spread if spread else fewest - 1
        weights = [sign / len(samples) for sign, samples in ((1, self.added), (-1, self.subtracted)) for _ in samples]
        variance += start_variance([sample.series for sample in self.samples], weights)
        # With one lineup for each run, the jackknife is the plain t interval of the runs' means.
        plain = not self.mixes_runs and all(len(sample.units - self.fixed) == 1 for sample in self.samples)
        plain_method = "t" if len(counts) == 1 else "Welch t"
        scale = max(abs(sample.series.mean) for sample in self.samples)
        return t_interval(value, variance, freedom, over, plain_method if plain else "jackknife t", scale)
