"""The RecordIO framing: a magic number, a length, the record, and padding to four bytes."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from exobeam.errors import InputError

_MAGIC = struct.pack("<I", 0xCED7230A)
# The length takes the low 29 bits of its word. The top three are a flag that says which part of a record
# follows.
_LENGTH_BITS = 29
_WHOLE_RECORD, _FIRST_PART, _MIDDLE_PART, _LAST_PART = range(4)


def write_payload(file: BinaryIO, payload: bytes) -> None:
    if len(payload) >> _LENGTH_BITS:
        raise InputError(f"a record of {len(payload):,} bytes is too long for RecordIO")
    file.write(_MAGIC + struct.pack("<I", len(payload)) + payload + bytes(-len(payload) % 4))


def read_payloads(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yields each record's offset and bytes.

    MXNet splits a record into parts wherever its bytes contain the magic number. Those are joined again.
    """
    offset, start, parts = 0, 0, list[bytes]()
    while header := _read_fully(file, 8):
        if header[:4] != _MAGIC[: len(header)]:
            raise InputError(
                f"wrong magic number at offset {offset}: expected {_MAGIC.hex()}, got {header[:4].hex()}"
            )
        flag, length = divmod(int.from_bytes(header[4:], "little"), 1 << _LENGTH_BITS)
        padded_length = length + -length % 4
        body = _read_fully(file, padded_length)
        if len(header) < 8 or len(body) < padded_length:
            raise InputError(f"the record at offset {offset} is cut off")
        expected_flags = (_MIDDLE_PART, _LAST_PART) if parts else (_WHOLE_RECORD, _FIRST_PART)
        if flag not in expected_flags:
            raise InputError(f"the parts of a split record are out of order at offset {offset}")
        if not parts:
            start = offset
        parts.append(body[:length])
        offset += 8 + len(body)
        if flag in (_WHOLE_RECORD, _LAST_PART):
            yield start, _MAGIC.join(parts)
            parts = []
    if parts:
        raise InputError(f"the record at offset {start} is cut off")


def _read_fully(file: BinaryIO, size: int) -> bytes:
    """Reads until it has `size` bytes or the file ends. One read of a socket may return fewer."""
    chunks = []
    while size and (chunk := file.read(min(size, 2**24))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)
