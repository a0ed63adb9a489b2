"""Warn of runs that are untrained, or are no independent evidence."""

import itertools
from collections.abc import Sequence

from toolz import groupby

from marl_stats.checkpoints.similarity import weight_correlation
from marl_stats.defaults import SUSPICIOUS_CORRELATION
from marl_stats.dependence import warn_of_copies, warn_of_shared_seeds
from marl_stats.errors import warn
from marl_stats.naming import joined, listed
from marl_stats.planning.source import Source
from marl_stats.planning.worlds.choice import WorldChoice
from marl_stats.policies.translated import Translated
from marl_stats.store.manifest import TRANSLATED_FROM, SimilarRuns


def warn_of_doubtful_runs(sources: Sequence[Source]) -> list[SimilarRuns]:
    """Warn of untrained and dependent runs. Returns the pairs that are nearly the same, for the store."""
    if untrained := [source.full_label for source in sources if source.checkpoint.untrained]:
        warn(f"Untrained, with an optimiser that never took a step: {listed(untrained)}.")
    if fresh := [_fresh_part(one) for one in sources if one.checkpoint.fresh_actors and not one.checkpoint.untrained]:
        warn(
            f"Untrained, with weights that are still as they were drawn: {listed(fresh)}. "
            "Check that they were saved after training."
        )
    _warn_of_unlike_runs(sources)
    similar, copies, alike = [], [], []
    by_stage = groupby(lambda source: source.stage, sources).values()
    for first, second in (pair for own in by_stage for pair in itertools.combinations(own, 2)):
        is_one_run = first.run == second.run or (first.run.files and first.run.files == second.run.files)
        if is_one_run:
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


def doubts_of(source: Source, choice: WorldChoice) -> list[str]:
    """What the store is to say of a source, beyond that it is untrained or like another."""
    checkpoint, doubts = source.checkpoint, []
    if checkpoint.fresh_actors and not checkpoint.is_untrained:
        doubts.append(f"untrained in {joined(checkpoint.fresh_actors)}")
    if choice.unusual and source in choice.policies:
        doubts.append(f"played in an unusual world that was inferred from its sizes ({choice.unusual})")
    if own := checkpoint.reading.get(TRANSLATED_FROM):
        if any(isinstance(policy, Translated) for policy in choice.policies.get(source, ())):
            doubts.append(f"actions translated from the {own} rules")
        else:
            doubts.append(f"trained under the {own} rules, with actions that translate as they are")
    return doubts


def _warn_of_unlike_runs(sources: Sequence[Source]) -> None:
    """Often it is only their folder, or the user's `model`, that has said that runs are of one model."""
    for model, own in groupby(lambda source: source.run.model, sources).items():
        networks = {(_sizes(source), _words(source)): source.run.name for source in own}
        settings = {frozenset(source.run.settings.items()): source.run.name for source in own if source.run.settings}
        for what, kinds in (("trainers' settings", settings.values()), ("networks", networks.values())):
            if len(set(kinds)) > 1:
                warn(
                    f"{listed(dict.fromkeys(kinds), most=6)} are pooled as runs of {model}, but their {what} differ. "
                    "If they are different models, collect each under its own name with `model`."
                )
                break


def _words(source: Source) -> str:
    return str(source.checkpoint.reading)


def _sizes(source: Source) -> frozenset[tuple[int, ...]]:
    return frozenset(tuple(tensor.shape) for actor in source.checkpoint.actors for tensor in actor.weights.values())


def _fresh_part(source: Source) -> str:
    checkpoint = source.checkpoint
    return source.full_label if checkpoint.is_untrained else f"{joined(checkpoint.fresh_actors)} of {source.full_label}"
