"""The episodes of a cohort that pictures show."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce

import numpy as np
import xarray as xr
from toolz import groupby

from marl_stats.analysis import distributions
from marl_stats.analysis.cohorts import Cohort, Part, PlayedLineup
from marl_stats.analysis.picking import shown_of
from marl_stats.analysis.study import Study
from marl_stats.measures.own_metric import MetricLike


def showcase(
    study: Study, cohort: Cohort, labels: tuple[str, ...] = (), needs: tuple[str, ...] = ("position",)
) -> xr.Dataset:
    """The cohort's lineups in one store, from which to draw an episode.

    Of the stores with the variables in `needs`, it takes one with the lineups in `labels`, and then the fullest.
    """
    distributions.require(study, cohort, "a picture of an episode", *needs)
    held = dict.fromkeys((part.dataset, part.lineup) for lineup in cohort.included for part in lineup.parts)
    counts = Counter(index for index, _ in held if all(name in study.datasets[index] for name in needs))
    index = max(counts, key=lambda index: (set(labels) <= set(study.datasets[index]["lineup"].values), counts[index]))
    return study.datasets[index].isel(lineup=sorted(lineup for dataset, lineup in held if dataset == index))


def with_shown_labels(picked: xr.Dataset, study: Study, cohort: Cohort) -> xr.Dataset:
    """Lineups from `showcase` under the study's labels, which follow its renamed runs."""
    parts = ((part, lineup) for lineup in cohort.included for part in lineup.parts)
    labels = {str(study.datasets[part.dataset]["lineup"].values[part.lineup]): lineup.label for part, lineup in parts}
    return picked.assign_coords(lineup=[labels.get(label, label) for label in picked["lineup"].values.tolist()])


def on_one_start(
    study: Study, cohort: Cohort, lineups: Sequence[PlayedLineup], metrics: Sequence[MetricLike]
) -> list[tuple[list[PlayedLineup], xr.Dataset]]:
    """What a picture needs of many lineups, store by store. Those without positions on that start are left out.

    The start is the first lineup's median one by the first metric, of those that all lineups played if there are any.
    """
    placed = [
        (lineup, part) for lineup in lineups for part in lineup.parts if "position" in study.datasets[part.dataset]
    ]
    if not placed:
        return []
    start = _median_start(study, cohort, placed, metrics)
    # Where several stores hold an episode, the first one's is shown.
    having = {id(lineup): (lineup, part) for lineup, part in reversed(placed) if _has(part, start)}
    found = []
    for index, own in groupby(lambda pair: pair[1].dataset, reversed(having.values())).items():
        first = own[0][1]
        _, row = first.place_of(np.searchsorted(first.starts, start))
        chosen = study.datasets[index].isel(lineup=[part.lineup for _, part in own], episode=int(row))
        found.append(([lineup for lineup, _ in own], shown_of(chosen)))
    return found


def _has(part: Part, start: int) -> bool:
    place = np.searchsorted(part.starts, start)
    return bool(place < len(part.starts) and part.starts[place] == start)


def _median_start(
    study: Study, cohort: Cohort, placed: Sequence[tuple[PlayedLineup, Part]], metrics: Sequence[MetricLike]
) -> int:
    lineup, part = placed[0]
    played = {id(other.starts): other.starts for _, other in placed if part.overlaps(other.starts)}
    shared = reduce(np.intersect1d, played.values())
    scores = study.scores(*metrics)
    if not (columns := scores.columns(cohort)):
        return int(part.starts[0])
    values = columns[0].direction.sign * scores.values(lineup, part, columns[0])
    is_candidate = np.isin(part.starts, shared if len(shared) else part.starts) & ~np.isnan(values)
    best_first = part.starts[is_candidate][np.argsort(-values[is_candidate], kind="stable")]
    return int(best_first[(len(best_first) - 1) // 2] if len(best_first) else part.starts[0])
