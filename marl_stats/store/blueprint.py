"""What a store will hold, and how it is cut into blocks."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marl_stats.store.schema import EPISODE, Layout, Variable

BLOCK_BYTES = 48 * 2**20
BLOCK_EPISODES = 4096
IMAGE_CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Block:
    """A rectangle of lineups and episodes. It is whole chunks of every variable, so writers never meet."""

    index: tuple[int, int]
    lineups: range
    episodes: range

    @property
    def size(self) -> int:
        return len(self.lineups) * len(self.episodes)


@dataclass(frozen=True)
class Blueprint:
    layout: Layout
    block_shape: tuple[int, int]
    attributes: Mapping[str, Any]
    # All that decides the data, as JSON values. Stores that agree on it hold the same episodes.
    identity: Mapping[str, Any]
    # Variables that are stored uncompressed, since they would barely shrink.
    plain: frozenset[str] = frozenset()

    def chunk_shape(self, variable: Variable) -> tuple[int, ...]:
        rest = self.layout.shape(variable.dims[len(EPISODE) :])
        if not variable.is_image:
            return (*self.block_shape, *rest)
        steps, *image = rest
        return (1, 1, min(steps, max(1, IMAGE_CHUNK_BYTES // math.prod(image))), *image)

    @property
    def blocks(self) -> list[Block]:
        lineups, episodes = (
            [range(first, min(first + size, total)) for first in range(0, total, size)]
            for total, size in zip(self.layout.shape(EPISODE), self.block_shape, strict=True)
        )
        return [
            Block((row, column), lineups[row], episodes[column])
            for row, column in itertools.product(range(len(lineups)), range(len(episodes)))
        ]


def block_shape(lineups: int, episodes: int, episode_bytes: int, most: int = BLOCK_EPISODES) -> tuple[int, int]:
    """Blocks of nearly equal size, from the plan alone and never from the number of workers.

    >>> block_shape(lineups=9, episodes=1000, episode_bytes=4000)
    (3, 1000)
    """
    room = max(1, min(most, BLOCK_BYTES // episode_bytes))
    width = _even_share(episodes, room)
    return _even_share(lineups, room // width), width


def _even_share(total: int, most: int) -> int:
    return math.ceil(total / math.ceil(total / most))
