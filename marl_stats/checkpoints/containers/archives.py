"""Zip archives, which torch, NumPy and Keras all write, and the limit on what any file may unpack to."""

import io
import zipfile

from marl_stats import defaults

ZIP_START = b"PK\x03\x04"
_ZIP_END = b"PK\x05\x06"
_SLACK_BYTES = 2**20


def limit_unpacked(unpacked: int, packed: int) -> None:
    """Weights barely shrink, so a file that unpacks to far more than its own size holds something else."""
    if unpacked > min(defaults.MOST_CHECKPOINT_BYTES, 100 * packed + _SLACK_BYTES):
        raise OverflowError(f"it unpacks to {unpacked:,} bytes")


def first_name(start: bytes) -> bytes:
    """The name of an archive's first entry, which tells who wrote it. Empty for any other file."""
    length = int.from_bytes(start[26:28], "little")
    return start[30 : 30 + length] if start.startswith(ZIP_START) else b""


class Archive:
    """An archive in memory whose entries are within the limit."""

    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self.names = self._zip.namelist()
        # zipfile passes over the rest of a damaged directory in silence. A count of 0xFFFF means "see elsewhere".
        end = data.rindex(_ZIP_END)
        if int.from_bytes(data[end + 10 : end + 12], "little") not in (len(self.names), 0xFFFF):
            raise ValueError("fewer entries than the archive counts")
        self.unpacked = sum(entry.file_size for entry in self._zip.infolist())
        limit_unpacked(self.unpacked, len(data))

    def read(self, name: str) -> bytes:
        entry = self._zip.getinfo(name)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("an unknown compression")
        # Torch can be told to leave checksums out; zipfile checks all others.
        if getattr(entry, "CRC", None) == 0:
            del entry.CRC
        with self._zip.open(entry) as file:
            return file.read(entry.file_size)
