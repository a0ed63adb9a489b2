"""Which questions a cohort's lineups can answer: self-play, cross-play, their gap, or a meeting of models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.contrasts import Contrast, Sample, Unit, units_of
from marl_stats.analysis.intervals import Series
from marl_stats.analysis.players import Team
from marl_stats.naming import natural_key

SELF_PLAY, CROSS_PLAY, GAP = "self-play", "cross-play", "gap"
CROSS_MODEL, CROSS_MODEL_MIXED, RANDOM_PLAY = "cross-model", "cross-model mixed", "random"


@dataclass(frozen=True)
class Group:
    name: str
    contrast: Contrast
    focal_run: str | None = None


def group_of(team: Team) -> str:
    units = units_of(team)
    if not units:
        return RANDOM_PLAY
    if len({(player.model, player.stage) for player in team}) == 1:
        return SELF_PLAY if len(units) == 1 else CROSS_PLAY
    mixes = len({(player.model, player.stage) for player in team}) < len(set(team))
    return CROSS_MODEL_MIXED if mixes else CROSS_MODEL


def groups_of(cohort: Cohort, series: Sequence[Series | None]) -> Iterator[Group]:
    samples: dict[str, list[Sample]] = {}
    teams: dict[str, list[Team]] = {}
    for lineup, values in zip(cohort.lineups, series, strict=True):
        # A design is judged as it was played: leaving a run out of a fair sample keeps it fair.
        if values or lineup.excluded:
            teams.setdefault(group_of(lineup.team), []).append(lineup.team)
        if values:
            samples.setdefault(group_of(lineup.team), []).append(Sample(units_of(lineup.team), values))

    for name in (RANDOM_PLAY, CROSS_MODEL, CROSS_MODEL_MIXED):
        if name in samples:
            yield from _meetings(name, samples[name], teams[name])
    own, cross = samples.get(SELF_PLAY, []), samples.get(CROSS_PLAY, [])
    focal = _focal_runs(teams.get(SELF_PLAY, []), teams[CROSS_PLAY]) if cross else []
    if own and not (len(own) == 1 and own[0].units <= set(focal)):
        yield Group(SELF_PLAY, Contrast(own))
    if cross and not focal:
        yield from _cross_play(own, cross, None)
    for unit in focal:
        yield from _cross_play(own, [sample for sample in cross if unit in sample.units], unit)


def _cross_play(own: list[Sample], cross: list[Sample], focal: Unit | None) -> Iterator[Group]:
    fixed = frozenset([focal] if focal else [])
    name = focal[1] if focal else None
    about = fixed or {unit for sample in cross for unit in sample.units}
    own = [sample for sample in own if sample.units <= about]
    if focal and own:
        yield Group(SELF_PLAY, Contrast(own), name)
    if cross:
        yield Group(CROSS_PLAY, Contrast(cross, fixed=fixed, mixes_runs=True), name)
    if cross and len(own) == len(about):
        yield Group(GAP, Contrast(own, cross, fixed=fixed, mixes_runs=True), name)


def _is_balanced(teams: Sequence[Team], ignoring: frozenset[Unit] = frozenset()) -> bool:
    """Whether every run holds each seat of its model as often as the others, as in a whole matrix."""
    units = {unit for team in teams for unit in units_of(team)} - ignoring
    for seat in zip(*teams, strict=True):
        counts = Counter(player.run for player in seat)
        if not seat[0].is_random and len({counts[run] for model, run in units if model == seat[0].model}) > 1:
            return False
    return True


def _focal_runs(own: Sequence[Team], cross: Sequence[Team]) -> list[Unit]:
    """Nothing where the lineups speak for all runs alike; else the runs that they were built around."""
    units = {unit for team in cross for unit in units_of(team)}
    with_own_team = {unit for team in own for unit in units_of(team)} & units
    if _is_balanced(cross) and len(with_own_team) in (0, len(units)):
        return []
    return _most_seen([units_of(team) for team in cross], with_own_team)


def _most_seen(lineups: Sequence[frozenset[Unit]], preferred: set[Unit]) -> list[Unit]:
    """The runs that are in the most lineups, as many as it takes to have one in each."""
    appearances = Counter(unit for units in lineups for unit in units)
    ranks = {unit: (count, unit in preferred) for unit, count in appearances.items()}
    focal: set[Unit] = set()
    for rank in sorted(set(ranks.values()), reverse=True):
        focal |= {unit for unit in ranks if ranks[unit] == rank}
        if all(focal & units for units in lineups):
            break
    return sorted(focal, key=lambda unit: (unit[0], natural_key(unit[1])))


def _meetings(name: str, samples: list[Sample], teams: list[Team]) -> Iterator[Group]:
    """Lineups of several models, or with random players. A run that is in all of them is held fixed."""
    mixes_runs = name == CROSS_MODEL_MIXED
    everywhere = frozenset.intersection(*(units_of(team) for team in teams))
    rest = [team for team in teams if units_of(team) - everywhere]
    if _is_balanced(teams, ignoring=everywhere) or not rest:
        parts = [samples]
    else:
        focal = _most_seen([units_of(team) - everywhere for team in rest], set())
        parts = [[sample for sample in samples if unit in sample.units] for unit in focal]
    for part in filter(None, parts):
        fixed = frozenset.intersection(*(sample.units for sample in part))
        focal_run = "+".join(sorted("/".join(unit) for unit in fixed)) if len(samples) > 1 else ""
        yield Group(name, Contrast(part, fixed=fixed, mixes_runs=mixes_runs), focal_run or None)
