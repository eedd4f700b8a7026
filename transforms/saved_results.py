"""Each finished star's result on disk, so that a stopped run loses no work.

A file is a TFRecord: the star's records, then a JSON description.
"""

import io
import json
from collections.abc import Iterator
from dataclasses import astuple

from exobeam import storage
from exobeam.errors import DatasetError
from exobeam.transforms.records.tfrecord import FRAME_BYTES, frame, read_records, unframe
from exobeam.transforms.stars import Failure, Record, RecordRef, StarResult, StarTask


def save_result(result: StarResult, folder: str) -> None:
    description = {
        "records": [(record.name, record.label, record.split) for record in result.records],
        "rows": result.rows,
        "failures": list(map(astuple, result.failures)),
    }
    frames = map(frame, (*(x.data for x in result.records), json.dumps(description).encode()))
    # Checksums catch what a power cut damages, and the star is then done again.
    storage.write_bytes(storage.join(folder, result.task.key), frames, durable=False)


def load_result(task: StarTask, folder: str) -> StarResult | None:
    """A task's saved result, or None if it is absent or damaged."""
    try:
        *data, last = read_records(storage.join(folder, task.key))
        description = json.loads(last)
        records = tuple(
            Record(name, label, split, x)
            for (name, label, split), x in zip(description["records"], data, strict=True)
        )
    except (DatasetError, FileNotFoundError, ValueError):
        return None
    failures = tuple(Failure(*fields) for fields in description["failures"])
    return StarResult(task, records, tuple(map(tuple, description["rows"])), failures)


def record_refs(result: StarResult, folder: str, set_name: str) -> Iterator[RecordRef]:
    """Where `save_result` puts each record."""
    path, start = storage.join(folder, result.task.key), 0
    for record in result.records:
        size = len(record.data) + FRAME_BYTES
        yield RecordRef(
            path, start, size, set_name, result.task.star, record.name, record.label, record.split
        )
        start += size


def load_record(ref: RecordRef) -> bytes:
    (record,) = unframe(io.BytesIO(storage.read_range(ref.path, ref.start, ref.size)), ref.path)
    return record
