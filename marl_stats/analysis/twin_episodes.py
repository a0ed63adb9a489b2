"""Set a lineup's disturbed episodes beside its undisturbed ones, for pictures."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from marl_stats.analysis.picking import lineups_labelled, usual_lineups
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed
from marl_stats.store.datasets import manifest_of, name_of
from marl_stats.store.twins import is_twin_of


def are_twins(undisturbed: xr.Dataset, disturbed: xr.Dataset) -> bool:
    """Whether two datasets have the same players on the same starts, and only the second was disturbed."""
    return is_twin_of(manifest_of(undisturbed), manifest_of(disturbed))


def side_by_side(undisturbed: xr.Dataset, disturbed: Sequence[xr.Dataset], lineups: Sequence[str]) -> xr.Dataset:
    """A lazy dataset whose lineups are each of these, or else an own team, under every condition in turn."""
    labels = list(dict.fromkeys(lineups)) or usual_lineups(disturbed[0], 1)
    datasets = [undisturbed, *disturbed]
    for data in datasets:
        if absent := [label for label in labels if label not in data["lineup"].values.tolist()]:
            there = listed(data["lineup"].values.tolist(), most=30)
            raise MarlStatsError(f"{name_of(data)} has no lineup {absent[0]!r}. Choose from: {there}.")
    shared = [name for name in undisturbed.data_vars if all(name in data for data in disturbed)]
    panels = []
    for label in labels:
        for data in datasets:
            done = manifest_of(data).intervention
            name = f"{label}, {done.name}={done.level}" if done else label
            panels.append(lineups_labelled(data[shared], [label]).assign_coords(lineup=[name]))
    options: dict[str, Any] = {"coords": "different", "compat": "equals", "join": "inner", "combine_attrs": "override"}
    joined = xr.concat(panels, "lineup", data_vars="all", **options)
    joined.encoding = dict(disturbed[0].encoding if len(disturbed) == 1 else undisturbed.encoding)
    return joined
