"""Where the disturbed twins of a store lie: NAME_interventions/KIND/LEVEL.zarr, beside NAME.zarr."""

from pathlib import Path

from marl_stats.naming import file_name
from marl_stats.store.manifest import StoredIntervention
from marl_stats.store.metadata import is_store
from marl_stats.store.staleness import folder_beside

TWINS_FOLDER = "interventions"


def path_of_twin(store: Path, intervention: StoredIntervention) -> Path:
    """Where the episodes of a store go when they are played under an intervention."""
    folder = folder_beside(store, TWINS_FOLDER)
    if intervention.is_reference:
        return folder / "random-play" / f"{file_name(intervention.target or 'all')}.zarr"
    return folder / file_name(intervention.name) / f"level={file_name(f'{intervention.level}_')[:-1]}.zarr"


def undisturbed_at(path: Path) -> Path | None:
    """The store whose twins lie at this path, if it is there."""
    for folder in [path, *path.parents][:3]:
        if folder.name.endswith(f"_{TWINS_FOLDER}"):
            stem = folder.name.removesuffix(f"_{TWINS_FOLDER}")
            return next(filter(is_store, [folder.with_name(f"{stem}.zarr"), folder.with_name(stem)]), None)
    return None
