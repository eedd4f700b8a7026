"""One set of file functions for both local and gs:// paths. Every write is atomic."""

import fnmatch
import glob
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from exobeam import cloud_storage
from exobeam.errors import InputError, StorageError

PathLike = str | os.PathLike[str]
# How many small requests a caller sends to Cloud Storage in parallel.
PARALLEL_LOOKUPS = 16
TEMPORARY_FILE = "a temporary file (the variable TMPDIR names their folder)"
# Functions that are called with a gs:// path before it is changed, and that raise to forbid the change.
# Each lease that this process holds adds one, so that a run which has lost its lock stops writing.
write_guards: list[Callable[[str], None]] = []


def is_remote(path: str) -> bool:
    return path.startswith("gs://")


def canonical(path: PathLike, *, relative_to: str | None = None) -> str:
    """Returns an absolute local path with `~` expanded, or a gs:// path without a trailing slash."""
    text = os.fspath(path)
    if not text.strip():
        raise InputError("expected a path, got an empty string")
    if is_remote(text):
        return "gs://" + re.sub("/+", "/", text[5:]).strip("/")
    if re.match(r"[a-zA-Z][a-zA-Z0-9]+://", text):
        raise InputError(f"expected a local or gs:// path, got {text}")
    text = os.path.expanduser(text)
    if relative_to and not os.path.isabs(text):
        return canonical(join(relative_to, text))
    return os.path.abspath(text)


def join(folder: str, *names: str) -> str:
    return "/".join((folder, *names)) if is_remote(folder) else os.path.join(folder, *names)


def is_same(first: str, second: str) -> bool:
    """Whether two paths lead to one file or folder, through any links."""
    with suppress(OSError):
        return first == second or os.path.samefile(first, second)
    return False


def refuse_to_replace(output: str, inputs: Mapping[str, str | None]) -> None:
    """Raises InputError if writing `output` would overwrite one of the job's inputs.

    Args:
        output: the path that the job will write.
        inputs: the paths that the job reads, keyed by the words that describe them in the message.
    """
    for what, path in inputs.items():
        if path and is_same(output, path):
            raise InputError(f"the output {output} is {what}, and would replace it: choose another")


def exists(path: str) -> bool:
    """Whether `path` is a file."""
    return cloud_storage.exists(path) if is_remote(path) else os.path.isfile(path)


def size(path: str) -> int | None:
    """A file's size in bytes, or None if there is no such file."""
    if is_remote(path):
        return cloud_storage.size(path)
    return os.path.getsize(path) if os.path.isfile(path) else None


def read_bytes(path: str, *, limit: int | None = None) -> bytes:
    """Returns a file's content.

    Raises:
        FileNotFoundError: there is no such file.
        OverflowError: the file is larger than `limit` bytes.
    """
    with open_for_reading(path) as file:
        if limit is not None and os.fstat(file.fileno()).st_size > limit:
            raise OverflowError
        return file.read()


def read_range(path: str, start: int, size: int) -> bytes:
    """Returns up to `size` bytes of a file, from the offset `start`."""
    if is_remote(path):
        return cloud_storage.read_range(path, start, size)
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(size)


def read_input(path: str, what: str, *, limit: int | None = None) -> bytes:
    """Reads a file that the user named, and reports a failure to open it as an InputError.

    `what` describes the file in the message, and `limit` is passed to `read_bytes`.
    """
    try:
        return read_bytes(path, limit=limit)
    except FileNotFoundError:
        problem = f"is a link to {os.readlink(path)}, which " if os.path.islink(path) else ""
        raise InputError(f"{what} {path} {problem}does not exist") from None
    except OSError as error:
        raise InputError(f"{what} {path} cannot be read: {error.strerror}") from None


def read_json(path: str, **required: Any) -> dict[str, Any]:
    """Returns the object in a JSON file that exobeam wrote, or an empty dict if there is no such file.

    Args:
        path: the file.
        required: the keys that the object must have, each with the type of its value.

    Raises:
        InputError: the file is unreadable or damaged.
    """
    try:
        content = json.loads(read_bytes(path))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it does not hold a JSON object")
    for key, kind in required.items():
        if key not in content or not isinstance(content[key], kind):
            raise InputError(f"{path} is damaged: its `{key}` is missing or of the wrong type")
    return content


@contextmanager
def open_for_reading(path: str) -> Iterator[BinaryIO]:
    """Opens a file in binary mode. A gs:// object is first downloaded to a temporary file."""
    if is_remote(path):
        with tempfile.TemporaryFile() as downloaded:
            cloud_storage.download(path, downloaded)
            downloaded.seek(0)
            yield downloaded
    else:
        with open(path, "rb") as file:
            yield file


