"""Check a store's chunks, and replay some of its steps in the real mpe2."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from marl_stats.errors import MarlStatsError
from marl_stats.progress import tracked
from marl_stats.store.datasets import compute, manifest_of
from marl_stats.store.opening import dataset_in
from marl_stats.store.snapshot import Snapshot
from marl_stats.store.staleness import warn_of_changed_checkpoints
from marl_stats.worlds.particle.real import Mpe2
from marl_stats.worlds.particle.rules import MPE2
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.state import State
from marl_stats.worlds.particle.world import ParticleWorld

# States are stored as float32, and a stiff contact can magnify that rounding a few hundred times.
TOLERANCE = 1e-3

_STATE = ("position", "velocity", "communication", "observation")


@dataclass(frozen=True)
class Verification:
    """What `verify` found."""

    chunks: int
    # The files that are missing or damaged.
    damaged: list[str]
    replayed_steps: int
    # The largest difference from mpe2 in each variable.
    differences: dict[str, float]
    # What could not be checked, and why.
    notes: list[str]

    @property
    def ok(self) -> bool:
        return not self.damaged and all(difference <= TOLERANCE for difference in self.differences.values())


def verification_of(path: Path, sample: int, progress: bool) -> Verification:
    """Check every chunk, then replay `sample` steps where that can be done."""
    snapshot = Snapshot.of(path)
    warn_of_changed_checkpoints(path, snapshot.manifest)
    count = sum(map(math.prod, snapshot.guard.grids.values()))
    damaged = [
        *snapshot.metadata_faults(),
        *filter(None, tracked(snapshot.chunk_faults(), "Chunks", count, shown=progress)),
    ]
    if damaged:
        return Verification(count, damaged, 0, {}, [])
    data, notes = dataset_in(snapshot), []
    if snapshot.is_copy:
        compute(data, *(variable.data.max() for variable in data.data_vars.values()))
        notes.append(
            "This is a copy that another program saved. All of it can be read, but a lost chunk would not show."
        )
    elif not snapshot.guard.checksums:
        notes.append("This store has no seal, so a changed attribute or a chunk from another store would not show.")
    try:
        real = _real_world(data, sample)
    except MarlStatsError as reason:
        return Verification(count, [], 0, {}, [*notes, f"No steps were replayed. {reason}"])
    return Verification(count, [], *_replayed(real, data, sample), notes)


def _real_world(data: xr.Dataset, sample: int) -> Mpe2:
    """The real mpe2, set up as the store was. Raises where its steps cannot be replayed."""
    manifest = manifest_of(data)
    if manifest.rules != MPE2.name:
        raise MarlStatsError(f"Only the mpe2 rules have a package to replay in, and these are {manifest.rules}.")
    if manifest.fingerprint:
        raise MarlStatsError(f"mpe2 has no {manifest.scenario}.")
    if lacking := [name for name in ("position", "velocity", "action", "final_position") if name not in data]:
        raise MarlStatsError(f"The store lacks {', '.join(lacking)}.")
    world = ParticleWorld(SCENARIOS[manifest.scenario](**manifest.env_args), MPE2)
    real, steps = Mpe2(world.simulator), data.sizes["step"]
    if not sample or (world.simulator.speakers and "communication" not in data) or steps != manifest.steps:
        raise MarlStatsError("That takes a sample of whole episodes, with their communication.")
    return real


def _replayed(real: Mpe2, data: xr.Dataset, sample: int) -> tuple[int, dict[str, float]]:
    steps = data.sizes["step"]
    if manifest_of(data).intervention:  # What the policies saw need not be what the world showed.
        data = data.drop_vars("observation", errors="ignore")
    random, differences, replayed = np.random.default_rng(0), dict[str, float](), 0
    # Whole episodes are taken, each of which costs one chunk to read.
    for _ in range(-(-sample // steps)):
        where = {dim: int(random.integers(data.sizes[dim])) for dim in ("lineup", "episode") if dim in data.dims}
        (episode,) = compute(data, data.isel(where))
        for name, difference in _differences(real, episode).items():
            differences[name] = max(differences.get(name, 0.0), difference)
        replayed += steps
    return replayed, differences


def _differences(real: Mpe2, episode: xr.Dataset) -> dict[str, float]:
    """Each step of an episode is a row, which starts from the stored state."""
    steps, agents = episode.sizes["step"], episode.sizes["agent"]

    def by_step(name: str) -> torch.Tensor:
        return torch.from_numpy(episode[name].transpose(..., "step").values.copy())

    def constant(name: str, *shape: int) -> torch.Tensor:
        values = torch.from_numpy(episode[name].values.copy()) if name in episode else torch.zeros(shape)
        return values[..., None].expand(*values.shape, steps)

    heard = by_step("communication") if "communication" in episode else torch.zeros(0, 0, steps)
    state = State(
        by_step("position").double(),
        by_step("velocity").double(),
        heard.double(),
        constant("landmark_position", 0, 2).double(),
        constant("assigned_goal", agents).long(),
        constant("key").long(),
    )
    after, seen, reward = real.advance(state, by_step("action"))
    theirs = {
        "position": after.position,
        "velocity": after.velocity,
        "communication": after.communication,
        "observation": seen,
    }
    pairs = [("reward", by_step("reward"), reward)] if "reward" in episode else []
    for name in (name for name in _STATE if name in episode):
        pairs.append((name, torch.cat([by_step(name)[..., 1:], constant(f"final_{name}")[..., :1]], -1), theirs[name]))
    # NaN pads both alike; anywhere else it is a difference.
    return {
        name: float(
            torch.where(ours.isnan() & real_ones.isnan(), 0, ours - real_ones)
            .abs()
            .nan_to_num(torch.inf, torch.inf)
            .max()
        )
        for name, ours, real_ones in pairs
    }
