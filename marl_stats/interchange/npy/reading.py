"""Read the five arrays, and find a built-in scenario's actions and benchmark data in them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from marl_stats.errors import MarlStatsError, note
from marl_stats.interchange.npy.names import ACTIONS, COMMUNICATIONS, INFOS, OBSERVATIONS, POSITIONS, SPREAD_COLUMNS
from marl_stats.interchange.npy.outline import Arrays
from marl_stats.naming import listed
from marl_stats.worlds.particle.controls import accepted_controls
from marl_stats.worlds.particle.rules import Rules
from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.world import ParticleWorld

# Each file's number of axes, and NumPy's kinds of number that it may hold. One-hot vectors and counts may be integers.
FILES = {
    POSITIONS: (4, "f"),
    INFOS: (4, "fiu"),
    COMMUNICATIONS: (4, "fiub"),
    ACTIONS: (4, "fiub"),
    OBSERVATIONS: (3, "f"),
}
_STEPS_AT_ONCE = 25_000


def load_arrays(folder: Path) -> Arrays:
    """Memory-map the arrays in a folder that hold anything, by file name. Only the positions are required."""
    arrays = {}
    for name, (axes, kinds) in FILES.items():
        if name != POSITIONS and not (folder / name).exists():
            continue
        try:
            values = np.load(folder / name, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise MarlStatsError(
                f"{folder / name} cannot be read as an array ({error}). Give the folder that holds it."
            ) from error
        if name != POSITIONS and not values.size:
            note(f"{name} is empty, so nothing is read from it.")
            continue
        arrays[name] = values
        same_steps = 0 not in values.shape[:2] and values.shape[:2] == arrays[POSITIONS].shape[:2]
        if values.ndim != axes or values.dtype.kind not in kinds or not same_steps:
            raise MarlStatsError(
                f"{folder / name} is {values.dtype} of shape {values.shape}. It should be "
                f"{'floats' if kinds == 'f' else 'numbers'} with {axes} axes, and the same episodes and steps as the "
                "others."
            )
    if coarse := [name for name, values in arrays.items() if values.dtype == np.float16]:
        note(f"The metrics from {listed(coarse)} are good to about three digits, which is all that float16 holds.")
    return arrays


def episodes_in(arrays: Arrays, episodes: np.ndarray) -> Arrays:
    """These episodes of each array, in memory and as floats."""
    return {name: np.asarray(values[episodes], float) for name, values in arrays.items()}


def in_batches(episodes: np.ndarray, steps: int) -> Iterator[np.ndarray]:
    """The episodes' indices, a few at a time, so that no array is ever whole in memory."""
    size = max(1, _STEPS_AT_ONCE // steps)
    return (episodes[first : first + size] for first in range(0, len(episodes), size))


def fitted_world(scenario: Scenario, rules: Rules, arrays: Arrays, recorded: np.ndarray) -> ParticleWorld:
    """The scenario's world with the kind of action that the arrays hold."""
    agents, controls = scenario.agents, None
    if ACTIONS in arrays:
        actions = arrays[ACTIONS]
        sample = actions[recorded[:100], :, -1, :2]
        for discrete in (bool((np.isin(sample, (0, 1)) | np.isnan(sample)).all()), False):
            layouts = [
                accepted_controls(agent, scenario.symbols, rules, discrete=discrete).values() for agent in agents
            ]
            for pick in (min, max):
                found = [pick(layout, key=lambda one: len(one.names)) for layout in layouts]
                if not controls and max(len(one.names) for one in found) == actions.shape[-1]:
                    controls = found
    return ParticleWorld(scenario, rules, controls)


def with_usable_infos(scenario: Scenario, arrays: Arrays, recorded: np.ndarray) -> Arrays:
    """The arrays, without the infos unless the recorded episodes hold the scenario's benchmark data there."""
    if INFOS not in arrays:
        return arrays
    infos = arrays[INFOS]
    if scenario.name == "simple_spread" and not _is_spread_benchmark(infos, recorded):
        raise MarlStatsError(f"{INFOS} does not hold simple_spread's benchmark data. Remove it to import the rest.")
    # The original's benchmark_data is broken here, and copies mend it in different ways, or not at all.
    if scenario.name == "simple_speaker_listener" and not _is_shared_reward(infos, recorded):
        note(f"{INFOS} does not hold the listener's distance to its goal, so nothing is read from it.")
        return {name: values for name, values in arrays.items() if name != INFOS}
    return arrays


def _is_spread_benchmark(infos: np.ndarray, recorded: np.ndarray) -> bool:
    if infos.shape[-1] < len(SPREAD_COLUMNS) or not np.nan_to_num(infos[recorded, -1, 0, 2]).any():
        return False
    rounding = 2 * float(np.finfo(infos.dtype).eps) if infos.dtype.kind == "f" else 0
    return all(
        np.allclose(reward, -distance - collisions, rtol=max(1e-5, rounding), atol=1e-4)
        for reward, collisions, distance in _finite_columns(infos[..., :3], recorded)
    )


def _is_shared_reward(infos: np.ndarray, recorded: np.ndarray) -> bool:
    pairs = _finite_columns(infos[..., 0], recorded)
    is_filled = bool(np.nan_to_num(infos[recorded, -1, 0, 0]).any())
    return is_filled and all(((first == second) & (first <= 0)).all() for first, second in pairs)


def _finite_columns(values: np.ndarray, episodes: np.ndarray) -> Iterator[np.ndarray]:
    """The columns along the last axis, batch by batch, without the rows that lack a number."""
    for batch in in_batches(episodes, values.shape[1]):
        rows = np.asarray(values[batch], float).reshape(-1, values.shape[-1])
        yield rows[np.isfinite(rows).all(axis=1)].T


def has_self_contact(scenario: Scenario, arrays: Arrays, episodes: np.ndarray) -> bool:
    """Whether these episodes count an agent as touching itself, in which case no collision count is zero."""
    return (
        scenario.name == "simple_spread"
        and INFOS in arrays
        and bool(arrays[INFOS][..., 1].min(axis=(1, 2))[episodes].min() >= 1)
    )


def benchmark_data(scenario: Scenario, infos: np.ndarray, counts_itself: bool) -> dict[str, np.ndarray]:
    """Only the columns that the scenario fills are read. The rest is whatever the script's memory held."""
    if scenario.name == "simple_spread":
        reward, collisions, distance, occupied = np.moveaxis(infos[..., :4], -1, 0)
        columns = reward + counts_itself, collisions - counts_itself, distance[..., 0], occupied[..., 0]
        return dict(zip(SPREAD_COLUMNS, columns, strict=True))
    if scenario.name == "simple_adversary":
        good, count = np.array([agent.side == "good" for agent in scenario.agents]), len(scenario.landmarks)
        return {
            "squared_goal_distance": np.where(good, infos[..., count], infos[..., 0]),
            "squared_landmark_distance": np.where(good[:, None], infos[..., :count], np.nan),
        }
    if scenario.name == "simple_speaker_listener":
        return {"squared_goal_distance": -infos[..., 0] * [np.nan, 1]}
    if scenario.name == "simple_crypto":
        return {"utterance": infos[..., :4], "plaintext": infos[:, :, 0, 4:8]}
    return {"collisions": infos[..., 0]} if "collisions" in scenario.benchmark_names else {}
