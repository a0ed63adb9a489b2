"""Find the episodes that a script never filled, or that it left without numbers."""

from pathlib import Path

import numpy as np

from marl_stats.errors import MarlStatsError, counted, warn
from marl_stats.interchange.npy.names import POSITIONS
from marl_stats.interchange.npy.outline import Arrays, Outline
from marl_stats.interchange.npy.reading import episodes_in, in_batches
from marl_stats.naming import listed
from marl_stats.store.schema import VARIABLES

# Play never makes one of these all zeros, so that is the memory that the script began with.
_NEVER_ZERO = ("final_observation", "min_dists", "squared_goal_distance", "plaintext")


def recorded_episodes(arrays: Arrays, folder: Path) -> np.ndarray:
    """The indices of the episodes whose positions were filled at every step."""
    positions = arrays[POSITIONS]
    episodes = np.arange(len(positions))
    if not positions.size:  # No agent can move.
        return episodes
    filled = [_is_filled(positions[batch]) for batch in in_batches(episodes, positions.shape[1])]
    recorded = episodes[np.concatenate(filled)]
    if not len(recorded):
        raise MarlStatsError(f"Every episode in {folder / POSITIONS} has a step of zeros or NaN. Run its script again.")
    return recorded


def _is_filled(positions: np.ndarray) -> np.ndarray:
    filled_steps = positions.any(axis=(2, 3)) & np.isfinite(positions).all(axis=(2, 3))
    return np.all(filled_steps, axis=1)


def whole_episodes(outline: Outline, arrays: Arrays, recorded: np.ndarray, folder: Path) -> np.ndarray:
    """Those of the recorded episodes that have all their numbers in every array. It warns of all the others."""
    total, steps = arrays[POSITIONS].shape[:2]
    gaps = np.concatenate(
        [_gaps(outline.variables(episodes_in(arrays, batch))) for batch in in_batches(recorded, steps)]
    )
    # What all episodes lack is padding, such as the position of an agent that cannot move.
    whole = recorded[(gaps == gaps.min(axis=0)).all(axis=1)]
    if not len(whole):
        raise MarlStatsError(f"Every episode in {folder} has zeros or NaN in place of data. Run its script again.")
    if len(whole) < total:
        left_out = np.setdiff1d(np.arange(total), whole)
        warn(
            f"Left out {len(left_out):,} of {counted(total, 'episode')} in {folder}, for zeros or NaN in place of "
            f"data, as when a script stops early: {listed(left_out)}. The rest are numbered from 0."
        )
    return whole


def _gaps(variables: Arrays) -> np.ndarray:
    """(episode, check): how many numbers each variable lacks, and whether some end in zeros."""
    rows = {name: values.reshape(len(values), -1) for name, values in variables.items()}
    missing = [(~np.isfinite(values)).sum(axis=1) for values in rows.values()]
    zeros = []
    for name in _NEVER_ZERO:
        if name in variables:
            last = variables[name][:, -1] if "step" in VARIABLES[name].dims else variables[name]
            zeros.append(~np.nan_to_num(last).reshape(len(last), -1).any(axis=1))
    return np.column_stack([*missing, *zeros])
