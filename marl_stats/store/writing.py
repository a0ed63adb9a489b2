"""Fill a store, or finish one that was interrupted."""

import errno
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from marl_stats.errors import MarlStatsError, note
from marl_stats.naming import is_remote
from marl_stats.store.blocks import BlockWriter
from marl_stats.store.blueprint import Block, Blueprint
from marl_stats.store.objects import storage_errors
from marl_stats.store.remote import RemoteStore
from marl_stats.store.staging import StagedStore

Result = TypeVar("Result")


def fill(
    target: Path,
    blueprint: Blueprint,
    write: Callable[[BlockWriter, Sequence[Block]], Result],
    *,
    overwrite: bool,
    require_space: Callable[[Path, int], None] = lambda target, episodes: None,
) -> Result | None:
    """Have `write` write the missing blocks, publish the store, and return what `write` did.

    A store that is up to date is left alone, and one that the plan extends is replaced. `require_space` may refuse a
    number of episodes.
    """
    try:
        store = (RemoteStore if is_remote(target) else StagedStore)(target, blueprint, overwrite=overwrite)
        # Refusals come before the lock, so that they leave nothing behind.
        if not store.has_leftovers:
            if _is_up_to_date(store):
                return None
            require_space(store.target, blueprint.episodes)
        with store.locked():
            if _is_up_to_date(store):
                return None
            blocks = store.pending_blocks()
            if store.has_leftovers:
                require_space(store.target, sum(block.size for block in blocks))
            store.prepare()
            result = write(store.block_writer(), blocks)
            store.publish()
    except storage_errors(target) as error:
        raise MarlStatsError(f"Cannot write {target}: {_cause_and_way_out(target, error)}") from error
    return result


def require_free_target(target: Path, blueprint: Blueprint, *, overwrite: bool) -> None:
    """Raise now where `fill` would refuse to replace what is there."""
    with suppress(*storage_errors(target)):
        (RemoteStore if is_remote(target) else StagedStore)(target, blueprint, overwrite=overwrite).is_up_to_date()


def _cause_and_way_out(target: Path, error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause}. Free some space and run the same command to resume."
    if is_remote(target):
        return f"{cause}. Check the connection and the credentials, and run the same command to resume."
    return f"{cause}. Choose another `out`."


def _is_up_to_date(store: StagedStore) -> bool:
    if up_to_date := store.is_up_to_date():
        note(f"{store.target} is up to date.")
    return up_to_date
