"""Write files atomically, so that an interrupted command leaves no half-written one."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from marl_stats.errors import MarlStatsError
from marl_stats.naming import as_unicode, is_remote
from marl_stats.store.disk import put_in_place
from marl_stats.store.metadata import enclosing_store


def file_format(path: Path, formats: Sequence[str]) -> str:
    """The format that a path's suffix names, which must be one of `formats`."""
    suffix = path.suffix.lower().lstrip(".")
    if suffix not in formats:
        raise MarlStatsError(f"The name {path} does not say which format to write. End it in .{' or .'.join(formats)}.")
    return suffix


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` if the block ends without an error."""
    if is_remote(path):
        raise MarlStatsError(f"Only stores can be written to object storage, and {path} is none. Give a local `out`.")
    if path.is_dir():
        raise MarlStatsError(f"{path} is a folder. Give `out` the name of a file.")
    if store := enclosing_store(path):
        raise MarlStatsError(f"{path} lies inside the store {store}. Choose another `out`.")
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(path)
        try:
            yield draft
            put_in_place(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MarlStatsError(f"Cannot write {path}: {error.strerror or error}. Choose another `out`.") from error


def write_text(path: Path, text: str) -> Path:
    """Replace a file with this text, and return its path."""
    with replacing(path) as draft:
        draft.write_text(as_unicode(text), encoding="utf-8", newline="")
    return path


def _remove_abandoned_drafts(path: Path) -> None:
    """A command that was killed could not remove its own."""
    for draft in path.parent.glob(f".*.{glob.escape(path.name)}"):
        process_id = draft.name.removeprefix(".").removesuffix(f".{path.name}")
        if re.fullmatch("[0-9]{1,9}", process_id) and not psutil.pid_exists(int(process_id)):
            with suppress(OSError):
                draft.unlink()


def keep_beside(path: Path, data: bytes) -> Path:
    """Save data under this name or the next free one, unless one of those files holds it already."""
    candidate, number = path, 1
    while candidate.exists():
        if candidate.is_file() and candidate.read_bytes() == data:
            return candidate
        number += 1
        candidate = path.with_stem(f"{path.stem}_{number}")
    with replacing(candidate) as draft:
        draft.write_bytes(data)
    return candidate