def write_bytes(path: str, data: bytes | Iterable[bytes], *, durable: bool = True) -> None:
    """Writes a file whole or not at all, and makes its folder if needed.

    `durable=False` skips the fsync. That is faster, but a power cut may then leave the file damaged.
    """
    chunks = [data] if isinstance(data, bytes) else data
    if is_remote(path):
        with tempfile.SpooledTemporaryFile(2**24) as spool:
            spool.writelines(chunks)
            _check_guards(path)
            with writing(path):
                cloud_storage.upload(path, spool)
        return
    with replacing(path) as partial, open(partial, "wb") as file:
        file.writelines(chunks)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Yields a hidden local path to write to, and renames it to `path` if the block succeeds."""
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".partial-{uuid.uuid4().hex[:8]}-{name}")
    try:
        with writing(path):
            os.makedirs(folder, exist_ok=True)
            yield partial
            os.replace(partial, path)
    finally:
        with suppress(OSError):
            os.remove(partial)


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Turns an OSError in the block, such as a full disk, into a StorageError that names `path`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error


def move(source: str, target: str) -> None:
    """Moves a file within one disk or one bucket, replacing the target."""
    if is_remote(source):
        _check_guards(target)
        cloud_storage.copy(source, target)
        remove(source)
    else:
        with writing(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(source, target)


def copy(source: str, target: str) -> None:
    with open_for_reading(source) as file:
        write_bytes(target, iter(lambda: file.read(2**22), b""))


def remove(path: str) -> None:
    """Removes a file if it exists."""
    with suppress(FileNotFoundError):
        if is_remote(path):
            _check_guards(path)
            cloud_storage.remove(path)
        else:
            os.remove(path)


def remove_tree(folder: str) -> None:
    if not is_remote(folder):
        shutil.rmtree(folder, ignore_errors=True)
        return
    remove_many([join(folder, name) for name in walk(folder)])


def remove_many(paths: Sequence[str]) -> None:
    """Removes those of the files that exist.

    They must all be under one folder, because only the first is checked against the write guards.
    """
    if paths and is_remote(paths[0]):
        _check_guards(paths[0])
        cloud_storage.remove_many(paths)
        return
    for path in paths:
        remove(path)


def _check_guards(path: str) -> None:
    for guard in list(write_guards):
        guard(path)


class Listing(NamedTuple):
    folders: list[str]
    # Maps each file's name to its stamp, a string that changes when the file does. A gs:// listing
    # includes the stamps. For a local file the stamp is empty here, and `local_stamp` computes it.
    files: dict[str, str]


def list_folder(folder: str) -> Listing:
    """Lists the subfolders and files directly in `folder`, by name. A missing folder counts as empty."""
    if is_remote(folder):
        return Listing(*cloud_storage.list_folder(folder))
    folders: list[str] = []
    files: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                (folders if _is_folder(entry) else files).append(entry.name)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from None
    return Listing(sorted(folders), dict.fromkeys(sorted(files), ""))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Like `entry.is_dir()`, but returns False for a loop of symbolic links instead of raising."""
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()


def walk(folder: str) -> dict[str, str]:
    """Maps the relative path of every file under `folder` to its stamp, as `Listing.files` does."""
    if is_remote(folder):
        return cloud_storage.list_all(folder) or {}
    subfolders, stamps = list_folder(folder)
    for subfolder in subfolders:
        for path, stamp in walk(join(folder, subfolder)).items():
            stamps[f"{subfolder}/{path}"] = stamp
    return stamps


def matching(pattern: str) -> list[str]:
    """Returns the files that a glob pattern matches, in order. `**` stands for any number of folders."""
    if exists(pattern):
        return [pattern]
    if not is_remote(pattern):
        return sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    folder = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
    paths = (join(folder, name) for name in walk(folder))
    # In fnmatch, a star also crosses folders.
    at_depth = (path for path in paths if "**" in pattern or path.count("/") == pattern.count("/"))
    return sorted(path for path in at_depth if fnmatch.fnmatchcase(path, pattern.replace("**/", "*")))


def walk_if_cheaper(folder: str, lookups: int) -> dict[str, str] | None:
    """Walks a gs:// folder, unless `lookups` separate small requests would be quicker.

    A listing's pages arrive one after another, while lookups run in parallel. The number of pages is not
    known in advance, so the listing is abandoned once it has taken as long as the lookups would.

    Returns:
        What `walk` returns, or None if the listing was abandoned or the folder is local.
    """
    if not is_remote(folder):
        return None
    return cloud_storage.list_all(folder, max_pages=1 + lookups // PARALLEL_LOOKUPS)


def local_stamp(path: str) -> str:
    """Returns a string that changes when a local file does, from its size and modification time."""
    try:
        status = os.stat(path)
    except OSError:
        return "unreadable"
    return f"{status.st_size}-{status.st_mtime_ns}"
