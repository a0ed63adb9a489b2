"""Put the scores of several scenarios on one scale, and aggregate them."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from marl_stats.analysis.cohorts import Conditions
from marl_stats.analysis.doubts import in_words
from marl_stats.analysis.entries import IMPROVEMENT, IQM, OPTIMALITY_GAP, PROFILE, Entry
from marl_stats.analysis.groups import SELF_PLAY
from marl_stats.errors import MarlStatsError, warn
from marl_stats.measures.metric import NEITHER
from marl_stats.naming import listed
from marl_stats.options import warn_of_unused
from marl_stats.stats import aggregates
from marl_stats.stats.intervals import Estimate

_THRESHOLDS = [step / 20 for step in range(21)]


def across_scenarios(
    contests: list[list[Entry]], bounds: Mapping[str, tuple[float, float]], seed: int
) -> Iterator[dict[str, Any]]:
    """The rows that aggregate the models' scores over scenarios, where there are several."""
    # Where sides are opposed, a model's score against itself does not say how good it is.
    tasks: dict[Conditions, list[Entry]] = {}
    for entries in contests:
        conditions, column, group = entries[0].task
        is_ordinary = not (conditions.intervention or conditions.start)
        if group == SELF_PLAY and column.agent is None and is_ordinary and not entries[0].cohort.has_opponents:
            tasks.setdefault(replace(conditions, mix_by=""), entries)
    scenarios = [conditions.scenario for conditions in tasks]
    if absent := set(bounds) - set(scenarios):
        raise MarlStatsError(f"`bounds` names {min(absent)}, which is not among the compared: {listed(scenarios)}.")
    models = [entry.model for entry in next(iter(tasks.values()), [])]
    models = [
        model for model in models if all(model in [entry.model for entry in entries] for entries in tasks.values())
    ]
    if len(set(scenarios)) < 2 or contests[0][0].column.direction is NEITHER:
        warn_of_unused({"bounds": bool(bounds)}, "a comparison that aggregates nothing across scenarios")
        return
    if len(models) < 2 or len(set(scenarios)) < len(scenarios):
        warn("Nothing is aggregated across scenarios: that needs two models in all of them, and one setting of each.")
        return

    scores: dict[str, list[np.ndarray]] = {model: [] for model in models}
    scales = []
    for conditions, entries in tasks.items():
        runs = {entry.model: entry.run_scores for entry in entries if entry.model in models}
        pooled = np.concatenate(list(runs.values()))
        direction = entries[0].column.direction.sign
        zero, one = bounds.get(conditions.scenario, (pooled.min(), pooled.max())[::direction])
        if not math.isfinite(one - zero) or (one - zero) * direction <= 0:
            if conditions.scenario in bounds:
                raise MarlStatsError(f"`bounds` {conditions.scenario} takes the worse value, then the better one.")
            warn(f"Nothing is aggregated: all runs score alike in {conditions.scenario}. Give it `bounds`.")
            return
        for model in models:
            scores[model].append((runs[model] - zero) / (one - zero))
        source = "given" if conditions.scenario in bounds else "worst and best run"
        scales.append(f"{conditions.scenario} {zero:.4g} to {one:.4g} ({source})")

    def row(statistic: str, estimate: Estimate, unit: str, *names: str, **more: Any) -> dict[str, Any]:
        entries = [entry for entries in tasks.values() for entry in entries if entry.model in names]
        return vars(estimate) | {
            "statistic": statistic,
            "model": names[0],
            "group": SELF_PLAY,
            "metric": entries[0].column.metric,
            "unit": unit,
            "runs": sum(len(entry.run_scores) for entry in entries),
            "episodes": sum(entry.group.contrast.episodes for entry in entries),
            "doubts": in_words(doubt for entry in entries for doubt in entry.group.contrast.doubts),
            "normalisation": "; ".join(scales),
            **more,
        }

    for model, own in scores.items():
        for statistic, function in ((IQM, aggregates.interquartile_mean), (OPTIMALITY_GAP, aggregates.optimality_gap)):
            yield row(statistic, aggregates.bootstrap(function, own, seed), "normalised score", model)
        for threshold in _THRESHOLDS:
            share = aggregates.bootstrap(aggregates.share_above(threshold), own, seed)
            yield row(PROFILE, share, "share of runs", model, threshold=threshold)
    for first, second in itertools.combinations(models, 2):
        chance = aggregates.bootstrap(aggregates.mean_improvement, [*scores[first], *scores[second]], seed)
        yield row(IMPROVEMENT, chance, "probability", first, second, baseline=second)
