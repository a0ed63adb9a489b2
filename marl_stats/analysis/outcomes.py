"""Wins, draws and losses, in the worlds where an episode has a winner."""

from collections.abc import Sequence

import numpy as np

from marl_stats.analysis.arenas import Arena
from marl_stats.analysis.cohorts import datasets_behind
from marl_stats.analysis.study import Study
from marl_stats.stats.series import Series
from marl_stats.store.schema import STEP

# The entries of an agent's info by which environments declare that it has won.
_DECLARATIONS = ("info_win", "info_won", "info_winner", "info_is_winner", "info_battle_won")
_ROUNDING = 1e-4


def outcomes_of(study: Study, arena: Arena) -> dict[str, np.ndarray]:
    """For each of two sides, its wins, draws and losses in each of the arena's lineups. Empty without winners."""
    sides = list(dict.fromkeys(arena.cohort.sides))
    if len(sides) != 2:
        return {}
    datasets = [study.datasets[index] for index in datasets_behind([arena.cohort])]
    leads = None
    for name in _DECLARATIONS:
        if leads is None and all(name in data and data[name].ndim == len(STEP) + 1 for data in datasets):
            leads = _declared(*_by_side(study, arena, f"{name}:max"))
    if leads is None and all("reward" in data for data in datasets):
        first, second = _by_side(study, arena, "return")
        leads = _by_returns(first, second, [arena.cohort.sides.count(side) for side in sides])
    if leads is None or not any(lead.any() for lead in leads):
        return {}
    counts = np.array([[np.count_nonzero(np.sign(lead) == sign) for sign in (1, 0, -1)] for lead in leads])
    return {sides[0]: counts, sides[1]: counts[:, ::-1]}


def _by_side(study: Study, arena: Arena, metric: str) -> list[list[np.ndarray]]:
    """Each side's values in each lineup, with 0 on the starts that gave it none."""
    scores = study.only([arena.cohort]).scores(metric)
    whole = {column.side: column for column in reversed(scores.columns(arena.cohort))}
    absent: list[Series | None] = [None] * len(arena.cohort.lineups)
    sides = [
        scores.series(arena.cohort, whole[side]) if side in whole else absent
        for side in dict.fromkeys(arena.cohort.sides)
    ]
    values: list[list[np.ndarray]] = [[], []]
    for index, lineup in enumerate(arena.cohort.lineups):
        starts = np.unique(np.concatenate([part.starts for part in lineup.parts]))
        for own, series in zip(values, sides, strict=True):
            own.append(np.zeros(len(starts)))
            if one := series[index]:
                own[-1][np.searchsorted(starts, one.starts)] = one.values
    return values


def _declared(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [(ours > 0).astype(int) - (theirs > 0) for ours, theirs in zip(first, second, strict=True)]


def _by_returns(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], sizes: Sequence[int]
) -> list[np.ndarray] | None:
    """The first side's return, if in every episode the other side's mean or sum is its opposite."""
    ours, theirs = np.concatenate(first), np.concatenate(second)
    rounding = _ROUNDING * np.abs(ours).mean()
    for share in (1, sizes[1] / sizes[0]):
        if np.allclose(ours, -share * theirs, rtol=_ROUNDING, atol=rounding):
            return [np.where(np.abs(values) > rounding, values, 0) for values in first]
    return None
