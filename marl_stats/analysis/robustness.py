"""What an intervention changes: the paired difference from the undisturbed episode on the same start."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from toolz import groupby

from marl_stats.analysis.cohorts import Cohort, Conditions, datasets_behind, gather
from marl_stats.analysis.contrasts import Contrast
from marl_stats.analysis.doubts import in_words
from marl_stats.analysis.failed_runs import with_failed_runs
from marl_stats.analysis.groups import GAP, Group, groups_of
from marl_stats.analysis.identities import Seating
from marl_stats.analysis.scores import Scores
from marl_stats.analysis.study import Study
from marl_stats.analysis.summary import COLUMNS, frame_of, row_of
from marl_stats.errors import Unavailable, silenced, warn
from marl_stats.measures.metric import NEITHER
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import Column
from marl_stats.naming import listed
from marl_stats.stats import claims
from marl_stats.stats.curves import crossing
from marl_stats.stats.series import Series
from marl_stats.store.datasets import manifest_of
from marl_stats.store.manifest import StoredIntervention

_OWN_COLUMNS = (
    "undisturbed",
    "disturbed",
    "random",
    "null_level",
    "half_level",
    "missed_most",
    "missed_clearly",
    "versus",
)

Row = dict[str, Any]


@dataclass(frozen=True)
class _Effect:
    """The change of one column in one group of lineups, at one level."""

    cohort: Cohort
    done: StoredIntervention
    column: Column
    group: Group
    row: Row
    # Its lineups, each with its number of disturbed episodes.
    evidence: frozenset[tuple[Seating, int]]

    def key(self, **ignoring: Any) -> tuple:
        """What is the same for effects that differ only in these conditions."""
        return replace(self.cohort.conditions, **ignoring), self.column, self.group.name, self.group.focal_run


def twins_of(study: Study) -> list[tuple[Cohort, Cohort]]:
    """Each disturbed cohort with its undisturbed one, by intervention and level."""
    ordinary = {cohort.conditions: cohort for cohort in study.cohorts if not cohort.intervention}
    asked_for = [cohort for cohort in study.disturbed if cohort.intervention and not cohort.intervention.is_reference]
    if not asked_for:
        raise Unavailable(
            "These stores hold no disturbed episodes. Collect some with `intervene='drop-messages=0.5,1'`."
        )
    there = {cohort.conditions for cohort in study.surrounding if not cohort.intervention}
    pairs = [(one, ordinary[one.conditions.undisturbed]) for one in asked_for if one.conditions.undisturbed in ordinary]
    alone = listed(
        {
            f"{one.conditions.model} under {one.conditions.intervention}"
            for one in asked_for
            if one.conditions.undisturbed not in there
        },
        most=3,
    )
    if not pairs:
        raise Unavailable(f"There are no undisturbed episodes to set against {alone or 'these'}. Give their store too.")
    if alone:
        warn(f"There are no undisturbed episodes to set against {alone}, so those are left out.")

    def place(pair: tuple[Cohort, Cohort]) -> tuple:
        level = pair[0].conditions.as_row()["level"]
        return list(ordinary).index(pair[1].conditions), pair[0].conditions.intervention, isinstance(level, str), level

    return sorted(pairs, key=place)


def robustness_of(study: Study, *metrics: MetricLike) -> pd.DataFrame:
    """The rows of `robustness`."""
    pairs = twins_of(study)
    references = _references(study, {usual.conditions.world for _, usual in pairs})
    scores = study.only([*(cohort for pair in pairs for cohort in pair), *references]).scores(*metrics)
    by_pair = [list(_effects(disturbed, usual, references, scores)) for disturbed, usual in pairs]
    effects = [effect for own in by_pair for effect in own]
    if not effects:
        raise Unavailable("The disturbed and the undisturbed stores share no lineup and start. Collect them together.")
    unpaired = [one.conditions for (one, _), own in zip(pairs, by_pair, strict=True) if not own]
    if names := listed(dict.fromkeys(f"{one.intervention}={one.level}" for one in unpaired), most=3):
        warn(f"Left out, for sharing no lineup and start with the undisturbed episodes: {names}. Collect them again.")
    _warn_of_edited_interventions(study, [disturbed for disturbed, _ in pairs])
    curves = groupby(lambda effect: effect.key(level=""), effects).values()
    for curve in filter(_are_alike, curves):
        _mark_half_level(curve)
    if uneven := dict.fromkeys(curve[0].done.name for curve in curves if not _are_alike(curve)):
        warn(
            f"The levels of {listed(uneven, most=3)} were not all played by the same runs on the same starts, so they "
            "make no one curve. Collect again, and name every level in `intervene`."
        )
    single = [effect for effect in effects if effect.done.target in effect.cohort.agents]
    for own in filter(_are_alike, groupby(_same_but_for_the_agent, single).values()):
        _mark_missed_most(own)
    for own in groupby(
        lambda effect: effect.key(model="", checkpoint="", intervention="", level="")[:2], effects
    ).values():
        _compare_models(own)
    return frame_of((effect.row for effect in effects), (*COLUMNS, *_OWN_COLUMNS))


def _warn_of_edited_interventions(study: Study, cohorts: Sequence[Cohort]) -> None:
    played = [manifest_of(study.datasets[index]).intervention for index in datasets_behind(cohorts)]
    for kind, own in groupby(lambda done: done.kind, filter(None, played)).items():
        if len({done.fingerprint for done in own}) > 1:
            warn(f"These stores were played with different code for {kind}. Collect all its levels again.")


def _references(study: Study, worlds: set[Conditions]) -> list[Cohort]:
    """The random play in these worlds. It is stored under a run's name, so excluding that run must not hide it."""
    with silenced():
        cohorts = gather(study.datasets, rename=study.rename)
    at_random = [cohort for cohort in cohorts if cohort.intervention and cohort.intervention.is_reference]
    return [cohort for cohort in at_random if cohort.conditions.undisturbed.world in worlds]


