"""A quantity made of lineups' means, and its interval over the runs behind them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from toolz import groupby

from marl_stats.analysis.cohorts import PlayedLineup
from marl_stats.analysis.identities import Doubt, Seating, Unit
from marl_stats.naming import natural_key
from marl_stats.stats.intervals import (
    Estimate,
    Variance,
    jackknife_variance,
    over_episodes,
    over_runs,
    start_variance,
    t_interval,
)
from marl_stats.stats.nested_means import NestedMean
from marl_stats.stats.resampling import Resampled
from marl_stats.stats.series import Series

# Every column of a table asks the same questions of each lineup's seating.
REMEMBERED_SEATINGS = 2**14


@lru_cache(REMEMBERED_SEATINGS)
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
    doubts: frozenset[Doubt] = frozenset()
    # Its place in a mean of means: the run that it scores, its opponent's model, and that opponent.
    strata: tuple[Hashable, ...] = ()
    # Whether it counts only where that run has met nobody else of that model.
    is_last_resort: bool = False


def sample_of(lineup: PlayedLineup, series: Series) -> Sample:
    """The evidence of a lineup with these values."""
    return Sample(units_of(lineup.seating), series, lineup.doubts)


class _Mean:
    """The mean of some samples, with or without a run."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._nested = NestedMean([one.strata for one in samples], [one.is_last_resort for one in samples])
        self._means = np.array([one.series.mean for one in samples])
        self._places: dict[Unit, list[int]] = {}
        for place, sample in enumerate(samples):
            for unit in sample.units:
                self._places.setdefault(unit, []).append(place)
        self.weights = self._nested.weights()
        self._values: dict[Unit | None, float] = {}

    def value(self, without: Unit | None) -> float:
        without = without if without in self._places else None
        if without not in self._values:
            self._values[without] = self._computed(without)
        return self._values[without]

    def _computed(self, without: Unit | None) -> float:
        weights = self.weights
        if without is not None:
            kept = np.ones(len(self._means), bool)
            kept[self._places[without]] = False
            weights = self._nested.weights(kept)
        # Equal weights become ones, so that the mean of equal values is that value exactly.
        return float(np.average(self._means, weights=weights / weights.max()))


