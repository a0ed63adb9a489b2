"""The other files that a file's numbers lie in."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from marl_stats.checkpoints.weights import Malformed

LFS_POINTER = b"version https://git-lfs"

# Given a name, the bytes of the file of that name in the same folder. It raises FileNotFoundError if there is none.
Beside = Callable[[str], bytes]


def nothing_beside(name: str) -> bytes:
    raise FileNotFoundError(name)


def sibling(beside: Beside, name: str) -> bytes:
    """A file in the same folder. The name comes from a checkpoint, so it must lead nowhere else on any system."""
    name = name.removeprefix("./")
    if PureWindowsPath(name).name != name or name in ("", "..") or "\0" in name:
        raise Malformed(f"keeps its weights in {name}, and we read only files in its own folder")
    try:
        data = beside(name)
    except FileNotFoundError as error:
        raise Malformed(f"keeps its weights in {name}, which is not beside it") from error
    except OSError as error:
        raise Malformed(f"keeps its weights in {name}, which cannot be read ({error.strerror})") from error
    if data.startswith(LFS_POINTER):
        raise Malformed(f"keeps its weights in {name}, which is a Git LFS pointer: `git lfs pull` fetches the file")
    return data
