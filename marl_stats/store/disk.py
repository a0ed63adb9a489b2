"""Put files on the disk itself. After a power cut, a rename can otherwise outlive the data that it names."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def start_flush(handle: BinaryIO) -> None:
    """Have the system begin to write a file out, without waiting, so that `flush` has little left to wait for."""
    handle.flush()
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(handle.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def flush(path: Path) -> None:
    """Wait until a file, or a folder with all that is in it, is on the disk."""
    if not path.is_dir():
        with path.open("r+b") as handle:
            os.fsync(handle.fileno())
        return
    for child in path.iterdir():
        flush(child)
    _flush_names(path)


def put_in_place(draft: Path, target: Path) -> None:
    """Rename a finished file, so that its name never stands for less than the whole of it."""
    flush(draft)
    draft.replace(target)
    _flush_names(target.parent)


def rename_folder(folder: Path, target: Path) -> None:
    """Rename a folder that has been flushed, and wait until the new name is on the disk."""
    folder.rename(target)
    _flush_names(target.parent)


def _flush_names(folder: Path) -> None:
    # Windows and some network file systems cannot flush a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
