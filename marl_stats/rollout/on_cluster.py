"""Run blocks on a Dask cluster. Workers are sent the policies, and write their own chunks."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from typing import Any

import torch

from marl_stats.cluster import require_visible
from marl_stats.errors import MarlStatsError
from marl_stats.rollout.play import Game
from marl_stats.rollout.workers import Outcome, play_and_write
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block

_GLOBAL_GENERATORS = threading.Lock()


def run_on_cluster(
    client: Any, game: Game, writer: BlockWriter, blocks: Sequence[Block], advance: Callable[[int], None]
) -> Sequence[Outcome]:
    """Play and write the blocks on a cluster's workers, calling `advance` with each one's episodes."""
    from distributed import KilledWorker, as_completed

    require_visible(client, writer.is_reachable, writer.data.parent)
    # As a task and not scattered data, the game is sent once and can be made again when its worker dies.
    shared = client.submit(_Held(game, writer).release, pure=False)
    futures = client.map(_play_block, blocks, shared=shared, pure=False)
    outcomes = []
    try:
        for future in as_completed(futures):
            outcomes.append(future.result())
            advance(outcomes[-1][0])
            future.release()
    except (KilledWorker, CancelledError) as error:
        raise MarlStatsError(
            f"The cluster failed ({type(error).__name__}). Finished blocks are kept: the same command resumes."
        ) from error
    except BaseException:
        client.cancel(futures)
        raise
    return outcomes


class _Held:
    """Keeps Dask from taking dataclasses apart in search of futures."""

    def __init__(self, game: Game, writer: BlockWriter) -> None:
        self.game, self.writer = game, writer

    def release(self) -> "_Held":
        return self


def _play_block(block: Block, shared: _Held) -> Outcome:
    torch.set_num_threads(1)
    # External environments swap the process's global generators, so a worker's threads take turns with them.
    with _GLOBAL_GENERATORS if shared.game.world.holds_the_gil else nullcontext():
        return play_and_write(shared.game, shared.writer, block)
