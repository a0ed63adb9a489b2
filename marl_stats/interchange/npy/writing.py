"""Write the five .npy arrays that existing plotting scripts read, one folder for each lineup."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import xarray as xr

from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.interchange.files import replacing
from marl_stats.interchange.npy import names as array_files
from marl_stats.naming import file_name, listed, user_path
from marl_stats.store.datasets import compute, manifest_of, name_of
from marl_stats.store.staleness import folder_beside

_EPISODES_AT_ONCE = 4096
# The width of the channel in scenarios where nobody speaks.
_UNUSED_SYMBOLS = {"simple": 0}


def export_arrays(datasets: Sequence[xr.Dataset], out: Path | None) -> Path:
    """Write each lineup's arrays beside its store, or in `out`. Returns the folder of the last store."""
    for dataset in datasets:
        if "position" not in dataset or "final_position" not in dataset:
            raise MarlStatsError(f"{name_of(dataset)} lacks the positions of a particle world. Export it as CSV.")
        if "source" not in dataset.encoding and (out is None or len(datasets) > 1):
            raise MarlStatsError("A dataset in memory has no place beside it. Export it alone, with `out`.")
    if out is not None and len(datasets) > 1:
        raise MarlStatsError("With `out`, the .npy format takes one store. Name it, or drop `out`.")
    for dataset in datasets:
        store = user_path(name_of(dataset))
        folder = out or folder_beside(store, "stats")
        names = [file_name(label) for label in dataset["lineup"].values]
        written: set[Path] = set()
        for place, name in enumerate(names):
            unique = name if [other.lower() for other in names].count(name.lower()) == 1 else f"{name}_{place}"
            written |= _write_lineup(dataset, dataset.isel(lineup=place), folder / unique)
        if stale := sorted({file.parent.name for file in folder.glob("*/*.npy") if file not in written}):
            warn(f"{folder} also holds older arrays that are not from this store, in {listed(stale)}. They are kept.")
        if len(datasets) > 1:
            note(f"Wrote {folder}.")
    return folder


def _write_lineup(dataset: xr.Dataset, lineup: xr.Dataset, folder: Path) -> set[Path]:
    episodes = lineup.sizes["episode"]
    with ExitStack() as stack:
        files = {}
        for first in range(0, episodes, _EPISODES_AT_ONCE):
            (part,) = compute(dataset, lineup.isel(episode=slice(first, first + _EPISODES_AT_ONCE)))
            for name, values in _arrays(part).items():
                if name not in files:
                    draft = stack.enter_context(replacing(folder / name))
                    files[name] = stack.enter_context(draft.open("wb"))
                    header = {"descr": "<f8", "fortran_order": False, "shape": (episodes, *values.shape[1:])}
                    np.lib.format.write_array_header_1_0(files[name], header)
                files[name].write(values.astype("<f8").tobytes())
    return {folder / name for name in files}


def _arrays(part: xr.Dataset) -> dict[str, np.ndarray]:
    episodes, steps = part.sizes["episode"], part.sizes["step"]
    arrays = {
        array_files.INFOS: _infos(part),
        array_files.POSITIONS: part["position"].values[:, :, part["movable"].values],
    }
    if "speaker" not in part.coords:
        symbols = _UNUSED_SYMBOLS.get(manifest_of(part).scenario, 2)
        arrays[array_files.COMMUNICATIONS] = np.empty((episodes, steps, 0, symbols))
    elif "communication" in part:
        arrays[array_files.COMMUNICATIONS] = part["communication"].values
    if "action" in part:
        arrays[array_files.ACTIONS] = part["action"].values
    if "observation" in part:
        after = np.roll(part["observation"].values, -1, axis=1)
        after[:, -1] = np.nan
        after[np.arange(episodes), part["length"].values.astype(int) - 1] = part["final_observation"].values
        arrays[array_files.OBSERVATIONS] = after[:, :, part["feature_name"].values != ""]
    return arrays


def _infos(part: xr.Dataset) -> np.ndarray:
    """Each agent's benchmark_data on the left, and NaN in the rest."""

    def of_agents(name: str) -> np.ndarray:
        values = part[name].expand_dims(agent=part.sizes["agent"]) if "agent" not in part[name].dims else part[name]
        return values.transpose("episode", "step", "agent", ...).values.reshape(*shape, -1)

    shape = tuple(part.sizes[dim] for dim in ("episode", "step", "agent"))
    if "info_benchmark_data" in part:
        data = of_agents("info_benchmark_data")
    elif all(name in part for name in array_files.SPREAD_COLUMNS):
        # The older simulators count an agent as touching itself, and the scripts written for them expect that.
        itself = np.array([0, 0, 0, 0] if manifest_of(part).rules == "mpe2" else [-1, 1, 0, 0])
        data = np.concatenate([of_agents(name) for name in array_files.SPREAD_COLUMNS], axis=-1) + itself
    elif "squared_landmark_distance" in part:
        data = np.concatenate([of_agents("squared_landmark_distance"), of_agents("squared_goal_distance")], axis=-1)
        adversaries = part["side"].values == "adversary"
        data[:, :, adversaries] = np.roll(data[:, :, adversaries], 1, axis=-1)
    elif "squared_goal_distance" in part:
        data = np.broadcast_to(-of_agents("squared_goal_distance")[:, :, part["movable"].values], (*shape, 1))
    elif "utterance" in part:
        data = np.concatenate([part["utterance"].values, of_agents("plaintext")], axis=-1)
    else:
        data = of_agents("collisions") if "collisions" in part else np.empty((*shape, 0))
    infos = np.full((*shape, max(array_files.INFO_COLUMNS, data.shape[-1])), np.nan)
    infos[..., : data.shape[-1]] = data
    return infos
