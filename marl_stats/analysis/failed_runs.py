"""Point out the runs whose training failed outright. An interval over a few runs cannot allow for them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from marl_stats.analysis.contrasts import Contrast
from marl_stats.analysis.groups import COMMON_OPPONENTS, SELF_PLAY, Group
from marl_stats.analysis.identities import Unit
from marl_stats.measures.metric import NEITHER, Direction
from marl_stats.stats.failures import failures
from marl_stats.store.manifest import UNTRAINED


def with_failed_runs(groups: Iterable[Group], direction: Direction) -> list[Group]:
    """One model's groups, each with the runs in it that fail by their own scores."""
    groups = list(groups)
    scores = [group.contrast for group in groups if group.name in (SELF_PLAY, COMMON_OPPONENTS)]
    failed = frozenset(unit for contrast in scores for unit in _failed(contrast, direction))
    return [replace(group, failed=failed.intersection(group.contrast.units)) for group in groups] if failed else groups


def _failed(contrast: Contrast, direction: Direction) -> set[Unit]:
    runs = contrast.by_run()
    failed = {doubt.unit for doubt in contrast.doubts if doubt.reason == UNTRAINED and doubt.unit in runs}
    others = {unit: own for unit, own in runs.items() if unit not in failed}
    if direction is not NEITHER and len(others) > 2:
        scores = np.array([direction.sign * own.value() for own in others.values()])
        deviations = np.array([np.mean([one.series.deviation for one in own.added]) for own in others.values()])
        failed.update(list(others)[index] for index in failures(scores, deviations))
    return failed if len(failed) < len(runs) else set()
