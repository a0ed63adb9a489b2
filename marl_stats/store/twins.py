"""Where the disturbed twins of a store lie: NAME_interventions/KIND/LEVEL.zarr, beside NAME.zarr."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from marl_stats.errors import MarlStatsError, warn
from marl_stats.naming import file_name, listed, user_path
from marl_stats.options import as_list
from marl_stats.store.datasets import datasets_of, manifest_of
from marl_stats.store.manifest import Manifest, StoredIntervention
from marl_stats.store.metadata import is_store
from marl_stats.store.staleness import folder_beside

_FOLDER = "interventions"


def path_of_twin(store: Path, intervention: StoredIntervention) -> Path:
    """Where the episodes of a store go when they are played under an intervention."""
    folder = folder_beside(store, _FOLDER)
    if intervention.is_reference:
        return folder / "random-play" / f"{file_name(intervention.target or 'all')}.zarr"
    return folder / file_name(intervention.name) / f"level={file_name(f'{intervention.level}_')[:-1]}.zarr"


def undisturbed_at(path: Path) -> Path | None:
    """The store whose twins lie at this path, if it is there."""
    for folder in [path, *path.parents][:3]:
        if folder.name.endswith(f"_{_FOLDER}"):
            stem = folder.name.removesuffix(f"_{_FOLDER}")
            return next(filter(is_store, [folder.with_name(f"{stem}.zarr"), folder.with_name(stem)]), None)
    return None


def with_twins(stores: Sequence[Any]) -> list[Any]:
    """These stores, with the disturbed twins of each undisturbed one, and what each disturbed one is measured by."""
    given = [store for several in stores for store in as_list(several)]
    paths = [user_path(store) for store in given if not isinstance(store, xr.Dataset)]
    undisturbed = {path: undisturbed_at(path) for path in paths}
    # A list that holds disturbed stores has made its choice among them.
    chosen = set(undisturbed.values()) - {None}
    folders = [folder_beside(path, _FOLDER) for path in paths if path not in chosen and path.name]
    folders += [folder_beside(store, _FOLDER) / "random-play" for store in chosen if store]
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
    if not (folder := folder_beside(store, _FOLDER)).is_dir():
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
