"""Open a store together with its disturbed twins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import listed, user_path
from marl_stats.options import as_list
from marl_stats.store.datasets import datasets_of, manifest_of
from marl_stats.store.manifest import Manifest
from marl_stats.store.metadata import is_store
from marl_stats.store.staleness import folder_beside
from marl_stats.store.twin_paths import TWINS_FOLDER, undisturbed_at


def with_twins(stores: Sequence[Any], *, finds_more: bool = True) -> list[Any]:
    """These stores with what each disturbed one is measured by, and with `finds_more` the twins of the others."""
    given = [store for several in stores for store in as_list(several)]
    paths = [user_path(store) for store in given if not isinstance(store, xr.Dataset)]
    undisturbed = {path: undisturbed_at(path) for path in paths}
    # A list that holds disturbed stores has made its choice among them.
    chosen = set(undisturbed.values()) - {None}
    folders = [folder_beside(path, TWINS_FOLDER) for path in paths if finds_more and path not in chosen and path.name]
    folders += [folder_beside(store, TWINS_FOLDER) / "random-play" for store in chosen if store]
    return [*given, *sorted(map(str, chosen)), *(folder for folder in folders if folder.is_dir())]


def is_twin_of(usual: Manifest, other: Manifest) -> bool:
    """Whether two stores have the same players on the same starts, and only the second was disturbed."""
    if usual.intervention or not other.intervention or other.intervention.is_reference:
        return False
    keys = ("scenario", "rules", "seed", "steps", "action_mode", "checkpoints", "lineups")
    is_alike = all(usual.plan[key] == other.plan[key] for key in keys) and usual.starts == other.starts
    return is_alike and usual.env_args == other.intervention.usual_env_args


def _still_twins(store: Path, name: str, levels: Sequence[tuple[xr.Dataset, Any]]) -> list[tuple[xr.Dataset, Any]]:
    """Overwriting a store leaves the levels that were not asked for again, which may be of other episodes."""
    if not is_store(store):
        return list(levels)
    (usual,) = map(manifest_of, datasets_of(store))
    kept = [(data, level) for data, level in levels if is_twin_of(usual, manifest_of(data))]
    if older := [str(level) for data, level in levels if not is_twin_of(usual, manifest_of(data))]:
        fault = f"{name}={','.join(older)} was played with other checkpoints, starts or settings than {store}"
        if not kept:
            raise MarlStatsError(f"{fault}. Collect it again with `overwrite=True`.")
        warn(f"{fault}, so that is left out. Collect it again with `overwrite=True`.")
    return kept


def levels_of(store: Path, name: str) -> xr.Dataset:
    """A store's twins under one intervention, along a new first dimension."""
    if not (folder := folder_beside(store, TWINS_FOLDER)).is_dir():
        raise MarlStatsError(f"{store} was not played under any intervention. Collect it with `intervene`.")
    twins = [(data, done) for data in datasets_of(folder) if (done := manifest_of(data).intervention)]
    offered = dict.fromkeys(done.name for _, done in twins if not done.is_reference)
    own = [(data, done.level) for data, done in twins if done.name == name and not done.is_reference]
    if not own:
        raise MarlStatsError(f"{store} was not played under {name}. Choose from: {listed(offered)}.")
    own.sort(key=lambda twin: (isinstance(twin[1], str), twin[1]))
    own = _still_twins(store, name, own)
    plans = [manifest_of(data).plan for data, _ in own]
    keys = ("checkpoints", "lineups", "episodes", "seed", "steps", "variables")
    is_edited = len({plan["intervention"]["fingerprint"] for plan in plans}) > 1
    if is_edited or any(plan.get(key) != plans[0].get(key) for plan in plans for key in keys):
        raise MarlStatsError(
            f"The levels of {name} in {folder} were collected in different ways. Collect them together."
        )
    levels = xr.DataArray([level for _, level in own], dims="level", name="level")
    options: dict[str, Any] = {
        "coords": "different",
        "compat": "equals",
        "join": "exact",
        "combine_attrs": "drop_conflicts",
    }
    return xr.concat([data for data, _ in own], levels, data_vars="all", **options).assign_attrs(intervention=name)
