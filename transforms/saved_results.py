"""Each finished star's result on disk, so that shuffles move references and a stopped run loses no work.

A file is a TFRecord: the star's records, and then the rest of the result.
"""

import hashlib
import io
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from exobeam import storage
from exobeam.errors import DatasetError, StorageError
from exobeam.transforms.records.tfrecord import FRAME_BYTES, frame, read_records, unframe
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import StarResult, StarTask

Result = TypeVar("Result", bound=StarResult)


@dataclass(frozen=True)  # With slots it would pickle several times as slowly.
class RecordRef:
    """Where a saved `Record` is. Shuffles move these, so that memory does not grow with the records."""

    path: str
    start: int
    size: int
    set_name: str
    star: StarId
    name: str
    label: str
    split: str


@dataclass(frozen=True)
class SavedResults:
    """A folder of results that a later run may use.

    Attributes:
        recipes: by the name of a set, a description of the steps, their settings and their code.
    """

    folder: str
    recipes: Mapping[str, str]

    def path_of(self, task: StarTask) -> str:
        """Named by everything that the result depends on. A task holds its files' sizes and dates."""
        described = f"{self.recipes[task.set_name]}{task!r}".encode(errors="backslashreplace")
        digest = hashlib.blake2b(described, digest_size=12).hexdigest()
        return storage.join(self.folder, f"{task.star.id}-{digest}")


def save_result(result: Result, path: str) -> Result:
    rest = replace(result, records=tuple(replace(record, data=b"") for record in result.records))
    frames = map(frame, (*(record.data for record in result.records), pickle.dumps(rest)))
    # Checksums catch what a power cut damages, and the star is then done again.
    storage.write_bytes(path, frames, durable=False)
    return _saved_in(path, replace(result))


def load_result(path: str) -> StarResult | None:
    """A saved result, or None if it is absent or damaged."""
    try:
        *data, last = read_records(path)
        rest: StarResult = pickle.loads(last)
        records = tuple(replace(record, data=x) for record, x in zip(rest.records, data, strict=True))
    except (DatasetError, FileNotFoundError, ValueError, pickle.UnpicklingError):
        return None
    return _saved_in(path, replace(rest, records=records))


def _saved_in(path: str, result: Result) -> Result:
    object.__setattr__(result, "saved_in", path)
    return result


def record_refs(result: StarResult) -> Iterator[RecordRef]:
    """Where each record of a saved result is."""
    task, start = result.task, 0
    for x in result.records:
        size = len(x.data) + FRAME_BYTES
        yield RecordRef(result.saved_in, start, size, task.set_name, task.star, x.name, x.label, x.split)
        start += size


def load_record(ref: RecordRef) -> bytes:
    try:
        (record,) = unframe(io.BytesIO(storage.read_range(ref.path, ref.start, ref.size)), ref.path)
    except FileNotFoundError:
        raise StorageError(f"{ref.path} has disappeared: is another run using that folder?") from None
    return record