@dataclass(frozen=True)
class Contrast:
    """The mean over some lineups, less the mean over others. Without strata, each lineup weighs the same."""

    added: Sequence[Sample]
    subtracted: Sequence[Sample] = ()
    # Runs that the question is about. They are not resampled, and the interval is over their partners.
    fixed: frozenset[Unit] = frozenset()
    # Whether it was asked about one partner at a time, which needs three of them, as cross-play does.
    mixes_runs: bool = False
    # Whether the question is about these very runs, so that the interval is over episodes.
    as_played: bool = False

    @property
    def samples(self) -> list[Sample]:
        return [*self.added, *self.subtracted]

    @cached_property
    def _terms(self) -> list[tuple[int, _Mean]]:
        return [(sign, _Mean(samples)) for sign, samples in ((1, self.added), (-1, self.subtracted)) if samples]

    @cached_property
    def weights(self) -> np.ndarray:
        return np.concatenate([sign * mean.weights for sign, mean in self._terms])

    @cached_property
    def counted(self) -> list[Sample]:
        """The samples that have a weight."""
        return [sample for sample, weight in zip(self.samples, self.weights, strict=True) if weight]

    @cached_property
    def units(self) -> list[Unit]:
        return in_order({unit for sample in self.samples for unit in sample.units})

    @property
    def episodes(self) -> int:
        return sum(series.count for series in {sample.series for sample in self.counted})

    @property
    def runs(self) -> int:
        """How many training runs it rests on or, with strata, how many it scores."""
        if self.added[0].strata:
            return len({sample.strata[0] for sample in self.samples if sample.strata[0] in sample.units})
        return len(self.units)

    @property
    def doubts(self) -> set[Doubt]:
        return {doubt for sample in self.counted for doubt in sample.doubts}

    def value(self, without: Unit | None = None) -> float:
        """NaN where leaving the run out leaves nothing."""
        return sum(sign * mean.value(without) for sign, mean in self._terms)

    def minus(self, other: "Contrast") -> "Contrast":
        """This mean less another. It shares their work, which many models would repeat for each pair."""
        as_played = self.as_played and other.as_played
        difference = Contrast(self.added, other.added, mixes_runs=self.mixes_runs, as_played=as_played)
        vars(difference)["_terms"] = [(1, self._terms[0][1]), (-1, other._terms[0][1])]
        return difference

    def without(self, units: frozenset[Unit]) -> "Contrast | None":
        """The same quantity had these runs never been trained, if anything is left of it."""
        added, subtracted = (
            [one for one in own if units.isdisjoint(one.units)] for own in (self.added, self.subtracted)
        )
        if not added or bool(subtracted) != bool(self.subtracted):
            return None
        return replace(self, added=added, subtracted=subtracted)

    def by_run(self) -> dict[Unit, "Contrast"]:
        """The same quantity from each resampled run's own lineups."""
        if self.added[0].strata:
            scored: dict[Any, list[Sample]] = groupby(lambda sample: sample.strata[0], self.added)
            return {unit: Contrast(scored[unit], as_played=True) for unit in in_order(scored)}

        def own(samples: Sequence[Sample], unit: Unit) -> Sequence[Sample]:
            return [sample for sample in samples if unit in sample.units] or samples

        varying = [unit for unit in self.units if unit not in self.fixed]
        return {unit: Contrast(own(self.added, unit), own(self.subtracted, unit), as_played=True) for unit in varying}

    def run_values(self) -> Mapping[str, float]:
        """Each run's value, under its name."""
        runs = self.by_run()
        several_models = len({model for model, _ in runs}) > 1
        return {"/".join(unit) if several_models else unit[1]: own.value() for unit, own in runs.items()}

    def start_variance(self) -> Variance:
        series = [sample.series for sample in self.counted]
        freedom = max(min(one.count for one in series) - 1, 1)
        return Variance(start_variance(series, self.weights[self.weights != 0].tolist()), freedom)

    def estimate(self, *, share: bool = False) -> Estimate:
        if len(self.samples) == 1:
            return over_episodes(self.samples[0].series, share=share)
        value, over = self.value(), "partners" if self.fixed else "runs"
        scale = max(abs(sample.series.mean) for sample in self.samples)
        if self.as_played or (len(self.added) == len(self.subtracted) == 1 and not self.mixes_runs):
            variance = self.start_variance()
            return t_interval(value, variance.value, variance.freedom, "episodes", "t", scale)
        varying = [unit for unit in self.units if unit not in self.fixed]
        # Runs of different models are separate samples, whose variances add.
        counts = Counter(model for model, _ in varying)
        fewest, needed = min(counts.values(), default=0), 3 if self.mixes_runs else 2
        if fewest < needed:
            return Estimate(value, note=f"needs {needed} {over}")
        parts = [
            Variance(jackknife_variance([self.value(unit) for unit in varying if unit[0] == model]), count - 1)
            for model, count in counts.items()
        ]
        if any(np.isnan(part.value) for part in parts):
            return Estimate(value, note="too few lineups to leave a run out")
        # With one lineup for each run, the jackknife is the plain t interval of the runs' means.
        plain = not self.mixes_runs and all(len(sample.units - self.fixed) == 1 for sample in self.samples)
        plain_method = "t" if len(counts) == 1 else "Welch t"
        return over_runs(value, parts, self.start_variance(), over, plain_method if plain else "jackknife t", scale)


def resampled(contrasts: Sequence[Contrast], seed: int) -> Resampled:
    """Replicates of each contrast, all from the same resamples of the starts."""
    places: dict[Series, int] = {}
    columns = [places.setdefault(one.series, len(places)) for contrast in contrasts for one in contrast.samples]
    rows = [row for row, contrast in enumerate(contrasts) for _ in contrast.samples]
    weights = np.concatenate([contrast.weights for contrast in contrasts])
    return Resampled.of(list(places), seed).summed(rows, columns, weights)
