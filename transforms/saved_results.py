"""Each finished star's result on disk, so that a stopped run loses no work.

A file is a TFRecord: first a JSON description, then the star's records.
"""

import io
import json
from dataclasses import astuple

from exobeam import storage
from exobeam.errors import DatasetError
from exobeam.transforms.records.tfrecord import frame, unframe
from exobeam.transforms.stars import Failure, Record, RecordRef, StarResult, StarTask


def save_result(result: StarResult, folder: str) -> None:
    description = {
        "records": [(record.name, record.label, record.split) for record in result.records],
        "rows": result.rows,
        "failures": list(map(astuple, result.failures)),
    }
    frames = map(frame, (json.dumps(description).encode(), *(x.data for x in result.records)))
    # Checksums catch what a power cut damages, and the star is then done again.
    storage.write_bytes(storage.join(folder, result.task.key), frames, durable=False)


def load_result(task: StarTask, folder: str) -> StarResult | None:
    """A task's saved result, or None if it is absent or damaged."""
    try:
        first, *data = _read(storage.join(folder, task.key))
        description = json.loads(first)
        records = tuple(
            Record(name, label, split, x)
            for (name, label, split), x in zip(description["records"], data, strict=True)
        )
    except (DatasetError, FileNotFoundError, ValueError):
        return None
    failures = tuple(Failure(*fields) for fields in description["failures"])
    return StarResult(task, records, tuple(map(tuple, description["rows"])), failures)


def load_record(ref: RecordRef) -> bytes:
    return _read(ref.path)[1 + ref.index]


def _read(path: str) -> list[bytes]:
    return list(unframe(io.BytesIO(storage.read_bytes(path)), path))
