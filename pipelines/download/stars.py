"""Fetching many stars' light curves at once: find the files, say how much they are, and get them."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

from exobeam import cloud_storage, storage, text
from exobeam.configs import Settings
from exobeam.errors import StorageError
from exobeam.pipelines.download.archives import Archive, archives
from exobeam.pipelines.download.finding import FileFinder, RemoteFile
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError
from exobeam.pipelines.download.listings import Listings
from exobeam.progress import progress
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)
FAILURES = "download_failures.csv"
_FILES_QUEUED = 10_000


def fetch_light_curves(
    stars: list[StarId], client: Client, settings: Settings, folder: str, *, dry_run: bool
) -> Counter[str]:
    """The counts of a `Download`, by name."""
    sources, listings = archives(client, settings), Listings(folder)
    pool = ThreadPoolExecutor(settings.download.connections)
    finder = FileFinder(settings.light_curves, listings, pool)
    try:
        finder.find(stars, sources)
        listings.save()
        files = [file for star in stars for file in finder.files[star]]
        lacking = _lacking(files, folder, pool)
        totals = Counter(
            already_there=len(files) - len(lacking),
            files_needed=len(lacking),
            bytes_needed=sum(file.size or 0 for file in lacking),
        )
        _announce(lacking, totals["bytes_needed"], totals["already_there"])
        if not dry_run:
            _check_room(folder, totals["bytes_needed"])
            totals["downloaded"] = _fetch_all(lacking, sources, folder, pool, finder.errors)
    finally:
        client.stop()
        pool.shutdown(cancel_futures=True)
        listings.save()
    without = [star for star in stars if not finder.files[star] and star not in finder.errors]
    totals["stars_without_files"] = len(without)
    _report(finder.errors, without, len(stars), folder)
    return totals


def _lacking(files: Sequence[RemoteFile], folder: str, pool: Executor) -> list[RemoteFile]:
    """Files are written whole, so with no size to compare, one that is there is complete."""
    names = ["/".join(file.local_path) for file in files]
    if (stamps := storage.walk_if_cheaper(folder, len(files))) is None:
        paths = (storage.join(folder, name) for name in names)
        sizes = list((pool.map if storage.is_remote(folder) else map)(storage.size, paths))
    else:
        sizes = [cloud_storage.size_in(stamps[name]) if name in stamps else None for name in names]
    return [x for x, have in zip(files, sizes, strict=True) if not have or x.size not in (None, have)]


def _announce(files: Sequence[RemoteFile], size: int, already_there: int) -> None:
    unknown = sum(file.size is None for file in files)
    amount = text.file_size(size) + (f", and {unknown:,} of them of unknown size" if unknown else "")
    _log.info(
        "To download: %s, %s. Already there: %s.",
        text.plural(len(files), "file"),
        amount,
        f"{already_there:,}",
    )


def _check_room(folder: str, size: int) -> None:
    if os.path.isdir(folder) and size > (free := shutil.disk_usage(folder).free):
        raise StorageError(
            f"the download needs {text.file_size(size)}, and {folder} has {text.file_size(free)} free"
        )


def _fetch_all(
    files: Sequence[RemoteFile],
    sources: Sequence[Archive],
    folder: str,
    pool: Executor,
    errors: dict[StarId, FetchError],
) -> int:
    """Returns how many arrived, and adds to `errors`."""
    arrived = 0
    with progress("Files", len(files)) as advance:
        for batch in (files[at : at + _FILES_QUEUED] for at in range(0, len(files), _FILES_QUEUED)):
            for file, error in zip(batch, pool.map(lambda x: _fetch(x, sources, folder), batch), strict=True):
                advance()
                arrived += error is None
                if error:
                    # The archive may have replaced the file since it was listed.
                    file.listing.forget(file.number)
                # An index page can name a file that is not there, and stars do miss quarters.
                if error and (file.size or not isinstance(error, NotFoundError)):
                    errors[file.star] = error
    return arrived


def _fetch(file: RemoteFile, sources: Sequence[Archive], folder: str) -> FetchError | None:
    """Try the archive that listed it, and then those after it. Returns the first one's error if all fail."""
    errors = []
    for source in sources[sources.index(file.listed_by) :]:
        size = file.size if source is file.listed_by else None
        try:
            data = source.client.get(file.url_at(source), size=size, starts_with=b"SIMPLE  =")
        except FetchError as error:
            errors.append(error)
        else:
            storage.write_bytes(storage.join(folder, *file.local_path), data)
            return None
    return errors[0]


def _report(errors: Mapping[StarId, FetchError], without: Sequence[StarId], stars: int, folder: str) -> None:
    problems = [(star.id, "failed", str(error)) for star, error in sorted(errors.items(), key=lambda x: x[0])]
    problems += [
        (x.id, "no files", "the archives list no light curve that the settings ask for") for x in without
    ]
    path = storage.join(folder, FAILURES)
    if problems:
        storage.write_bytes(path, text.to_csv(("star_id", "result", "reason"), problems))
    else:
        storage.remove(path)
    if errors:
        raise FetchError(
            f"{len(errors):,} of {text.plural(stars, 'star')} could not be fetched ({problems[0][2]}). "
            f"They are listed in {path}; the same command fetches only what is missing."
        )
