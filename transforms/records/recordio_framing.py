"""The RecordIO framing: a magic number, a length, the record, and padding to four bytes."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from exobeam.errors import InputError

_MAGIC = struct.pack("<I", 0xCED7230A)
_LENGTH_BITS = 29


def write_payload(file: BinaryIO, payload: bytes) -> None:
    if len(payload) >> _LENGTH_BITS:
        raise InputError(f"a record of {len(payload):,} bytes is too long for RecordIO")
    file.write(_MAGIC + struct.pack("<I", len(payload)) + payload + bytes(-len(payload) % 4))


def read_payloads(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each record's offset and bytes. MXNet splits a record wherever it holds the magic number."""
    offset, start, parts = 0, 0, list[bytes]()
    while header := _read(file, 8):
        if header[:4] != _MAGIC[: len(header)]:
            raise InputError(
                f"wrong magic number at offset {offset}: expected {_MAGIC.hex()}, got {header[:4].hex()}"
            )
        place, length = divmod(int.from_bytes(header[4:], "little"), 1 << _LENGTH_BITS)
        body = _read(file, length + -length % 4)
        if len(header) < 8 or len(body) < length + -length % 4:
            raise InputError(f"the record at offset {offset} is cut off")
        # 0 is a whole record; 1, 2 and 3 are its first, a middle and its last part.
        if place > 3 or bool(parts) != (place >= 2):
            raise InputError(f"the parts of a split record are out of order at offset {offset}")
        start = start if parts else offset
        parts.append(body[:length])
        offset += 8 + len(body)
        if place in (0, 3):
            yield start, _MAGIC.join(parts)
            parts = []
    if parts:
        raise InputError(f"the record at offset {start} is cut off")


def _read(file: BinaryIO, size: int) -> bytes:
    """A socket may return less than was asked for without having ended."""
    chunks = []
    while size and (chunk := file.read(min(size, 2**24))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)
