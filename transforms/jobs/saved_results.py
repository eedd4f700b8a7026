"""Saves each finished star's result, so that shuffles move only references and a stopped run loses no work.

Each file is a TFRecord that holds the star's records, followed by a pickle of the rest of the result.
"""

import hashlib
import io
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from exobeam import storage
from exobeam.errors import DatasetError, StorageError
from exobeam.transforms.jobs.elements import StarResult, StarTask
from exobeam.transforms.records.tfrecord import FRAME_BYTES, frame, read_records, unframe
from exobeam.transforms.star_ids import StarId

Result = TypeVar("Result", bound=StarResult)


@dataclass(frozen=True)  # With slots it would pickle several times as slowly.
class RecordRef:
    """The location of a saved `Record`. Shuffles move these, so that memory does not grow with the records.

    Attributes:
        path: the file that holds the star's records.
        start: the record's offset in that file, in bytes.
        size: the record's length in bytes, including its TFRecord framing.
        set_name: which of the config's `sets` it belongs to; empty if there are none.
        star: the star's `mission` and `id`.
        name: its event's id, or its star's.
        label: its label in the event table; empty if it has none.
        split: train, val or test. For a search's records, the kind of record instead.
    """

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
    """A folder of stars' results that a later run may reuse.

    Attributes:
        recipes: for each set's name, a description of the steps, their settings and their code.
    """

    folder: str
    recipes: Mapping[str, str]

    def path_of(self, task: StarTask) -> str:
        """Returns the path for a task's result, named by a hash of everything that the result depends on.

        The task holds its files' sizes and dates, so a changed file gives a new path.
        """
        description = f"{self.recipes[task.set_name]}{task.star.name}{task!r}".encode(
            errors="backslashreplace"
        )
        digest = hashlib.blake2b(description, digest_size=12).hexdigest()
        return storage.join(self.folder, f"{task.star.id}-{digest}")


def save_result(result: Result, path: str) -> Result:
    """Writes a result to `path`, and returns a copy whose `saved_in` is that path."""
    without_data = replace(result, records=tuple(replace(record, data=b"") for record in result.records))
    frames = map(frame, (*(record.data for record in result.records), pickle.dumps(without_data)))
    # The write need not be durable: checksums catch a file damaged by a power cut, and the star is redone.
    storage.write_bytes(path, frames, durable=False)
    return _mark_saved(path, replace(result))


def load_result(path: str) -> StarResult | None:
    """Returns a saved result, or None if its file is absent or damaged."""
    try:
        *payloads, pickled = read_records(path)
        without_data: StarResult = pickle.loads(pickled)
        records = tuple(
            replace(record, data=payload)
            for record, payload in zip(without_data.records, payloads, strict=True)
        )
    except (DatasetError, FileNotFoundError, ValueError, pickle.UnpicklingError):
        return None
    return _mark_saved(path, replace(without_data, records=records))


def _mark_saved(path: str, result: Result) -> Result:
    object.__setattr__(result, "saved_in", path)
    return result


def record_refs(result: StarResult) -> Iterator[RecordRef]:
    """Yields the location of each record of a saved result."""
    task, start = result.task, 0
    for record in result.records:
        size = len(record.data) + FRAME_BYTES
        yield RecordRef(
            result.saved_in, start, size, task.set_name, task.star, record.name, record.label, record.split
        )
        start += size


def load_record(ref: RecordRef) -> bytes:
    try:
        (record,) = unframe(io.BytesIO(storage.read_range(ref.path, ref.start, ref.size)), ref.path)
    except FileNotFoundError:
        raise StorageError(f"{ref.path} has disappeared: is another run using that folder?") from None
    return record
