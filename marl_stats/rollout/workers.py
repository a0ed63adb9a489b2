"""Run blocks on Dask: in threads where torch does the work, and in processes where Python does or the job is long."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import dask.local
import loky
import psutil
import torch
from dask.callbacks import Callback
from dask.system import CPU_COUNT

from marl_stats.errors import MarlStatsError
from marl_stats.rollout.play import Game, play
from marl_stats.store.blocks import BlockWriter, Recorded
from marl_stats.store.blueprint import Block
from marl_stats.worlds.interface import Caveat, ImageSink

# The episodes in a block, and where what was stored differs from what happened.
Outcome = tuple[int, frozenset[Caveat]]
# Threads wait for each other between torch's operations. A process does not, but first has to import torch.
_DECISIONS_FOR_PROCESSES = 100_000_000


def play_and_write(game: Game, writer: BlockWriter, block: Block) -> Outcome:
    """Play one block and write its chunks."""
    caveats: set[Caveat] = set()

    def record(part: Block, images: ImageSink) -> Recorded:
        recording = play(game, part.lineups, part.episodes, images)
        caveats.update(recording.caveats)
        return recording.variables

    writer.write(block, record)
    return block.size, frozenset(caveats)


def run_locally(
    game: Game,
    writer: BlockWriter,
    blocks: Sequence[Block],
    advance: Callable[[int], None],
    *,
    workers: int | None,
    is_all_ours: bool = False,
) -> Sequence[Outcome]:
    """Play and write the blocks on this machine, calling `advance` with each one's episodes.

    A game that `is_all_ours` has no part of the user's, which might not survive being sent to another process.
    """
    decisions = sum(block.size for block in blocks) * game.steps * len(game.world.seats)
    is_long = is_all_ours and game.device == "cpu" and decisions >= _DECISIONS_FOR_PROCESSES
    count = max(1, min(workers or CPU_COUNT, len(blocks)))
    graph = {("block", *block.index): (partial(play_and_write, game, writer, block),) for block in blocks}
    report = Callback(posttask=lambda key, result, *_: advance(result[0]))
    with one_torch_thread(), report, _pool(count, processes=game.world.holds_the_gil or is_long) as submit:
        return dask.local.get_async(submit, count, graph, list(graph))


@contextmanager
def _pool(count: int, *, processes: bool) -> Iterator[Callable[..., Any]]:
    """Yield a pool's `submit`. All writing has stopped when the context ends, so the store can be unlocked."""
    if count == 1:
        yield dask.local.synchronous_executor.submit
    elif not processes:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as threads:
            yield threads.submit
    else:
        # Unlike the standard pool, loky's needs no `if __name__ == "__main__"` and can send lambdas.
        pool = loky.ProcessPoolExecutor(count, initializer=_start_process, initargs=(os.getpid(),))
        try:
            yield pool.submit
        except loky.BrokenProcessPool as error:
            raise MarlStatsError(
                "A worker process died, or could not be sent its environment and policies. Finished blocks are kept: "
                "run the same command with `workers=1` to resume, or to see the cause."
            ) from error
        finally:
            pool.shutdown(kill_workers=True)


def _start_process(parent_id: int) -> None:
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent_id,), daemon=True).start()


def _end_with(parent_id: int) -> None:
    """The store's lock dies with the parent, and then nothing more may be written. On Windows, getppid never tells."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
    os._exit(1)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit torch to one thread. A block for each core is faster, and sums round alike on any machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
