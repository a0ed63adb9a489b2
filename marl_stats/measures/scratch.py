"""Numbers over lineup and episode that wait in a temporary file, so that they take no memory."""

import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from marl_stats.errors import MarlStatsError

# A small study never touches the disk.
_MOST_BYTES_IN_MEMORY = 4 * 2**20
_NUMBER = np.dtype(np.float32)


@dataclass(frozen=True)
class ScratchArray:
    """A float32 array (lineup, episode) in a scratch file. It is not mapped, as mapped pages count as memory."""

    scratch: "Scratch"
    offset: int
    episodes: int

    def write(self, lineup: int, episode: int, values: np.ndarray) -> None:
        """Write a rectangle with this first lineup and episode."""
        # Whole lineups lie end to end, and take one write.
        stretches = [values] if values.shape[1] == self.episodes else values
        with _writing():
            for row, own in enumerate(stretches, start=lineup):
                self._at(row, episode).write(own.astype(_NUMBER).tobytes())
            self.scratch.file.flush()

    def read(self, lineup: int, rows: slice | np.ndarray) -> np.ndarray:
        """Some episodes of a lineup."""
        if not isinstance(rows, slice):
            first = int(rows.min())
            return self.read(lineup, slice(first, int(rows.max()) + 1))[rows - first]
        return np.frombuffer(self._at(lineup, rows.start).read((rows.stop - rows.start) * _NUMBER.itemsize), _NUMBER)

    def _at(self, lineup: int, episode: int) -> IO[bytes]:
        self.scratch.file.seek(self.offset + (lineup * self.episodes + episode) * _NUMBER.itemsize)
        return self.scratch.file


class Scratch:
    """A temporary file that lasts as long as any array in it. The system removes it even after a crash."""

    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, _discard, self.file)

    def array(self, lineups: int, episodes: int) -> ScratchArray:
        """Make room for an array."""
        offset = self._size
        self._size += lineups * episodes * _NUMBER.itemsize
        with _writing():
            self.file.truncate(self._size)
        return ScratchArray(self, offset, episodes)


def _discard(file: IO[bytes]) -> None:
    # On a full disk, closing fails once more to write what is buffered.
    with suppress(OSError):
        file.close()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MarlStatsError(
            f"Cannot keep the episodes' metrics in a temporary file: {error.strerror or error}. "
            "Set TMPDIR to a folder with more room, or ask for fewer metrics with `metric`."
        ) from error