def _effects(disturbed: Cohort, usual: Cohort, references: Sequence[Cohort], scores: Scores) -> Iterator[_Effect]:
    done = disturbed.intervention
    assert done
    for column in scores.columns(disturbed):
        twins = dict(zip((lineup.seating for lineup in usual.lineups), scores.series(usual, column), strict=True))
        after = scores.series(disturbed, column)
        pairs = [_paired(one, twins.get(lineup.seating)) for lineup, one in zip(disturbed.lineups, after, strict=True)]
        changes, befores = ([pair and pair[part] for pair in pairs] for part in (0, 1))
        low, high = column.bounds
        of_changes = replace(column, bounds=(low - high, high - low))
        undisturbed = with_failed_runs(groups_of(disturbed, befores), column.direction)
        for change, before in zip(groups_of(disturbed, changes), undisturbed, strict=True):
            if change.name == GAP:
                continue
            group = replace(change, failed=before.failed)
            row = row_of(disturbed, of_changes, group) | {"undisturbed": before.contrast.value()}
            row |= {"disturbed": row["undisturbed"] + row["estimate"], "null_level": done.null_level}
            members = {sample.series for sample in group.contrast.samples}
            seatings = [one.seating for one, own in zip(disturbed.lineups, changes, strict=True) if own in members]
            row["random"] = _random_score(usual.conditions, column, seatings, references, scores)
            if done.level == done.null_level and not any(one.series.values.any() for one in group.contrast.samples):
                row |= {"low": 0.0, "high": 0.0, "standard_error": 0.0, "note": "changes nothing"}
            yield _Effect(disturbed, done, column, group, row, _evidence(disturbed, seatings))


def _evidence(cohort: Cohort, seatings: Sequence[Seating]) -> frozenset[tuple[Seating, int]]:
    wanted = set(seatings)
    lineups = [lineup for lineup in cohort.lineups if lineup.seating in wanted]
    return frozenset((one.seating, sum(len(part.starts) for part in one.distinct_parts())) for one in lineups)


def _are_alike(effects: Sequence[_Effect]) -> bool:
    """Whether they rest on the same episodes. A level that was played before a study grew does not."""
    return len({effect.evidence for effect in effects}) == 1


def _paired(after: Series | None, before: Series | None) -> tuple[Series, Series] | None:
    """The change and the undisturbed value, on the starts that have both."""
    if after is None or before is None:
        return None
    if not np.array_equal(after.starts, before.starts):
        starts, ours, theirs = np.intersect1d(after.starts, before.starts, return_indices=True)
        after, before = Series(starts, after.values[ours]), Series(starts, before.values[theirs])
    return (Series(after.starts, after.values - before.values), before) if len(after.starts) else None


