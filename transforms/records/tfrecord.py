"""The TFRecord framing: length, its checksum, the record, its checksum."""

import hashlib
import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import google_crc32c

from exobeam import storage
from exobeam.configs.manifest import Shard
from exobeam.errors import DatasetError

# What the framing adds to a record: eight bytes of length, and two checksums of four.
FRAME_BYTES = 16


def _checksum(data: bytes) -> bytes:
    """Returns TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(record: bytes) -> bytes:
    length = struct.pack("<Q", len(record))
    return b"".join((length, _checksum(length), record, _checksum(record)))


def is_tfrecord(start: bytes) -> bool:
    """Whether these bytes begin as a TFRecord does: with a length, and then its checksum."""
    return start[8:12] == _checksum(start[:8])


def unframe(file: BinaryIO, name: str) -> Iterator[bytes]:
    """Yields a file's records, verifying their checksums. `name` stands for the file in errors."""
    offset = 0
    while header := file.read(12):
        if not is_tfrecord(header):
            raise DatasetError(f"{name} is damaged, or is not a TFRecord file, at byte {offset:,}")
        record = file.read(struct.unpack("<Q", header[:8])[0])
        if file.read(4) != _checksum(record):
            raise DatasetError(f"{name} is damaged or cut off in the record at byte {offset:,}")
        offset += len(record) + FRAME_BYTES
        yield record


def read_records(path: str) -> Iterator[bytes]:
    with storage.open_for_reading(path) as file:
        yield from unframe(file, path)


def write_shard(path: str, records: Iterable[bytes]) -> Shard:
    """Writes records as they come, and returns the file's entry for a manifest."""
    digest, sizes = hashlib.sha256(), []

    def frames() -> Iterator[bytes]:
        for framed in map(frame, records):
            digest.update(framed)
            sizes.append(len(framed))
            yield framed

    storage.write_bytes(path, frames())
    return Shard(
        name=os.path.basename(path), examples=len(sizes), bytes=sum(sizes), sha256=digest.hexdigest()
    )
