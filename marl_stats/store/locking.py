"""Keep a second writer away from a store on a local disk."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from errno import ENOLCK, ENOSYS, EOPNOTSUPP
from pathlib import Path

from filelock import FileLock, Timeout

from marl_stats.errors import MarlStatsError

_NO_LOCKS = (ENOSYS, EOPNOTSUPP, ENOLCK)


def busy(target: Path) -> MarlStatsError:
    """The error for a store that another writer has locked."""
    return MarlStatsError(f"Another collect is writing {target}. Wait for it, or choose another `out`.")


def lock_file(target: Path) -> Path:
    """The file beside a store that its writer locks."""
    return target.with_name(f".{target.name}.lock")


@contextmanager
def file_lock(target: Path) -> Iterator[None]:
    """Hold a store's lock. The system frees it when its holder dies. The file stays: removing it would be a race."""
    file = lock_file(target)
    lock, unavailable = FileLock(file), f"Locking is unavailable on the file system of {file}"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        # Where the system has no locks, filelock takes the mere file for one.
        if _has_locks(file):
            raise busy(target) from None
        raise MarlStatsError(
            f"{unavailable}, so that file alone marks a writer. If no other collect is running, delete it."
        ) from None
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        raise MarlStatsError(f"{unavailable} ({error}). Give an `out` on another disk.") from error
    try:
        yield
    finally:
        lock.release()


def _has_locks(file: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with file.open("rb") as handle:
            fcntl.flock(handle, fcntl.LOCK_UN)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    return True