def _random_score(
    usual: Conditions, column: Column, seatings: Sequence[Seating], references: Sequence[Cohort], scores: Scores
) -> float | None:
    """The column's value where its side plays at random, against the opponents in these lineups if it has any."""
    for cohort in references:
        own, target = cohort.conditions.undisturbed, cohort.intervention and cohort.intervention.target
        if (own == usual and target == column.side) if cohort.has_opponents else own.world == usual.world:
            played = zip(cohort.lineups, scores.series(cohort, column), strict=True)
            means = {lineup.seating: one.mean for lineup, one in played if one}
            wanted = seatings if cohort.has_opponents else list(means)
            if wanted and all(seating in means for seating in wanted):
                return float(np.mean([means[seating] for seating in wanted]))
    return None


def _mark_half_level(curve: Sequence[_Effect]) -> None:
    first, sign = curve[0], curve[0].column.direction.sign
    levels = [first.done.null_level, *(effect.done.level for effect in curve)]
    if (
        first.row["random"] is None
        or first.column.direction is NEITHER
        or any(type(one) not in (int, float) for one in levels)
    ):
        return
    if (lead := sign * (first.row["undisturbed"] - first.row["random"])) > 0:
        losses = [0, *(-sign * effect.row["estimate"] for effect in curve)]
        for effect in curve:
            effect.row["half_level"] = crossing(np.array(levels, float), np.array(losses), lead / 2)


def _same_but_for_the_agent(effect: _Effect) -> tuple:
    side = effect.cohort.sides[effect.cohort.agents.index(effect.done.target)]
    return (
        effect.key(intervention=effect.done.kind),
        side == effect.column.side or not effect.cohort.has_opponents,
        side,
    )


def _mark_missed_most(effects: Sequence[_Effect]) -> None:
    """Among the same intervention on each of a side's agents: the one that costs that side the most."""
    _, is_own_side, _ = _same_but_for_the_agent(effects[0])
    direction = effects[0].column.direction
    if len(effects) < 2 or not is_own_side or direction is NEITHER:
        return
    worst, *others = sorted(effects, key=lambda effect: direction.sign * effect.row["estimate"])
    if direction.sign * worst.row["estimate"] >= 0:
        return
    pairs = list(itertools.combinations([worst, *others], 2))
    corrected = claims.holm([claims.p_value(_difference(*pair).estimate()) for pair in pairs])
    is_clear = bool((corrected[: len(others)] < claims.LEVEL).all())
    for effect in effects:
        effect.row.update(missed_most=worst.done.target, missed_clearly=is_clear)


def _difference(ours: _Effect, theirs: _Effect) -> Contrast:
    first, second = ours.group.contrast, theirs.group.contrast
    return Contrast(first.added, second.added, first.fixed | second.fixed, first.mixes_runs)


def _compare_models(effects: Sequence[_Effect]) -> None:
    """All interventions, levels and groups are one family. Opposed sides have no common ground for this."""
    first = effects[0]
    if first.cohort.has_opponents or first.column.direction is NEITHER:
        return
    telling = [one for one in effects if not one.group.focal_run and one.done.level != one.done.null_level]
    alike = groupby(lambda effect: (effect.done.name, effect.done.level, effect.group.name), telling).values()
    pairs = [
        (ours, theirs)
        for own in alike
        for ours, theirs in itertools.combinations(own, 2)
        if set(ours.group.contrast.units).isdisjoint(theirs.group.contrast.units)
    ]
    estimates = [_difference(*pair).estimate() for pair in pairs]
    for pair, estimate, p_value in zip(
        pairs, estimates, claims.holm(list(map(claims.p_value, estimates))), strict=True
    ):
        for (ours, theirs), sign in ((pair, 1), (pair[::-1], -1)):
            verdict = "more robust" if first.column.direction.sign * sign * estimate.estimate > 0 else "less robust"
            ends = (
                [None, None]
                if estimate.low is None or estimate.high is None
                else sorted([sign * estimate.low, sign * estimate.high])
            )
            ours.row.setdefault("versus", []).append(
                {
                    "model": theirs.cohort.conditions.model,
                    "checkpoint": theirs.cohort.conditions.checkpoint,
                    "estimate": sign * estimate.estimate,
                    "low": ends[0],
                    "high": ends[1],
                    "interval_over": estimate.interval_over,
                    "doubts": in_words(_difference(ours, theirs).doubts),
                    "verdict": verdict if p_value < claims.LEVEL else "undecided",
                }
            )
