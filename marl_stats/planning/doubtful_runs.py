"""Warn of runs that are untrained, or are no independent evidence."""

import itertools
from collections.abc import Sequence

from marl_stats.checkpoints.similarity import weight_correlation
from marl_stats.defaults import SUSPICIOUS_CORRELATION
from marl_stats.dependence import warn_of_copies, warn_of_shared_seeds
from marl_stats.errors import warn
from marl_stats.naming import joined, listed
from marl_stats.planning.source import Source
from marl_stats.store.manifest import SimilarRuns


def warn_of_doubtful_runs(sources: Sequence[Source]) -> list[SimilarRuns]:
    """Warn of untrained and dependent runs. Returns the pairs that are nearly the same, for the store."""
    if untrained := [source.full_label for source in sources if source.checkpoint.untrained]:
        warn(f"Untrained, with an optimiser that never took a step: {listed(untrained)}.")
    if fresh := [_fresh_part(one) for one in sources if one.checkpoint.fresh_actors and not one.checkpoint.untrained]:
        warn(
            f"Untrained, with weights that are still as they were drawn: {listed(fresh)}. "
            "Check that they were saved after training."
        )
    similar, copies, alike = [], [], []
    for first, second in itertools.combinations(sources, 2):
        is_one_run = first.run == second.run or (first.run.files and first.run.files == second.run.files)
        if is_one_run or first.stage != second.stage:
            continue
        pair = f"{first.run.model}/{first.run.name}", f"{second.run.model}/{second.run.name}"
        digests = [first.checkpoint.weights_digest, second.checkpoint.weights_digest]
        if digests[0] == digests[1]:
            copies.append(pair)
        elif (correlation := weight_correlation(first.checkpoint, second.checkpoint)) > SUSPICIOUS_CORRELATION:
            alike.append((*pair, correlation))
            similar.append(SimilarRuns(digests, correlation))
    warn_of_copies(copies)
    warn_of_shared_seeds(alike)
    return similar


def _fresh_part(source: Source) -> str:
    checkpoint = source.checkpoint
    return source.full_label if checkpoint.is_untrained else f"{joined(checkpoint.fresh_actors)} of {source.full_label}"
