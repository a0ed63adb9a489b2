"""Reduce a dataset, chunk by chunk, to a few numbers for each episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from marl_stats import defaults
from marl_stats.errors import Unavailable, note, warn
from marl_stats.measures.chunks import per_episode
from marl_stats.measures.metric import Chunk, Metric, Recipe, WorldFacts
from marl_stats.measures.metrics import METRICS, metric_named
from marl_stats.store.datasets import manifest_of, name_of

SELECTIONS = ("headline", "all")


@dataclass(frozen=True)
class Column:
    """A metric of one agent, of a side (named in `agent`), or of the whole team or world (None)."""

    metric: str
    agent: str | None = None
    side: str | None = None

    @property
    def label(self) -> str:
        return f"{self.metric}.{self.agent}" if self.agent else self.metric


def facts_of(dataset: xr.Dataset, radius: float = defaults.REACH_RADIUS) -> WorldFacts:
    def labels(name: str, fallback: object) -> np.ndarray:
        return dataset[name].values if name in dataset.coords else np.full(dataset.sizes["agent"], fallback)

    agents = tuple(dataset["agent"].values.tolist())
    speakers = tuple(dataset["speaker"].values.tolist()) if "speaker" in dataset.coords else ()
    features = labels("feature_name", "").reshape(len(agents), -1).tolist()
    hears = [
        [agent != speaker and f"{speaker}_symbol_0" in seen for agent, seen in zip(agents, features, strict=True)]
        for speaker in speakers
    ]
    return WorldFacts(
        agents=agents,
        sides=dataset["side"].values,
        movable=labels("movable", False),
        radii=labels("agent_radius", np.nan),
        speakers=speakers,
        hears=np.array(hears, dtype=bool).reshape(len(speakers), len(agents)),
        steps=manifest_of(dataset).steps,
        reach_radius=radius,
    )


def why_not(metric: Metric, dataset: xr.Dataset) -> str | None:
    """The reason that a dataset cannot give a metric, if there is one."""
    if not metric.applies_to(manifest_of(dataset).scenario):
        return f"it is a metric of {', '.join(metric.scenarios or ())}, not of {manifest_of(dataset).scenario}"
    if _recipe(metric, dataset) is None:
        lacking = ", ".join(name for name in metric.recipes[0].needs if name not in dataset)
        return f"it needs {lacking}, which was not stored" + (f" ({metric.hint})" if metric.hint else "")
    if metric.seats and not metric.seats(facts_of(dataset)).any():
        return "none of its agents has that metric"
    if metric.name == "causal_influence" and manifest_of(dataset).action_mode == "continuous":
        return "it is defined for discrete actions only"
    return None


def chosen_metrics(names: Sequence[str], datasets: Sequence[xr.Dataset]) -> list[list[Metric]]:
    """For each dataset, the wanted metrics that it can give. A named one that none can give is refused."""
    named = [metric_named(name) for name in names if name not in SELECTIONS]
    for metric in named:
        # A store of another scenario is simply not meant, unless there is no other.
        meant = [dataset for dataset in datasets if metric.applies_to(manifest_of(dataset).scenario)] or datasets
        reasons = [
            f"{name_of(data)} cannot give {metric.name}: {why}." for data in meant if (why := why_not(metric, data))
        ]
        if len(reasons) == len(meant):
            raise Unavailable(f"{reasons[0]} `marl-stats metrics` lists the metrics.")
        for reason in reasons:
            warn(f"{reason} It is left out of that metric.")

    def wanted(scenario: str) -> list[Metric]:
        headlines = [metric for metric in METRICS.values() if "headline" in names and metric.is_headline_in(scenario)]
        return list(dict.fromkeys([*headlines, *named, *(METRICS.values() if "all" in names else ())]))

    chosen = [
        [metric for metric in wanted(manifest_of(data).scenario) if not why_not(metric, data)] for data in datasets
    ]
    # Imported arrays can lack every headline metric.
    return [
        own or (chosen_metrics(["all"], [data])[0] if "headline" in names else [])
        for own, data in zip(chosen, datasets, strict=True)
    ]


def subjects(metric: Metric, world: WorldFacts) -> dict[Column, np.ndarray | None]:
    """The columns of a metric, each with the seats that it averages."""
    if metric.seats is None:
        return {Column(metric.name): None}
    seats = np.flatnonzero(metric.seats(world))
    columns: dict[Column, np.ndarray | None] = {}
    sides = list(dict.fromkeys(world.sides.tolist()))
    for side in sides:
        members = seats[world.sides[seats] == side]
        if len(sides) == 1:
            columns[Column(metric.name, None, side)] = members
        elif len(members) > 1:
            columns[Column(metric.name, side, side)] = members
        columns |= {Column(metric.name, world.agents[seat], side): np.array([seat]) for seat in members}
    return columns


def episode_table(dataset: xr.Dataset, metrics: Sequence[Metric], radius: float) -> tuple[list[Column], xr.DataArray]:
    """The columns, and their lazy values (lineup, episode, column)."""
    world = facts_of(dataset, radius)
    recipes = [(recipe, subjects(metric, world)) for metric in metrics if (recipe := _recipe(metric, dataset))]
    columns = [column for _, wanted in recipes for column in wanted]

    def kernel(episodes: Chunk) -> np.ndarray:
        rows = []
        for recipe, wanted in recipes:
            values = recipe.kernel(episodes)
            rows += [values if seats is None else _mean_of_known(values[seats]) for seats in wanted.values()]
        return np.stack(rows)

    needs = [name for recipe, _ in recipes for name in recipe.needs]
    return columns, per_episode(dataset, world, needs, kernel, len(columns))


def _recipe(metric: Metric, dataset: xr.Dataset) -> Recipe | None:
    return next((recipe for recipe in metric.recipes if all(name in dataset for name in recipe.needs)), None)


def _mean_of_known(by_agent: np.ndarray) -> np.ndarray:
    """An agent that never took part in an episode does not count in its team's mean."""
    if len(by_agent) == 1:
        return by_agent[0]
    known = (~np.isnan(by_agent)).sum(axis=0)
    return np.nansum(by_agent, axis=0) / np.where(known, known, np.nan)


def usable_metric(name: str, datasets: Sequence[xr.Dataset]) -> str:
    """The return is every command's default. For stores without rewards, the first metric that they have."""
    if name != "return" or any("reward" in dataset for dataset in datasets):
        return name
    offered = chosen_metrics(["headline", "all"], datasets[:1])[0]
    chosen = next((metric for metric in offered if metric.name != "length"), offered[0]).name
    note(f"There are no rewards here, so {chosen} stands in for the return.")
    return chosen
