"""A lock for object storage: an object that its holder keeps rewriting. If it stops changing, the holder is dead."""

import threading
import time
import uuid
from contextlib import suppress
from typing import Self

from marl_stats.errors import MarlStatsError, note
from marl_stats.store.locking import busy, lock_file
from marl_stats.store.objects import RemotePath, delete

_BEAT_SECONDS = 1.0
_BEATS_UNTIL_DEAD = 8


class Lease:
    """A context that holds the lock on a remote store, and renews it from a thread."""

    def __init__(self, target: RemotePath) -> None:
        self._target = target
        self._file: RemotePath = lock_file(target)
        self._owner, self._stop = uuid.uuid4().hex, threading.Event()
        self._heart = threading.Thread(target=self._keep, daemon=True)
        self._lost = False

    def __enter__(self) -> Self:
        with suppress(FileNotFoundError):
            seen = self._read()
            note(f"Checking whether the writer of {self._target} is still alive.")
            for _ in range(_BEATS_UNTIL_DEAD):
                time.sleep(_BEAT_SECONDS)
                if self._read() != seen:
                    raise busy(self._target)
            delete(self._file)
        try:
            self._file.fs.pipe_file(self._file.path, self._owner.encode(), mode="create")
        except FileExistsError:
            raise busy(self._target) from None
        self._heart.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._heart.join()
        # A lock that cannot be removed now is found dead by the next writer.
        with suppress(Exception):
            if self._is_held():
                delete(self._file)

    def require_held(self) -> None:
        if not self._is_held():
            raise MarlStatsError(
                f"Another collect took over {self._target} while this one stalled. Let that one finish."
            )

    def _is_held(self) -> bool:
        """Asks the storage. A lock that was lost once stays lost, since its taker may have changed anything."""
        try:
            if not self._read().startswith(self._owner.encode()):
                self._lost = True
        except FileNotFoundError:
            self._lost = True
        return not self._lost

    def _read(self) -> bytes:
        """In one request. An opened file takes two, and fails if a beat comes between them."""
        return self._file.fs.cat_file(self._file.path)

    def _keep(self) -> None:
        beats = 0
        while not self._stop.wait(_BEAT_SECONDS) and not self._lost:
            beats += 1
            # botocore's connection errors are no OSErrors, and the next beat may get through.
            with suppress(Exception):
                if self._is_held():
                    self._file.write_text(f"{self._owner} {beats}")
