"""Pick one start, and the lineups to show on it."""

from collections.abc import Iterable, Sequence

import numpy as np
import xarray as xr

from marl_stats import defaults
from marl_stats.errors import MarlStatsError, Unavailable, unknown, warn
from marl_stats.measures.choosing import chosen_metrics, usable_metric
from marl_stats.measures.chunks import facts_of
from marl_stats.measures.own_metric import MetricLike
from marl_stats.measures.table import columns_of, episode_table
from marl_stats.naming import as_known, listed
from marl_stats.options import warn_of_unused
from marl_stats.store.datasets import compute, name_of

RANKS = ("best", "median", "worst")
USUAL_LINEUPS = 3
MOST_LINEUPS = 16

_SHOWN = (
    *("position", "final_position", "rotation", "goal", "message", "reward", "length"),
    *("landmark_position", "landmark_path", "landmark_rotation", "landmark_visible"),
    *("obstacle_position", "obstacle_path", "body_position", "body_path", "wall_position", "wall_size"),
    *("agent_colour", "landmark_colour", "obstacle_colour", "body_colour", "wall_colour"),
)


def usual_lineups(dataset: xr.Dataset, count: int = USUAL_LINEUPS) -> list[str]:
    """The first own team, then the lineups that keep most of its agents, so that each changes little."""
    hashes = dataset["source_weights"].transpose("lineup", "agent").values
    first = int(np.argmin(dataset["mixed"].values))
    changes = (hashes != hashes[first]).sum(axis=1)
    return dataset["lineup"].values[np.argsort(changes, kind="stable")[:count]].tolist()


def lineups_labelled(dataset: xr.Dataset, labels: Iterable[str]) -> xr.Dataset:
    """Like `sel`, which fails on a label from a folder whose name is not UTF-8."""
    return dataset.isel(lineup=list(map(dataset["lineup"].values.tolist().index, labels)))


def agent_named(name: str, known: Iterable[str], kind: str = "agent or side") -> str:
    """The one of these agents or sides that the user means, in whatever case."""
    choices = list(dict.fromkeys(known))
    if (meant := as_known(name, choices)) not in choices:
        raise unknown(kind, str(name), choices, Unavailable)
    return meant


def pick_episode(
    dataset: xr.Dataset,
    episode: int | str,
    lineups: Sequence[str] = (),
    metric: MetricLike = "return",
    agent: str | None = None,
    radius: float = defaults.REACH_RADIUS,
) -> xr.Dataset:
    """What a picture needs of one start, in memory. Best, median and worst are those of the first lineup."""
    labels = dataset["lineup"].values.tolist()
    if absent := [label for label in lineups if label not in labels]:
        raise Unavailable(f"{name_of(dataset)} has no lineup {absent[0]!r}. Choose from: {listed(labels, most=30)}.")
    if len(lineups) > MOST_LINEUPS:
        raise MarlStatsError(f"A picture holds at most {MOST_LINEUPS} lineups. Give fewer with `lineup`.")
    chosen = lineups_labelled(dataset, list(dict.fromkeys(lineups)) or usual_lineups(dataset))
    indices = dataset["episode"].values
    if episode in RANKS:
        episode = int(indices[_ranked(chosen.isel(lineup=[0]), str(episode), metric, agent, radius)])
    elif not str(episode).isdecimal() or int(episode) not in indices:
        raise MarlStatsError(
            f"`episode` takes best, median, worst or an index from {indices.min()} to {indices.max()}, not {episode!r}."
        )
    else:
        given = {"metric": metric != "return", "agent": agent is not None, "radius": radius != defaults.REACH_RADIUS}
        warn_of_unused(given, "an `episode` that is given by its index")
    return shown_of(chosen.sel(episode=int(episode)))


def shown_of(start: xr.Dataset) -> xr.Dataset:
    """What a picture needs of some lineups on one start, in memory."""
    return compute(start, start[[name for name in _SHOWN if name in start]])[0]


def _ranked(lineup: xr.Dataset, rank: str, name: MetricLike, agent: str | None, radius: float) -> int:
    ((metric, *others),) = chosen_metrics([usable_metric(name, [lineup])], [lineup])
    if others:
        warn(f"`metric={name!r}` stands for several metrics, so episodes are ranked by the first, {metric.name}.")
    scores, world = episode_table(lineup, [metric], radius)[metric.name], facts_of(lineup)
    columns = {one.agent: one for one in columns_of(metric.name, scores.attrs, world.agents, world.sides.tolist())}
    subject = next(iter(columns)) if agent is None else agent_named(agent, filter(None, columns))
    column = columns[subject]
    values = column.of(scores.values[0])
    best_first = np.argsort(-column.direction.sign * values, kind="stable")
    known = best_first[: np.count_nonzero(~np.isnan(values))]
    if not len(known):
        raise Unavailable(f"No episode of {lineup['lineup'].item()} has a {column.label}. Choose another `metric`.")
    return int(known[{"best": 0, "median": (len(known) - 1) // 2, "worst": -1}[rank]])
