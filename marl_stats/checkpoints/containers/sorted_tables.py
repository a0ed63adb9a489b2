"""Read LevelDB's sorted tables and plain protocol buffers, which are what a TensorFlow index is made of."""

import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import google_crc32c

from marl_stats.checkpoints.weights import Malformed

ENDING = bytes.fromhex("57fb808b247547db")
_FOOTER_BYTES = 48
_LONGEST_KEY = 4096
_FIXED_BYTES = {1: 8, 5: 4}  # By a field's wire type.


def checksum(data: bytes) -> int:
    """CRC32C as LevelDB keeps it: rotated and shifted."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def entries(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A table's keys and values, in order."""
    if not table.endswith(ENDING):
        raise ValueError("no footer")
    footer = _Stream(table[-_FOOTER_BYTES:])
    _, _, *place = (footer.varint() for _ in range(4))
    end = 0
    for _, value in _block(table, *place):
        handle = _Stream(value)
        start, size = handle.varint(), handle.varint()
        if start < end:
            raise ValueError("blocks that overlap")
        end = start + size
        yield from _block(table, start, size)


def fields(message: bytes) -> defaultdict[int, list[Any]]:
    """The values of each field of a protocol buffer, by its number: integers, or bytes where they have a length."""
    stream = _Stream(message)
    found: defaultdict[int, list[Any]] = defaultdict(list)
    while stream.tell() < len(message):
        number, wire_type = divmod(stream.varint(), 8)
        if wire_type == 0:
            found[number].append(stream.varint())
        elif wire_type == 2:
            found[number].append(stream.take(stream.varint()))
        else:
            found[number].append(int.from_bytes(stream.take(_FIXED_BYTES[wire_type]), "little"))
    return found


def _block(table: bytes, start: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    stream = _Stream(table)
    stream.seek(start)
    block, compression, saved = stream.take(size), stream.take(1), stream.take(4)
    if checksum(block + compression) != int.from_bytes(saved, "little"):
        raise Malformed("is damaged: a block of it fails its checksum")
    if compression != b"\0":
        raise Malformed("is compressed with Snappy, which we do not read: restore it in TensorFlow and save it again")
    restarts = int.from_bytes(block[-4:], "little")
    stream, key = _Stream(block), b""
    while stream.tell() < size - 4 * (restarts + 1):
        shared, new, length = (stream.varint() for _ in range(3))
        if shared > len(key) or shared + new > _LONGEST_KEY:
            raise ValueError("a key of a wrong length")
        key = key[:shared] + stream.take(new)
        yield key, stream.take(length)


class _Stream(io.BytesIO):
    def take(self, count: int) -> bytes:
        if len(taken := self.read(count)) < count:
            raise EOFError
        return taken

    def varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number without an end")
