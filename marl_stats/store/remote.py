"""Stage a store on object storage, which has neither renaming nor locks.

A new store is written in place, and its root metadata last. One that replaces another is written under
NAME.partial/data and copied over once it is whole, so at every moment one of the two is complete.
"""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError, note
from marl_stats.store.arrays import ROOT
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Blueprint
from marl_stats.store.metadata import is_store
from marl_stats.store.staging import StagedStore

_BEAT_SECONDS = 1.0
_BEATS_UNTIL_DEAD = 8


class RemoteStore(StagedStore):
    def __init__(self, target: Path, blueprint: Blueprint, *, overwrite: bool) -> None:
        super().__init__(target, blueprint, overwrite=overwrite)
        self._files: Any = target.fs  # type: ignore[attr-defined]
        self._lease = target.with_name(f".{target.name}.lock")
        self._lost_lease = False
        # Says that the copy under data/ is whole, and that the target may be half replaced.
        self._copying = self._folder / "copying"
        if not is_store(target) and not self._files.exists(target.parts[0]):
            raise MarlStatsError(
                f"There is no bucket for {target}, or no access to it. Create it, or check the credentials."
            )
        self._choose_place()

    def _choose_place(self) -> None:
        self._data = self._folder / "data" if is_store(self.target) or self._copying.exists() else self.target
        self.writer = BlockWriter.of(self._blueprint, self._data, self._marks)

    def _is_vacant(self) -> bool:
        # Some servers keep empty folders, so only files count.
        return not is_store(self.target) and (self._claim.exists() or not self._files.find(str(self.target)))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A lease that its holder keeps rewriting. One that stays the same for a while has lost its holder."""
        owner, stop = uuid.uuid4().hex, threading.Event()
        self._take_lease(owner)
        heart = threading.Thread(target=self._keep_lease, args=(owner, stop), daemon=True)
        heart.start()
        try:
            if self._copying.exists():
                self._copy_over()
            # In place, the root is written before the marks are cleared.
            elif self._claim.exists() and is_store(self.target) and not self._files.find(str(self._folder / "data")):
                self._discard()
            self._choose_place()
            yield
        finally:
            stop.set()
            heart.join()
            if not self._lost_lease:
                self._lease.unlink(missing_ok=True)

    def _take_lease(self, owner: str) -> None:
        busy = MarlStatsError(f"Another collect is writing {self.target}. Wait for it, or choose another --out.")
        with suppress(FileNotFoundError):
            seen = self._lease.read_bytes()
            note(f"Checking whether the writer of {self.target} is still alive.")
            for _ in range(_BEATS_UNTIL_DEAD):
                time.sleep(_BEAT_SECONDS)
                if self._lease.read_bytes() != seen:
                    raise busy
            self._lease.unlink()
        try:
            self._files.pipe_file(str(self._lease), owner.encode(), mode="create")
        except FileExistsError:
            raise busy from None

    def _keep_lease(self, owner: str, stop: threading.Event) -> None:
        beats = 0
        while not stop.wait(_BEAT_SECONDS) and not self._lost_lease:
            beats += 1
            with suppress(OSError):
                self._lost_lease = not self._lease.read_text().startswith(owner)
                if not self._lost_lease:
                    self._lease.write_text(f"{owner} {beats}")

    def prepare(self) -> None:
        if self._is_resumable():
            return
        self._discard()
        self._claim.write_bytes(b"")
        self._remove(self._data)
        self._write_skeleton()
        self._plan.write_text(json.dumps(self._blueprint.identity))

    def publish(self) -> None:
        self._require_all_blocks()
        if self._lost_lease:
            raise MarlStatsError(
                f"Another collect took over {self.target} while this one stalled. Let that one finish."
            )
        (self._data / ROOT).write_bytes(self._skeleton[ROOT])
        if self._data == self.target:
            self._discard()
        else:
            self._copying.write_bytes(b"")
            self._copy_over()

    def _copy_over(self) -> None:
        source = self._folder / "data"
        keys = [
            name.removeprefix(f"{self._files._strip_protocol(str(source))}/") for name in self._files.find(str(source))
        ]
        (self.target / ROOT).unlink(missing_ok=True)
        self._remove(self.target)
        for key in sorted(keys, key=lambda key: key == ROOT):
            self._files.cp_file(str(source / key), str(self.target / key))
        self._copying.unlink()
        self._discard()

    def _discard(self) -> None:
        if self._files.find(str(self._folder)) and not self._claim.exists():
            raise MarlStatsError(f"{self._folder} is in the way and is not ours. Move it, or choose another --out.")
        self._plan.unlink(missing_ok=True)
        self._remove(self._folder, last=self._claim)

    def _remove(self, folder: Path, last: Path | None = None) -> None:
        names = [name for name in self._files.find(str(folder)) if not (last and str(last).endswith(name))]
        if names:
            self._files.rm(names)
        if last:
            last.unlink(missing_ok=True)
