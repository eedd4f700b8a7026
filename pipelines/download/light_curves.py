"""Fetching many stars' light curves in parallel: list the files, log their size, and download them."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

from exobeam import cloud_storage, storage, text
from exobeam.configs import Settings
from exobeam.errors import StorageError
from exobeam.pipelines.download.archives import Archive, configured_archives
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError
from exobeam.pipelines.download.listings import Listings
from exobeam.pipelines.download.remote_files import FileFinder, RemoteFile
from exobeam.progress import progress
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)
FAILURES = "download_failures.csv"
_FILES_QUEUED = 10_000


def fetch_light_curves(
    stars: list[StarId],
    client: Client,
    settings: Settings,
    folder: str,
    *,
    dry_run: bool,
    pixels: bool = False,
) -> Counter[str]:
    """Download the stars' files that `folder` lacks. Return the counts, named as fields of `Download`."""
    archives = configured_archives(client, settings)
    listings = Listings(folder)
    pool = ThreadPoolExecutor(settings.download.connections)
    finder = FileFinder(settings.light_curves, listings, pool, pixels=pixels)
    try:
        finder.find(stars, archives)
        listings.save()
        files = [file for star in stars for file in finder.files[star]]
        missing = _missing_files(files, folder, pool)
        totals = Counter(
            already_there=len(files) - len(missing),
            files_needed=len(missing),
            bytes_needed=sum(file.size or 0 for file in missing),
        )
        _log_plan(missing, totals["bytes_needed"], totals["already_there"])
        if not dry_run:
            _check_free_space(folder, totals["bytes_needed"])
            totals["downloaded"] = _fetch_all(missing, archives, folder, pool, finder.errors)
    finally:
        client.stop()
        pool.shutdown(cancel_futures=True)
        listings.save()
    without_files = [star for star in stars if not finder.files[star] and star not in finder.errors]
    totals["stars_without_files"] = len(without_files)
    _report_failures(finder.errors, without_files, len(stars), folder)
    return totals


def _missing_files(files: Sequence[RemoteFile], folder: str, pool: Executor) -> list[RemoteFile]:
    """Return the files that `folder` lacks, or holds empty or with another size than the archive listed.

    Files are written whole, so one that is present counts as complete if the archive gave no size.
    """
    names = ["/".join(file.local_path) for file in files]
    stamps = storage.walk_if_cheaper(folder, len(files))
    if stamps is None:
        paths = (storage.join(folder, name) for name in names)
        sizes = list(pool.map(storage.size, paths) if storage.is_remote(folder) else map(storage.size, paths))
    else:
        sizes = [cloud_storage.size_from_stamp(stamps[name]) if name in stamps else None for name in names]
    return [
        file for file, size in zip(files, sizes, strict=True) if not size or file.size not in (None, size)
    ]


def _log_plan(files: Sequence[RemoteFile], size: int, already_there: int) -> None:
    unknown = sum(file.size is None for file in files)
    amount = text.file_size(size) + (f", and {unknown:,} of them of unknown size" if unknown else "")
    _log.info(
        "To download: %s, %s. Already there: %s.",
        text.plural(len(files), "file"),
        amount,
        f"{already_there:,}",
    )


def _check_free_space(folder: str, size: int) -> None:
    if os.path.isdir(folder) and size > (free := shutil.disk_usage(folder).free):
        raise StorageError(
            f"the download needs {text.file_size(size)}, and {folder} has {text.file_size(free)} free"
        )


def _fetch_all(
    files: Sequence[RemoteFile],
    archives: Sequence[Archive],
    folder: str,
    pool: Executor,
    errors: dict[StarId, FetchError],
) -> int:
    """Download the files, and return how many arrived. Failures are added to `errors`."""
    arrived = 0
    with progress("Files", len(files)) as advance:
        for start in range(0, len(files), _FILES_QUEUED):
            batch = files[start : start + _FILES_QUEUED]
            outcomes = pool.map(lambda file: _fetch(file, archives, folder), batch)
            for file, error in zip(batch, outcomes, strict=True):
                advance()
                if error is None:
                    arrived += 1
                    continue
                # The archive may have replaced the file since it was listed, so the next run lists it again.
                file.listing.forget(file.segment_number)
                # An index page, which gives no sizes, can name a file that is not there. That is no
                # failure, since stars do miss quarters.
                if file.size or not isinstance(error, NotFoundError):
                    errors[file.star] = error
    return arrived


def _fetch(file: RemoteFile, archives: Sequence[Archive], folder: str) -> FetchError | None:
    """Download one file from the archive that listed it, or else from one of those after it.

    Returns:
        None on success, or the first archive's error if all of them fail.
    """
    errors = []
    for archive in archives[archives.index(file.listed_by) :]:
        size = file.size if archive is file.listed_by else None
        try:
            data = archive.client.get(
                file.url_at(archive),
                size=size,
                starts_with=b"\x1f\x8b" if file.name.endswith(".gz") else b"SIMPLE  =",
            )
        except FetchError as error:
            errors.append(error)
        else:
            storage.write_bytes(storage.join(folder, *file.local_path), data)
            return None
    return errors[0]


def _report_failures(
    errors: Mapping[StarId, FetchError], without_files: Sequence[StarId], stars: int, folder: str
) -> None:
    """Write download_failures.csv, or remove it if all went well. Raise FetchError if any star failed."""
    problems = [(star.id, "failed", str(errors[star])) for star in sorted(errors)]
    problems += [
        (star.id, "no files", "the archives list no file that the settings ask for") for star in without_files
    ]
    path = storage.join(folder, FAILURES)
    if problems:
        storage.write_bytes(path, text.to_csv(("star_id", "result", "reason"), problems))
    else:
        storage.remove(path)
    if errors:
        first_error = errors[min(errors)]
        raise FetchError(
            f"{len(errors):,} of {text.plural(stars, 'star')} could not be fetched ({first_error}). "
            f"They are listed in {path}; the same command fetches only what is missing."
        )
