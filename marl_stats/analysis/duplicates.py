"""Check that an episode which several datasets hold is the same in each, since only its first copy is used."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from marl_stats.analysis.cohorts import PlayedLineup
from marl_stats.errors import warn
from marl_stats.naming import listed
from marl_stats.store.datasets import compute, name_of

# Another engine or processor rounds differently.
_ROUNDING = 1e-4

# A dataset's index, and where some episodes of a lineup lie in its arrays.
_Copy = tuple[int, tuple[int, np.ndarray]]


def warn_of_unlike_duplicates(
    datasets: Sequence[xr.Dataset], lineups: Iterable[PlayedLineup], arrays: Mapping[int, Mapping[str, Any]]
) -> None:
    """`arrays` holds what is about to be used of each dataset: arrays, or anything that a part's place indexes."""
    checks: dict[tuple[int, int], list[tuple[str, str, Any]]] = {}
    for lineup in lineups:
        for (first, ours), (second, theirs) in _duplicates(lineup):
            for name in arrays.get(first, {}):
                if name in arrays.get(second, {}):
                    alike = _alike(arrays[first][name][ours], arrays[second][name][theirs])
                    checks.setdefault((first, second), []).append((name, lineup.label, alike))
    for (first, second), own in checks.items():
        verdicts = compute(datasets[second], *(alike for *_, alike in own))
        unlike = [(name, label) for (name, label, _), alike in zip(own, verdicts, strict=True) if not alike]
        if unlike:
            names, labels = (listed(dict.fromkeys(column), most=4) for column in zip(*unlike, strict=True))
            ours_name, theirs_name = (f"{name_of(datasets[index])} (number {index + 1})" for index in (first, second))
            warn(
                f"{ours_name} and {theirs_name} hold the same episodes of {labels} with different values of {names}, "
                "as after an edit or a mask. Only the former's values are used. Analyse them apart."
            )


def _duplicates(lineup: PlayedLineup) -> Iterator[tuple[_Copy, _Copy]]:
    """The episodes that two of a lineup's parts share, for each such pair."""
    for first, second in itertools.combinations(lineup.parts, 2):
        if not first.overlaps(second.starts):
            continue
        shared, ours, theirs = np.intersect1d(first.starts, second.starts, assume_unique=True, return_indices=True)
        if len(shared):
            yield (first.dataset, first.place_of(ours)), (second.dataset, second.place_of(theirs))


def _alike(ours: Any, theirs: Any) -> Any:
    return ours.shape == theirs.shape and np.isclose(ours, theirs, rtol=_ROUNDING, atol=_ROUNDING, equal_nan=True).all()
