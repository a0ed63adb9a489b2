"""What a store will hold, and how it is cut into blocks."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from marl_stats.naming import RANDOM
from marl_stats.store.chunks import Encoding
from marl_stats.store.manifest import Manifest, StoredSource
from marl_stats.store.schema import EPISODE, Layout, Variable

BLOCK_BYTES = 48 * 2**20
BLOCK_EPISODES = 4096
IMAGE_CHUNK_BYTES = 4 * 2**20

_AT_RANDOM = StoredSource(RANDOM, RANDOM, sha256=RANDOM, weights=RANDOM)
_SOURCE_COORDINATES = {
    "source_run": "run",
    "source_model": "model",
    "source_checkpoint": "checkpoint",
    "source_hash": "sha256",
    "source_weights": "weights",
}


@dataclass(frozen=True)
class Block:
    """A rectangle of lineups and episodes. It covers whole chunks, so no two workers write the same file."""

    index: tuple[int, int]
    lineups: Sequence[int]
    episodes: range

    @property
    def size(self) -> int:
        return len(self.lineups) * len(self.episodes)

    def without(self, part: "Block") -> list["Block"]:
        """The rectangles that remain when some of its lineups have their first episodes taken away."""
        if not part.size:
            return [self]
        taken = set(part.lineups)
        others = replace(self, lineups=[lineup for lineup in self.lineups if lineup not in taken])
        later = replace(part, episodes=range(part.episodes.stop, self.episodes.stop))
        return [one for one in (others, later) if one.size]


@dataclass(frozen=True)
class Blueprint:
    """All that is needed to allocate a store."""

    manifest: Manifest
    # The variables to store, with every coordinate but those of lineups and episodes.
    recorded: Layout
    # Variables that are stored uncompressed, since they would barely shrink.
    plain: frozenset[str] = frozenset()
    # Whether the world keeps episodes last in memory.
    episodes_last: bool = False

    @cached_property
    def layout(self) -> Layout:
        manifest = self.manifest
        seated = [[_AT_RANDOM if index is None else manifest.sources[index] for index in row] for row in manifest.seats]
        coordinates: dict[str, np.ndarray | range] = {
            "lineup": np.array(manifest.lineups),
            "mixed": np.array([_mixes_runs(sources) for sources in seated]),
        }
        for name, field in _SOURCE_COORDINATES.items():
            coordinates[name] = np.array([[getattr(source, field) for source in sources] for sources in seated])
        coordinates["episode"] = range(manifest.sizes["episode"])
        return Layout(self.recorded.variables, coordinates | dict(self.recorded.coordinates))

    @property
    def episodes(self) -> int:
        """The number of episodes, summed over all lineups."""
        return math.prod(self.layout.shape(EPISODE))

    def encoding(self, variable: Variable) -> Encoding:
        is_transposed = self.episodes_last and len(variable.dims) > len(EPISODE) and not variable.is_image
        return Encoding(compressed=variable.name not in self.plain, episodes_last=is_transposed)

    def chunk_shape(self, variable: Variable) -> tuple[int, ...]:
        rest = self.layout.shape(variable.dims[len(EPISODE) :])
        if not variable.is_image:
            return (*self.manifest.block, *rest)
        steps, *image = rest
        return (1, 1, min(steps, max(1, IMAGE_CHUNK_BYTES // math.prod(image))), *image)

    @property
    def blocks(self) -> list[Block]:
        lineups, episodes = (
            [range(first, min(first + size, total)) for first in range(0, total, size)]
            for total, size in zip(self.layout.shape(EPISODE), self.manifest.block, strict=True)
        )
        return [
            Block((row, column), lineups[row], episodes[column])
            for row, column in itertools.product(range(len(lineups)), range(len(episodes)))
        ]


def _mixes_runs(sources: Sequence[StoredSource]) -> bool:
    """Whether a lineup seats several runs. Checkpoints of one run, or runs with equal weights, count as one."""
    trained = [source for source in sources if source is not _AT_RANDOM]
    runs, weights = {(one.model, one.run) for one in trained}, {one.weights for one in trained}
    return len(runs) > 1 and len(weights) > 1


def block_shape(
    lineups: int, episodes: int, episode_bytes: int, most: int = BLOCK_EPISODES, factor: int = 1
) -> tuple[int, int]:
    """The lineups and episodes in a block. Blocks are nearly equal, and do not depend on the number of workers.

    >>> block_shape(lineups=9, episodes=1000, episode_bytes=4000)
    (3, 1000)
    """
    room = max(1, min(factor * most, factor * BLOCK_BYTES // episode_bytes))
    width = _even_share(episodes, room)
    return _even_share(lineups, room // width), width


def _even_share(total: int, most: int) -> int:
    return math.ceil(total / math.ceil(total / most))
