"""Reading an input file whole, unzipped, within the size limit."""

import gzip
import io
import zlib

from exobeam import storage
from exobeam.errors import InputError

_GZIP = b"\x1f\x8b"


def read_whole(path: str, what: str, max_bytes: int) -> bytes:
    """The content of a plain or gzipped file. A web page saved in its place is refused."""
    too_large = f"larger than {max_bytes / 2**20:g} MB (limits.max_file_megabytes)"
    try:
        data = storage.read_input(path, what, limit=max_bytes)
    except OverflowError:
        raise InputError(f"{what} {path} is {too_large}") from None
    if data.startswith(b"SIMPLE  ="):
        return data
    if data.startswith(_GZIP):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
                parts: list[bytes] = []
                while len(parts) * 2**20 <= max_bytes and (part := file.read(2**20)):
                    parts.append(part)
        except EOFError:
            raise InputError(f"{what} {path} is cut off: its gzip data ends early") from None
        except (OSError, zlib.error) as error:
            raise InputError(f"{what} {path} is a damaged gzip file: {error}") from None
        if len(data := b"".join(parts)) > max_bytes:
            raise InputError(f"{what} {path} is, once unzipped, {too_large}")
    start = data[:512].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start and not data.strip():
        raise InputError(f"{what} {path} is empty")
    if start.startswith((b"<!doctype html", b"<html", b"<head", b"<body")) or b"<error>" in start:
        raise InputError(f"{what} {path} is an HTML error page from a failed download")
    return data


def read_start(path: str, size: int) -> bytes:
    """Up to `size` bytes from the start of a plain or gzipped file; none if it is unreadable."""
    try:
        data = storage.read_range(path, 0, size)
        return zlib.decompressobj(31).decompress(data, size) if data.startswith(_GZIP) else data
    except (OSError, zlib.error):
        return b""
