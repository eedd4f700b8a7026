"""The Cloud Storage calls that `storage` uses for gs:// paths. Google's library is imported on first use.

A missing object raises FileNotFoundError. Any other error that persists after the library's own retries
raises StorageError.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any

from exobeam.errors import StorageError

_DELETES_PER_BATCH = 100  # The service's limit.
_BATCHES_AT_ONCE = 8
_LISTED_FIELDS = "items(name,size,crc32c,generation),nextPageToken"


def exists(path: str) -> bool:
    with _blob(path) as blob:
        return bool(blob.exists())


def size(path: str) -> int | None:
    with suppress(FileNotFoundError), _blob(path) as blob:
        blob.reload()
        return int(blob.size)
    return None


def read_range(path: str, start: int, size: int) -> bytes:
    from google.api_core.exceptions import RequestRangeNotSatisfiable

    # That is the answer for a range past the end, as any range of an empty object is.
    with _blob(path) as blob, suppress(RequestRangeNotSatisfiable):
        return bytes(blob.download_as_bytes(start=start, end=start + size - 1))
    return b""


def download(path: str, file: IO[bytes]) -> None:
    with _blob(path) as blob:
        blob.download_to_file(file)


def upload(path: str, file: IO[bytes]) -> None:
    """Uploads `file` from its start up to its current position."""
    with _blob(path) as blob:
        blob.upload_from_file(file, rewind=True, size=file.tell())


def copy(source: str, target: str) -> None:
    """Copies an object within one bucket."""
    from google.cloud.storage.retry import DEFAULT_RETRY

    with _blob(source) as blob:
        # The library does not retry a copy unless told that it is safe to repeat.
        blob.bucket.copy_blob(blob, blob.bucket, _bucket_and_name(target)[1], retry=DEFAULT_RETRY)


def remove(path: str) -> None:
    with _blob(path) as blob:
        blob.delete()


def remove_many(paths: Sequence[str]) -> None:
    """Removes objects of one bucket, a hundred per request. Objects that do not exist are ignored."""
    batches = [paths[at : at + _DELETES_PER_BATCH] for at in range(0, len(paths), _DELETES_PER_BATCH)]
    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
        list(pool.map(_remove_batch, batches))


def _remove_batch(paths: Sequence[str]) -> None:
    with suppress(FileNotFoundError, StorageError), _translated_errors(paths[0]):
        with _client().batch():
            for path in paths:
                remove(path)
        return
    # The batch failed. The library neither retries it nor says which part failed, so go one by one.
    for path in paths:
        with suppress(FileNotFoundError):
            remove(path)


def list_all(folder: str, max_pages: int | None = None) -> dict[str, str] | None:
    """Maps the relative name of every object under a folder to its stamp.

    Each request returns a page of a thousand objects. The result is None if there are more than `max_pages`.
    """
    bucket, prefix = _bucket_and_name(f"{folder}/")
    stamps: dict[str, str] = {}
    with suppress(FileNotFoundError), _translated_errors(folder):
        listing = _client().list_blobs(bucket, prefix=prefix, fields=_LISTED_FIELDS)
        for page in listing.pages:
            stamps |= {blob.name[len(prefix) :]: _stamp(blob) for blob in page if not blob.name.endswith("/")}
            if listing.next_page_token and listing.page_number == max_pages:
                return None
    return stamps


def size_from_stamp(stamp: str) -> int:
    """Returns the object's size in bytes, which is the first part of its stamp."""
    return int(stamp.partition("-")[0])


def _stamp(blob: Any) -> str:
    """Returns a string that changes when the object does, from its size and its checksum or generation."""
    return f"{blob.size}-{blob.crc32c or blob.generation}"


def list_folder(folder: str) -> tuple[list[str], dict[str, str]]:
    """Returns the names of a folder's subfolders, and a map from each file's name to its stamp."""
    bucket, prefix = _bucket_and_name(f"{folder}/")
    with suppress(FileNotFoundError), _translated_errors(folder):
        listing = _client().list_blobs(bucket, prefix=prefix, delimiter="/")
        stamps = {blob.name[len(prefix) :]: _stamp(blob) for blob in listing}
        stamps.pop("", None)  # Some tools store an empty object that stands for the folder itself.
        subfolders = (name[len(prefix) : -1] for name in listing.prefixes)
        return sorted(filter(None, subfolders)), dict(sorted(stamps.items()))
    return [], {}


def read_with_generation(path: str) -> tuple[bytes, int]:
    with _blob(path) as blob:
        blob.reload()
        generation = int(blob.generation)
        return blob.download_as_bytes(), generation


def write_if_unchanged(path: str, data: bytes, generation: int) -> int | None:
    """Writes an object only if it is still at `generation`, where 0 means that it must not exist.

    Returns the object's new generation, or None if it had changed.
    """
    from google.api_core.exceptions import PreconditionFailed

    with _blob(path) as blob, suppress(PreconditionFailed):
        blob.upload_from_string(data, if_generation_match=generation)
        return int(blob.generation)
    return None


def remove_if_unchanged(path: str, generation: int) -> None:
    from google.api_core.exceptions import PreconditionFailed

    with suppress(FileNotFoundError), _blob(path) as blob, suppress(PreconditionFailed):
        blob.delete(if_generation_match=generation)


def _client() -> Any:
    return _client_for(os.environ.get("STORAGE_EMULATOR_HOST"))


@cache
def _client_for(emulator: str | None) -> Any:
    from google.auth.credentials import AnonymousCredentials
    from google.cloud.storage import Client

    if emulator:
        return Client(project="emulator", credentials=AnonymousCredentials())
    return Client(project=None)


def _bucket_and_name(path: str) -> tuple[str, str]:
    bucket, _, name = path.removeprefix("gs://").partition("/")
    return bucket, name


@contextmanager
def _blob(path: str) -> Iterator[Any]:
    bucket, name = _bucket_and_name(path)
    with _translated_errors(path):
        yield _client().bucket(bucket).blob(name)


@contextmanager
def _translated_errors(path: str) -> Iterator[None]:
    """Turns the client library's errors into FileNotFoundError or StorageError."""
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError
    from google.cloud.storage.exceptions import DataCorruption

    try:
        yield
    except exceptions.NotFound:
        raise FileNotFoundError(2, "No such object or bucket", path) from None
    # OSError is included so that a full scratch disk is not mistaken for an unreadable star.
    except (exceptions.GoogleAPIError, GoogleAuthError, DataCorruption, OSError) as error:
        raise StorageError(f"{path}: {error}") from error


# A forked worker must not share its parent's connections.
os.register_at_fork(after_in_child=_client_for.cache_clear)
