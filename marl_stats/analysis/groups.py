"""Which questions a cohort's lineups can answer: self-play, cross-play, their gap, or a meeting of models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.contrasts import REMEMBERED_SEATINGS, Contrast, Sample, in_order, sample_of, units_of
from marl_stats.analysis.identities import Seating, Unit
from marl_stats.naming import natural_key
from marl_stats.stats.series import Series, on_shared_starts

SELF_PLAY, CROSS_PLAY, GAP = "self-play", "cross-play", "gap"
CROSS_MODEL, CROSS_MODEL_MIXED, RANDOM_PLAY = "cross-model", "cross-model mixed", "random"
CROSS_STAGE, STRANGERS, COMMON_OPPONENTS = "cross-stage", "strangers", "common opponents"


@dataclass(frozen=True)
class Group:
    """One row's question: which lineups it is about, and the quantity that answers it."""

    name: str
    contrast: Contrast
    focal_run: str | None = None
    remark: str | None = None
    failed: frozenset[Unit] = frozenset()


@lru_cache(REMEMBERED_SEATINGS)
def group_of(seating: Seating) -> str:
    """The name of the group that a lineup belongs to."""
    units = units_of(seating)
    if not units:
        return RANDOM_PLAY
    if len({seated.model for seated in seating}) == 1:
        if len(units) > 1:
            return CROSS_PLAY
        return SELF_PLAY if len({seated.stage for seated in seating}) == 1 else CROSS_STAGE
    mixes = len({(seated.model, seated.stage) for seated in seating}) < len(set(seating))
    return CROSS_MODEL_MIXED if mixes else CROSS_MODEL


def groups_of(cohort: Cohort, series: Sequence[Series | None]) -> Iterator[Group]:
    """Every question that a cohort can answer, given the values of each of its lineups."""
    samples: dict[str, list[Sample]] = {}
    kept: dict[str, list[Seating]] = {}
    played: dict[str, list[Seating]] = {}
    for lineup, values in zip(cohort.lineups, series, strict=True):
        name = group_of(lineup.seating)
        if values or lineup.excluded:
            played.setdefault(name, []).append(lineup.seating)
        if values:
            kept.setdefault(name, []).append(lineup.seating)
            samples.setdefault(name, []).append(sample_of(lineup, values))

    for name in (RANDOM_PLAY, CROSS_MODEL, CROSS_MODEL_MIXED):
        if name in samples:
            yield from _meetings(name, samples[name], played[name])
    if CROSS_STAGE in samples:
        yield Group(CROSS_STAGE, Contrast(samples[CROSS_STAGE]))
    own, cross = samples.get(SELF_PLAY, []), samples.get(CROSS_PLAY, [])
    # Lineups speak for all runs if they do so either before or after the excluded runs are taken out.
    designs = [_focal_runs(seatings.get(SELF_PLAY, []), seatings[CROSS_PLAY]) for seatings in (kept, played) if cross]
    focal = designs[0] if designs and all(designs) else []
    if own and not (len(own) == 1 and own[0].units in focal):
        yield Group(SELF_PLAY, Contrast(own))
    places = len(cohort.places) if cross else 0
    if cross and not focal:
        yield from _cross_play(own, cross, frozenset(), places)
    for fixed in focal:
        yield from _cross_play(own, [sample for sample in cross if fixed <= sample.units], fixed, places)


