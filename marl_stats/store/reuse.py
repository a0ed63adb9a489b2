"""Take over the episodes that the store at the target already holds, so that a study grows without playing them again.

An episode depends on the world, its settings, the seed, its own index and who plays. It does not depend on the other
lineups or on the number of episodes. The new store has the blocks of a fresh one, and so equals it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from toolz import groupby

from marl_stats.errors import counted
from marl_stats.naming import listed
from marl_stats.store import chunks, seal
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.manifest import IMPORTED, Manifest, changed_checkpoints, plan_differences
from marl_stats.store.metadata import ROOT, read_root
from marl_stats.store.schema import Variable, coordinate_named
from marl_stats.store.snapshot import ChunkGuard, Snapshot

# What file managers and network file systems leave behind.
_LITTER = (".DS_Store", "._", ".nfs", "Thumbs.db", "desktop.ini")
_MAY_GROW = ("model", "episodes", "lineups", "checkpoints", "seats", "sizes", "block")

# A variable's values for one lineup and some episodes.
Piece = tuple[int, range, np.ndarray]


@dataclass(frozen=True)
class Earlier:
    """The episodes that a finished store shares with a new plan. It is small enough to send to every worker."""

    guard: ChunkGuard
    # For each shared lineup, its index in the new store and its index here.
    places: Mapping[int, int]
    episodes: int
    block_shape: Sequence[int]
    encodings: Mapping[str, chunks.Encoding]

    @staticmethod
    def shared(snapshot: Snapshot, blueprint: Blueprint) -> "Earlier":
        """For a store and a plan that have no `other_conditions`."""
        stored, wanted = snapshot.manifest, blueprint.manifest
        there = {players: index for index, players in enumerate(stored.players)}
        arrays = seal.arrays_in(snapshot.root)
        return Earlier(
            snapshot.guard,
            {index: there[players] for index, players in enumerate(wanted.players) if players in there},
            min(stored.sizes["episode"], wanted.sizes["episode"]),
            stored.block,
            {name: chunks.Encoding.declared_by(arrays[name]) for name in stored.variables},
        )

    def part_of(self, block: Block) -> Block:
        """The rectangle of a new block that is here. It may be empty."""
        lineups = [lineup for lineup in block.lineups if lineup in self.places]
        episodes = range(block.episodes.start, min(block.episodes.stop, self.episodes))
        return replace(block, lineups=lineups, episodes=episodes)

    def pieces(self, variable: Variable, part: Block, shape: Sequence[int]) -> Iterator[Piece]:
        """A variable over a rectangle. `shape` is that of one episode."""
        height, width = self.block_shape
        for row, lineups in groupby(lambda lineup: self.places[lineup] // height, part.lineups).items():
            for column in range(part.episodes.start // width, part.episodes[-1] // width + 1):
                chunk = self.guard.read(f"{variable.name}/{chunks.chunk_name((row, column), len(variable.dims))}")
                whole = self.encodings[variable.name].decoded(chunk, (height, width, *shape), variable.dtype)
                first = column * width
                episodes = range(max(first, part.episodes.start), min(first + width, part.episodes.stop))
                for lineup in lineups:
                    values = whole[self.places[lineup] % height, episodes.start - first : episodes.stop - first]
                    yield lineup, episodes, values

    def image_chunk(self, key: str) -> bytes:
        """The chunk of images that has this key in the new store. It holds one episode, so it is taken as it is."""
        name, _, file = key.rpartition("/")
        lineup, *rest = chunks.chunk_index(file) or ()
        return self.guard.read(f"{name}/{chunks.chunk_name((self.places[lineup], *rest), len(rest) + 1)}")


def other_conditions(snapshot: Snapshot, blueprint: Blueprint) -> str:
    """Why a store's episodes are not those that a plan would play, in words. It is empty where they are."""
    stored, wanted = snapshot.manifest, blueprint.manifest
    if IMPORTED in (stored.engine, wanted.engine):
        return plan_differences(stored.plan, wanted.plan)
    if differences := plan_differences(_conditions(stored), _conditions(wanted)):
        return differences
    if snapshot.is_copy:
        return "it is a copy that another program saved"
    for name, version in wanted.environment_versions.items():
        if stored.versions.get(name, version) != version:
            return f"{name} {stored.versions[name]}, not {version}"
    arrays = seal.arrays_in(snapshot.root)
    for name, labels in blueprint.recorded.coordinates.items():
        if name in arrays and not _holds(snapshot, name, arrays[name], np.asarray(labels)):
            return f"another {name}"
    return ""


def _conditions(manifest: Manifest) -> dict[str, Any]:
    conditions = {key: value for key, value in manifest.plan.items() if key not in _MAY_GROW}
    sizes = {dim: size for dim, size in manifest.sizes.items() if dim not in ("lineup", "episode")}
    return conditions | {"sizes": sizes}


def _holds(snapshot: Snapshot, name: str, array: Mapping[str, Any], labels: np.ndarray) -> bool:
    dtype, shape = coordinate_named(name).dtype, array["chunk_grid"]["configuration"]["chunk_shape"]
    chunk = snapshot.guard.read(f"{name}/{chunks.chunk_name((), len(shape))}")
    stored = chunks.Encoding.declared_by(array).decoded(chunk, shape, dtype)
    return stored.tobytes() == labels[: len(stored)].astype(dtype).tobytes()


def losses(snapshot: Snapshot, blueprint: Blueprint) -> str:
    """What a store holds and a plan under the same conditions does not, in words."""
    stored, wanted = snapshot.manifest, blueprint.manifest
    lost = []
    if stored.sizes["episode"] > wanted.sizes["episode"]:
        lost.append(f"episodes {stored.sizes['episode']}, not {wanted.sizes['episode']}")
    players = set(wanted.players)
    dropped = [label for label, own in zip(stored.lineups, stored.players, strict=True) if own not in players]
    # Any one lineup can stand for random play.
    if dropped and not (wanted.intervention and wanted.intervention.is_reference):
        if changes := changed_runs(snapshot, blueprint):
            lost.append(f"other checkpoints: {changes}")
        else:
            lost.append(f"{counted(len(dropped), 'lineup')} that this one lacks: {listed(dropped, most=3)}")
    if added := _added_by_the_user(snapshot):
        lost.append(f"a larger store would lack what was added to it: {listed(added, most=3)}")
    return listed(lost)


def changed_runs(snapshot: Snapshot, blueprint: Blueprint) -> str:
    """The runs of a store that were trained again or are gone, in words."""
    stored, wanted = (one.manifest.plan.get("checkpoints", []) for one in (snapshot, blueprint))
    return changed_checkpoints(stored, wanted, new=False)


def _added_by_the_user(snapshot: Snapshot) -> list[str]:
    folder, arrays = snapshot.guard.root.parent, snapshot.guard.grids
    ours = {ROOT, *arrays, *(f"{name}/{ROOT}" for name in arrays), *snapshot.guard.chunk_keys()}
    inside = (f"{name}/{path.name}" for name in arrays for path in (folder / name).iterdir())
    names = [*(path.name for path in folder.iterdir()), *inside]
    files = [name for name in names if name not in ours and not name.rpartition("/")[2].startswith(_LITTER)]
    known = {*snapshot.manifest.attributes(), seal.SEAL, "labels"}
    added = [name for name in snapshot.root["attributes"] if name not in known]
    for name in snapshot.guard.grids:
        added += [f"{name}.{key}" for key in seal.added_attributes(read_root(folder / name))]
    return [*sorted(files), *added]
