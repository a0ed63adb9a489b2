"""Stage a store on object storage, which has no renaming.

A new store is written in place, and its root metadata last. One that replaces another is written under
NAME.partial/data and copied over once it is whole, so at every moment one of the two is complete.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Blueprint
from marl_stats.store.lease import Lease
from marl_stats.store.metadata import ROOT, STAGED_DATA, is_store
from marl_stats.store.objects import RemotePath, copy, delete, keys_under, require_bucket
from marl_stats.store.snapshot import Snapshot
from marl_stats.store.staging import StagedStore

# A request that timed out and was sent again can still land later, after the claim has been cleared.
_LATE_WRITE = re.compile(r"plan\.json|done-[0-9a-f]{16}/[^/]+|data/([^/]+/)?(zarr\.json|c(\.[0-9]+)+)")


class RemoteStore(StagedStore):
    """A store on object storage, from its first block to its publication."""

    def __init__(self, target: RemotePath, blueprint: Blueprint, *, overwrite: bool) -> None:
        super().__init__(target, blueprint, overwrite=overwrite)
        self._replacement, self._lease = self._folder / STAGED_DATA, Lease(target)
        require_bucket(target)
        self._choose_place()

    def _choose_place(self) -> None:
        self._data = self._replacement if is_store(self.target) else self.target
        self.writer = BlockWriter.of(self._blueprint, self._data, self._marks)

    @property
    def has_leftovers(self) -> bool:
        return bool(keys_under(self._folder))

    def _is_vacant(self) -> bool:
        return not is_store(self.target) and (self._claim.exists() or not keys_under(self.target))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lease:
            staged = keys_under(self._replacement) if self._claim.exists() else set()
            if self._is_whole(staged):
                self._copy_over(staged)
            # What a kill has left between publishing and the end of the clean-up.
            elif is_store(self.target) and not (staged and self._plan.exists()):
                self._discard()
            self._choose_place()
            yield

    def _is_whole(self, staged: set[str]) -> bool:
        return ROOT in staged and staged.issuperset(Snapshot.of(self._replacement).guard.chunk_keys())

    def prepare(self) -> None:
        if not self._is_resumable():
            # Only the claim says that chunks in place are ours, so they go first.
            if self._claim.exists():
                delete(self._plan)
                delete(*(self._data / key for key in keys_under(self._data)))
            self._discard()
            self._claim.write_bytes(b"")
        # Also when resuming, since the place changes if the older store was removed meanwhile.
        self._write_skeleton()
        self._plan.write_text(json.dumps(self._blueprint.manifest.plan))

    def publish(self) -> None:
        root = self._sealed_root()
        self._lease.require_held()
        (self._data / ROOT).write_bytes(root)
        if self._data == self.target:
            self._discard()
        else:
            self._copy_over(keys_under(self._replacement))

    def _copy_over(self, staged: set[str]) -> None:
        delete(self.target / ROOT)
        delete(*(self.target / key for key in keys_under(self.target)))
        copy(self._replacement, self.target, staged - {ROOT})
        self._lease.require_held()
        copy(self._replacement, self.target, [ROOT])
        self._discard()

    def _discard(self) -> None:
        keys = keys_under(self._folder)
        if not keys:
            return
        if self._claim.name not in keys and not all(_LATE_WRITE.fullmatch(key) for key in keys):
            raise self._not_ours()
        # Without these two, whatever a kill leaves of the folder is known to be rubbish.
        delete(self._plan)
        delete(self._replacement / ROOT)
        delete(*(self._folder / key for key in keys - {self._claim.name}))
        delete(self._claim)
