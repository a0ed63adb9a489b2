"""Write images as they are played, a chunk of steps at a time, so that a long episode is never in memory."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from marl_stats.store import chunks
from marl_stats.store.blueprint import Block


def image_chunks(name: str, block: Block, shape: tuple[int, ...], steps: int) -> Iterator[str]:
    """The keys of a block's chunks, each of which holds some steps of one episode."""
    parts = range(math.ceil(steps / shape[2]))
    for index in itertools.product(block.lineups, block.episodes, parts):
        yield f"{name}/{chunks.chunk_name(index, len(shape))}"


class ImageStream:
    """Takes a block's images one by one, and writes each chunk when its episode moves past it."""

    def __init__(
        self, block: Block, shapes: Mapping[str, tuple[int, ...]], steps: int, write: Callable[[str, bytes], int]
    ) -> None:
        self._block, self._shapes, self._steps, self._write = block, shapes, steps, write
        self._open: dict[tuple[str, int], tuple[int, np.ndarray]] = {}
        self._checksums: dict[str, int] = {}

    def __call__(self, name: str, row: int, step: int, image: np.ndarray) -> None:
        if name not in self._shapes:
            return
        part, place = divmod(step, self._shapes[name][2])
        if (name, row) in self._open and self._open[name, row][0] != part:
            self._flush(name, row)
        if (name, row) not in self._open:
            self._open[name, row] = part, np.zeros(self._shapes[name][2:], np.uint8)
        self._open[name, row][1][place] = image

    def finish(self) -> dict[str, int]:
        """Write the open chunks, and black ones for the steps that were not played. Returns every checksum."""
        for name, row in list(self._open):
            self._flush(name, row)
        for name, shape in self._shapes.items():
            black = chunks.encode(np.zeros(shape, np.uint8))
            for key in image_chunks(name, self._block, shape, self._steps):
                if key not in self._checksums:
                    self._checksums[key] = self._write(key, black)
        return self._checksums

    def _flush(self, name: str, row: int) -> None:
        part, images = self._open.pop((name, row))
        lineup, episode = divmod(row, len(self._block.episodes))
        index = self._block.lineups[lineup], self._block.episodes[episode], part
        key = f"{name}/{chunks.chunk_name(index, len(self._shapes[name]))}"
        self._checksums[key] = self._write(key, chunks.encode(images))