def _cross_play(every_own: list[Sample], cross: list[Sample], fixed: frozenset[Unit], places: int) -> Iterator[Group]:
    name = "+".join(sorted((run for _, run in fixed), key=natural_key)) or None
    about = fixed or {unit for sample in cross for unit in sample.units}
    own = [sample for sample in every_own if sample.units <= about and len(fixed) < 2]
    if fixed and own:
        yield Group(SELF_PLAY, Contrast(own), name)
    yield Group(CROSS_PLAY, Contrast(cross, fixed=fixed, mixes_runs=True), name)
    # Unlike the mean over all mixed lineups, theirs does not depend on how many runs there are.
    strangers = [sample for sample in cross if len(sample.units) == places]
    if places > 2 and strangers:
        yield Group(STRANGERS, Contrast(strangers, fixed=fixed, mixes_runs=True), name)
    if len(own) == len(about):
        series, pairing = on_shared_starts([sample.series for sample in [*own, *cross]])
        paired = [replace(sample, series=one) for sample, one in zip([*own, *cross], series, strict=True)]
        remarks = [pairing] if pairing else []
        if not fixed and len(own) < len(every_own):
            value = Contrast(paired[: len(own)]).value()
            remarks.append(f"uses the self-play of only the {len(own)} runs that are in cross-play, {value:.4g}")
        gap = Contrast(paired[: len(own)], paired[len(own) :], fixed=fixed, mixes_runs=True)
        yield Group(GAP, gap, name, ", and ".join(remarks) or None)


def _is_balanced(seatings: Sequence[Seating], ignoring: frozenset[Unit] = frozenset()) -> bool:
    """Whether every run holds each seat of its model as often as the others, as in a whole matrix."""
    units = {unit for seating in seatings for unit in units_of(seating)} - ignoring
    for seat in zip(*seatings, strict=True):
        counts = Counter(seated.run for seated in seat)
        if not seat[0].is_random and len({counts[run] for model, run in units if model == seat[0].model}) > 1:
            return False
    return True


def _focal_runs(own: Sequence[Seating], cross: Sequence[Seating]) -> list[frozenset[Unit]]:
    """Nothing where the lineups speak for all runs alike; else the runs that they were built around."""
    lineups = [units_of(seating) for seating in cross]
    units, everywhere = frozenset.union(*lineups), frozenset.intersection(*lineups)
    with_own_team = {unit for seating in own for unit in units_of(seating)} & units
    if (_is_balanced(cross) and len(with_own_team) in (0, len(units))) or (len(cross) == 1 and not with_own_team):
        return []
    if len(everywhere) > 1 and units - everywhere:
        return [everywhere]
    # Runs that only ever play together are one subject.
    together: dict[tuple, set[Unit]] = {}
    for unit in _most_seen(lineups, with_own_team):
        seen_in = tuple(unit in units for units in lineups)
        together.setdefault((*seen_in, unit) if unit in with_own_team else seen_in, set()).add(unit)
    return [frozenset(units) for units in together.values()]


def _most_seen(lineups: Sequence[frozenset[Unit]], preferred: set[Unit]) -> list[Unit]:
    """The runs that are in the most lineups, as many as it takes to have one in each."""
    appearances = Counter(unit for units in lineups for unit in units)
    ranks = {unit: (count, unit in preferred) for unit, count in appearances.items()}
    focal: set[Unit] = set()
    for rank in sorted(set(ranks.values()), reverse=True):
        focal |= {unit for unit in ranks if ranks[unit] == rank}
        if all(focal & units for units in lineups):
            break
    return in_order(focal)


def _meetings(name: str, samples: list[Sample], seatings: list[Seating]) -> Iterator[Group]:
    """Lineups of several models, or with random players. A run that is in all of them is held fixed."""
    mixes_runs = name == CROSS_MODEL_MIXED
    everywhere = frozenset.intersection(*(units_of(seating) for seating in seatings))
    rest = [seating for seating in seatings if units_of(seating) - everywhere]
    if _is_balanced(seatings, ignoring=everywhere) or not rest:
        parts = [samples]
    else:
        focal = _most_seen([units_of(seating) - everywhere for seating in rest], set())
        parts = [[sample for sample in samples if unit in sample.units] for unit in focal]
    for part in filter(None, parts):
        fixed = frozenset.intersection(*(sample.units for sample in part))
        focal_run = "+".join(sorted("/".join(unit) for unit in fixed)) if len(samples) > 1 else ""
        yield Group(name, Contrast(part, fixed=fixed, mixes_runs=mixes_runs), focal_run or None)
