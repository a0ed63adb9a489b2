"""Run blocks on Dask."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import dask.threaded
import torch
from dask.callbacks import Callback
from dask.system import CPU_COUNT

from marl_stats.rollout.play import Game, play
from marl_stats.store.arrays import BlockWriter
from marl_stats.store.blueprint import Block


def play_and_write(game: Game, writer: BlockWriter, block: Block) -> int:
    writer.write(block, play(game, block.lineups, block.episodes))
    return block.size


def run_blocks(
    game: Game,
    writer: BlockWriter,
    blocks: Sequence[Block],
    workers: int | None,
    advance: Callable[[int], None],
) -> None:
    """Play and write the blocks, telling `advance` how many episodes each one held."""
    graph = {("block", *block.index): (partial(play_and_write, game, writer, block),) for block in blocks}
    report = Callback(posttask=lambda key, episodes, *_: advance(episodes))
    # Leaving the pool waits for blocks under way, so none is written after the store's lock is released.
    with _one_torch_thread(), ThreadPoolExecutor(workers or CPU_COUNT) as pool:
        dask.threaded.get(graph, list(graph), pool=pool, callbacks=[report._callback])


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """A core does more with a block of its own, and sums then round the same way on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
