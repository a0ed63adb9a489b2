"""Which metrics a dataset can give, and which of them were asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import xarray as xr
from toolz import unique

from marl_stats.errors import MarlStatsError, Unavailable, note, warn
from marl_stats.measures.chunks import facts_of
from marl_stats.measures.functions import MetricFailed, fitted_to
from marl_stats.measures.metric import METRICS, SELECTIONS, Metric, metric_named
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import STOCK_SCENARIOS
from marl_stats.store.datasets import manifest_of, name_of
from marl_stats.store.schema import COORDINATES

# These stand beside the metrics in the episode table and in exports.
_LABELS = {*COORDINATES, "scenario", "model", "rules", "steps", "action_mode", "env_args", "checkpoint", "mix_by"}
_LABELS |= {"group", "seed", "intervention", "level", "start", "doubts"}
# Most stores could never have these, so a message names the variables of another recipe.
_EXTERNAL_ONLY = {"goal_distance", "final_goal_distance", "obstacle_contacts"}


def _is_for(metric: Metric, dataset: xr.Dataset) -> bool:
    scenario = manifest_of(dataset).scenario
    if not metric.elsewhere or scenario in STOCK_SCENARIOS:
        return metric.applies_to(scenario)
    return metric.applies_to(scenario, facts_of(dataset))


def why_not(metric: Metric, dataset: xr.Dataset) -> str | None:
    """The reason that a dataset cannot give a metric, if there is one."""
    if not _is_for(metric, dataset):
        others = f" and of other worlds with {metric.elsewhere.words}" if metric.elsewhere else ""
        return f"it is a metric of {', '.join(metric.scenarios or ())}{others}, not of {manifest_of(dataset).scenario}"
    if metric.info:
        return metric.info.misfit(dataset)
    if metric.recipe_for(dataset) is None:
        usual = next((one for one in metric.recipes if _EXTERNAL_ONLY.isdisjoint(one.needs)), metric.recipes[0])
        lacking = ", ".join(name for name in usual.needs if name not in dataset)
        return f"it needs {lacking}, which was not stored" + (f" ({metric.hint})" if metric.hint else "")
    if metric.seats and not metric.seats(facts_of(dataset)).any():
        return "none of its agents has that metric"
    if metric.needs_discrete_actions and manifest_of(dataset).action_mode == "continuous":
        return "it is defined for discrete actions only"
    return None


def chosen_metrics(names: Sequence[MetricLike], datasets: Sequence[xr.Dataset]) -> list[list[Metric]]:
    """For each dataset, the wanted metrics that it can give. A named one that none can give is refused."""
    named = _named(names)
    # A user's own metric takes the place of one of ours with its name.
    others = [metric for metric in METRICS.values() if metric in named or all(one.name != metric.name for one in named)]
    taken = Counter([*_LABELS, *(metric.name for metric in {*named, *others})])
    if clashes := [name for name, uses in taken.items() if uses > 1]:
        raise MarlStatsError(
            f"The name {clashes[0]} is already a metric's or a label's. Rename your metric, or give a `Metric` a name."
        )
    fitted: dict[tuple[Metric, int], Metric | str] = {}

    def of(metric: Metric, dataset: xr.Dataset) -> Metric | str:
        if (metric, id(dataset)) not in fitted:
            fitted[metric, id(dataset)] = _for_dataset(metric, dataset)
        return fitted[metric, id(dataset)]

    for metric in named:
        # A store of another scenario is simply not meant, unless there is no other.
        meant = [dataset for dataset in datasets if _is_for(metric, dataset)] or datasets
        reasons = [
            f"{name_of(data)} cannot give {metric.name}: {why}."
            for data in meant
            if isinstance(why := of(metric, data), str)
        ]
        if len(reasons) == len(meant):
            raise Unavailable(f"{reasons[0]} `marl-stats metrics` lists the metrics.")
        for reason in reasons:
            warn(f"{reason} It is left out of that metric.")

    def wanted(scenario: str) -> list[Metric]:
        headlines = [metric for metric in others if "headline" in names and metric.is_headline_in(scenario)]
        rest = [metric for metric in others if "all" in names and not metric.only_by_name]
        return list(dict.fromkeys([*headlines, *named, *rest]))

    chosen = [
        [one for metric in wanted(manifest_of(data).scenario) if isinstance(one := of(metric, data), Metric)]
        for data in datasets
    ]
    # Imported arrays can lack every headline metric.
    return [
        own or (chosen_metrics(["all"], [data])[0] if "headline" in names else [])
        for own, data in zip(chosen, datasets, strict=True)
    ]


def _named(names: Sequence[MetricLike]) -> list[Metric]:
    distinct = unique(names, key=lambda name: name if isinstance(name, str) else id(name))
    return [metric_named(name) for name in distinct if name not in SELECTIONS]


def _for_dataset(metric: Metric, dataset: xr.Dataset) -> Metric | str:
    """The metric as it is computed on this dataset, or the reason that it cannot be."""
    if metric.elsewhere and metric.elsewhere.recipes and manifest_of(dataset).scenario not in STOCK_SCENARIOS:
        metric = replace(metric, recipes=metric.elsewhere.recipes)
    if metric.info and not why_not(metric, dataset):
        seats = metric.info.seats(dataset)
        return replace(metric, seats=lambda world: seats)
    if not metric.function:
        return why_not(metric, dataset) or metric
    try:
        return fitted_to(metric, dataset)
    except MetricFailed as failure:
        return str(failure).removesuffix(".")


def usable_metric(name: MetricLike, datasets: Sequence[xr.Dataset]) -> MetricLike:
    """The return is every command's default. For stores without rewards, the first metric that they have."""
    if name != "return" or any("reward" in dataset for dataset in datasets):
        return name
    offered = chosen_metrics(["headline", "all"], datasets[:1])[0]
    chosen = next((metric for metric in offered if metric.name != "length"), offered[0]).name
    note(f"There are no rewards here, so {chosen} stands in for the return.")
    return chosen
