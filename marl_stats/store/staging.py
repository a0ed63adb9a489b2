"""Build a store beside its target, and publish it by renaming once it is whole.

NAME.partial/marl-stats  says that the folder is ours to delete
NAME.partial/plan.json   the manifest's plan, written once the arrays exist
NAME.partial/data/       the store, without its root metadata until every block is there
NAME.partial/done-*/     a mark for each finished block with its chunks' checksums, under a digest of the plan
NAME.partial/replaced/   the older store, between the two renames of an overwrite
"""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from marl_stats.errors import MarlStatsError, NeedsOverwrite
from marl_stats.naming import is_remote
from marl_stats.store import chunks, disk, reuse, seal
from marl_stats.store.arrays import skeleton
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.locking import file_lock
from marl_stats.store.manifest import plan_differences
from marl_stats.store.metadata import (
    ROOT,
    STAGED_DATA,
    STAGED_OLD,
    STAGING_CLAIM,
    enclosing_store,
    is_store,
    staging_folder,
)
from marl_stats.store.snapshot import Snapshot


class StagedStore:
    """A store on a local disk, from its first block to its publication."""

    def __init__(self, target: Path, blueprint: Blueprint, *, overwrite: bool) -> None:
        # Staging must be on the same file system as the real target, for the rename.
        self.target = target.resolve() if target.is_symlink() else target
        self._blueprint, self._overwrite = blueprint, overwrite
        self._folder = staging_folder(self.target)
        self._plan, self._data = self._folder / "plan.json", self._folder / STAGED_DATA
        encodings = [vars(blueprint.encoding(variable)) for variable in blueprint.layout.variables]
        digest = hashlib.sha256(json.dumps([blueprint.manifest.plan, encodings]).encode()).hexdigest()[:16]
        self._marks, self._replaced = self._folder / f"done-{digest}", self._folder / STAGED_OLD
        self._claim = self._folder / STAGING_CLAIM
        self.writer = BlockWriter.of(blueprint, self._data, self._marks)

    @property
    def has_leftovers(self) -> bool:
        return self._folder.exists()

    def is_up_to_date(self) -> bool:
        """Whether the target already holds this plan. Raises where going on would destroy something."""
        target = self.target
        if enclosing := enclosing_store(target):
            raise MarlStatsError(f"{target} lies inside the store {enclosing}. Choose another `out`.")
        if self._is_vacant():
            return False
        if not is_store(target):
            raise MarlStatsError(
                f"{target} exists and is not a marl-stats store, so it is never replaced. "
                "Give `out` the path of a new store, such as results/study.zarr."
            )
        if self._overwrite:
            return False
        snapshot = Snapshot.of(target)
        if differences := plan_differences(snapshot.manifest.plan, self._blueprint.manifest.plan):
            self._require_growth(snapshot)
        # What looks like damage may be the user's own edit, which growing would undo.
        if problem := snapshot.first_fault():
            raise NeedsOverwrite(f"{target} is not whole: {problem}. Collect it again with `overwrite=True`.")
        return not differences

    def _require_growth(self, snapshot: Snapshot) -> None:
        """Raise unless the plan holds all that the store does."""
        differences = reuse.other_conditions(snapshot, self._blueprint)
        if problem := differences or reuse.losses(snapshot, self._blueprint):
            saving = "" if differences else ", which drops what differs and plays only the episodes that it lacks"
            raise NeedsOverwrite(
                f"{self.target} holds another plan ({problem}) and is kept. "
                f"Replace it with `overwrite=True`{saving}, or choose another `out`."
            )

    def _earlier(self) -> reuse.Earlier | None:
        """What the target has of this plan's episodes. To overwrite a store of the very same plan is to play it all."""
        # Only `overwrite` gets this far with a damaged store.
        with suppress(MarlStatsError):
            snapshot = Snapshot.of(self.target)
            is_changed = plan_differences(snapshot.manifest.plan, self._blueprint.manifest.plan)
            if self._overwrite and self._blueprint.manifest.runs_users_code:
                # It is also how a user says that their code has changed unseen, unless a changed run explains it.
                is_changed = reuse.changed_runs(snapshot, self._blueprint)
            if is_changed and not reuse.other_conditions(snapshot, self._blueprint):
                return reuse.Earlier.shared(snapshot, self._blueprint)
        return None

    def block_writer(self) -> BlockWriter:
        """The writer for the pending blocks. Ask for it under the lock."""
        return replace(self.writer, earlier=self._earlier())

    def _is_vacant(self) -> bool:
        return not self.target.exists() or (self.target.is_dir() and not any(self.target.iterdir()))

    def pending_blocks(self) -> list[Block]:
        """The blocks that an earlier try at the same plan has not finished."""
        blocks = self._blueprint.blocks
        if not self._is_resumable():
            return blocks
        return [block for block in blocks if not self.writer.is_written(block)]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, and finish what a killed one had left between two steps."""
        self.target.parent.mkdir(parents=True, exist_ok=True)
        with file_lock(self.target):
            if self._claim.exists() and self._replaced.exists() and self._data.exists() and not self.target.exists():
                disk.rename_folder(self._data, self.target)
            if self._folder.exists() and not (self._plan.exists() and self._data.exists()):
                self._discard()
            yield

    def prepare(self) -> None:
        is_resumed = self._is_resumable()
        if is_resumed:
            (self._data / ROOT).unlink(missing_ok=True)
            for draft in self._marks.glob("*.draft"):
                draft.unlink()
        else:
            if self._folder.exists():
                self._discard()
            self._folder.mkdir()
            self._claim.touch()
        # Also when resuming, since a power cut may have lost a part of it.
        self._write_skeleton()
        if not is_resumed:
            draft = self._plan.with_suffix(".draft")
            draft.write_text(json.dumps(self._blueprint.manifest.plan), encoding="utf-8")
            disk.put_in_place(draft, self._plan)

    @cached_property
    def _skeleton(self) -> dict[str, bytes]:
        return skeleton(self._blueprint)

    def _write_skeleton(self) -> None:
        files = {self._data / key: data for key, data in self._skeleton.items() if key != ROOT}
        for file, data in (files | {self._marks / "open": b""}).items():
            if is_remote(file):
                file.write_bytes(data)
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
            disk.flush_soon(file)

    def _sealed_root(self) -> bytes:
        """The root metadata, which makes the staged files a store. Raises unless every block is done."""
        checksums = {key: chunks.checksum_of(data) for key, data in self._skeleton.items() if not key.endswith(ROOT)}
        for block in self._blueprint.blocks:
            if not (marked := self.writer.marked_checksums(block)):
                raise MarlStatsError(f"Blocks of {self.target} were not written. Run the same command to resume.")
            checksums |= marked
        return seal.sealed(self._skeleton[ROOT], checksums)

    def publish(self) -> None:
        (self._data / ROOT).write_bytes(self._sealed_root())
        disk.flush(self._data)
        # Hours may have passed since the target was checked.
        if not self.is_up_to_date():
            if self.target.exists():
                self.target.rename(self._replaced)
            disk.rename_folder(self._data, self.target)
        self._discard()

    def _is_resumable(self) -> bool:
        if not (self._claim.exists() and self._plan.exists() and self._data.exists()):
            return False
        try:
            differences = plan_differences(json.loads(self._plan.read_bytes()), self._blueprint.manifest.plan)
        except ValueError:
            differences = "its record is damaged"
        if differences and not self._overwrite:
            raise NeedsOverwrite(
                f"{self._folder} is an unfinished store of another plan ({differences}). "
                "Finish it with its own command, discard it with `overwrite=True`, or choose another `out`."
            )
        return not differences

    def _not_ours(self) -> MarlStatsError:
        return MarlStatsError(f"{self._folder} is in the way and is not ours. Move it, or choose another `out`.")

    def _discard(self) -> None:
        if not self._folder.is_dir() or (any(self._folder.iterdir()) and not self._claim.exists()):
            raise self._not_ours()
        # Without its plan, whatever a kill leaves of the folder is known to be rubbish.
        self._plan.unlink(missing_ok=True)
        for part in (self._data, *self._folder.glob("done-*"), self._replaced):
            if part.exists():
                shutil.rmtree(part)
        shutil.rmtree(self._folder)
