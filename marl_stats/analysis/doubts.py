"""Attach what the checks found of each run to the lineups that it plays in."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import xarray as xr
from toolz import groupby

from marl_stats.analysis.cohorts import Cohort, datasets_behind
from marl_stats.analysis.identities import Doubt, SeatedRun
from marl_stats.dependence import warn_of_shared_seeds
from marl_stats.errors import warn
from marl_stats.naming import FINAL, listed, natural_key
from marl_stats.store.datasets import manifest_of
from marl_stats.store.manifest import UNTRAINED, Manifest
from marl_stats.store.weight_samples import similar_pairs

_SAME_SEED = "probably trained with the same seed as another run"


def mark_doubts(datasets: Sequence[xr.Dataset], cohorts: Sequence[Cohort]) -> None:
    """Give each included lineup its doubts, and warn of untrained and dependent runs."""
    manifests = [manifest_of(dataset) for dataset in datasets]
    seated = {one.weights: one for cohort in cohorts for lineup in cohort.included for one in lineup.seating}
    untrained = (source for manifest in manifests for source in manifest.sources if source.untrained)
    for one in dict.fromkeys(seated[source.weights] for source in untrained if source.weights in seated):
        if one.stage == FINAL:
            warn(f"{one.name} is untrained. Leave it out with `exclude_run`.")
    twins = _sharing_seeds(manifests, seated)
    # A doubt can hold in one world and not in another.
    for own in groupby(lambda cohort: cohort.conditions.world, cohorts).values():
        reasons: dict[str, set[str]] = {weights: {_SAME_SEED} for weights in twins}
        for source in (source for index in datasets_behind(own) for source in manifests[index].sources):
            reasons.setdefault(source.weights, set()).update(source.all_doubts)
        for lineup in (lineup for cohort in own for lineup in cohort.included):
            lineup.doubts = frozenset(
                Doubt(one.unit, one.name, reason) for one in lineup.seating for reason in reasons.get(one.weights, ())
            )


def _sharing_seeds(manifests: Sequence[Manifest], seated: dict[str, SeatedRun]) -> set[str]:
    """The weights that are nearly those of another run which is still in the analysis."""
    measured: dict[frozenset[str], float] = {}
    samples: dict[tuple[str, str, str], dict[str, Sequence[str]]] = {}
    for manifest in manifests:
        measured |= {frozenset(pair.weights): pair.correlation for pair in manifest.similar_runs}
        for source in manifest.sources:
            if source.weights in seated and source.weight_samples:
                alike = samples.setdefault((manifest.scenario, source.model, source.checkpoint), {})
                alike[source.weights] = source.weight_samples
    estimated = {frozenset(pair): value for alike in samples.values() for *pair, value in similar_pairs(alike)}
    similar, twins = [], set[str]()
    for pair, correlation in (estimated | measured).items():
        runs = sorted({"/".join(seated[weights].unit) for weights in pair if weights in seated}, key=natural_key)
        if len(runs) == 2:
            similar.append((runs[0], runs[1], correlation))
            twins |= pair
    warn_of_shared_seeds(similar)
    return twins


def in_words(doubts: Iterable[Doubt]) -> list[str] | None:
    """A row's `doubts`: for each reason, the runs that it is about."""
    by_reason = groupby(attrgetter("reason"), doubts)
    reasons = sorted(by_reason, key=lambda reason: (reason != UNTRAINED, reason))
    names = {reason: sorted({doubt.name for doubt in by_reason[reason]}, key=natural_key) for reason in reasons}
    return [f"{listed(own, most=len(own))}: {reason}" for reason, own in names.items()] or None
