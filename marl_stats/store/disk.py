"""Put files on the disk itself. After a power cut, a rename can otherwise outlive the data that it names."""

import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import Queue


def flush_soon(file: Path) -> None:
    """Flush a file in the background, so that `flush` has little left to wait for."""
    _waiting_files(os.getpid()).put(file)


@cache
def _waiting_files(process_id: int) -> Queue[Path]:
    """One queue and one thread for each process, since a fork leaves threads behind."""
    files: Queue[Path] = Queue()

    def work() -> None:
        while True:
            # Whatever fails here fails again in `flush`, or else was a file that is no longer wanted.
            with suppress(OSError):
                _flush_file(files.get())
            files.task_done()

    threading.Thread(target=work, daemon=True).start()
    return files


def flush(folder: Path) -> None:
    """Wait until a folder and all that is in it are on the disk."""
    _waiting_files(os.getpid()).join()
    for path in [*folder.rglob("*"), folder]:
        if path.is_dir():
            _flush_names(path)
        else:
            _flush_file(path)


def put_in_place(draft: Path, target: Path) -> None:
    """Rename a finished file, so that its name never stands for less than the whole of it."""
    _flush_file(draft)
    draft.replace(target)
    _flush_names(target.parent)


def rename_folder(folder: Path, target: Path) -> None:
    """Rename a folder that has been flushed, and wait until the new name is on the disk."""
    folder.rename(target)
    _flush_names(target.parent)


def _flush_file(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())


def _flush_names(folder: Path) -> None:
    # Windows and some network file systems cannot flush a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
