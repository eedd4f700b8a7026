"""Fetching many stars' light curves at once, from the first archive that has them."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from exobeam import storage, text
from exobeam.configs import Settings
from exobeam.errors import ExobeamError
from exobeam.pipelines.download import archives
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError
from exobeam.progress import progress
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)
FAILURES = "download_failures.csv"


def fetch_light_curves(stars: list[StarId], client: Client, settings: Settings, folder: str) -> Counter[str]:
    """Counts the files `downloaded` and `already_there`, and the `stars_without_files`."""
    sources = archives.archives(client, settings)
    problems: list[tuple[int, str, str]] = []

    def fetch(star: StarId) -> Counter[str] | FetchError:
        try:
            return _fetch_star(star, sources, client, folder)
        except FetchError as error:
            return error
        finally:
            advance()

    totals: Counter[str] = Counter()
    pool = ThreadPoolExecutor(settings.download.connections)
    with progress("Stars", len(stars)) as advance:
        try:
            for star, outcome in zip(stars, pool.map(fetch, stars), strict=True):
                if isinstance(outcome, FetchError):
                    _log.warning("%s: %s", star, outcome)
                    problems.append((star.id, "failed", str(outcome)))
                elif outcome.total():
                    totals += outcome
                else:
                    totals["stars_without_files"] += 1
                    problems.append(
                        (star.id, "no files", "the archives list no light curve that the settings ask for")
                    )
        finally:
            client.stop()
            pool.shutdown(cancel_futures=True)
    path = storage.join(folder, FAILURES)
    if problems:
        storage.write_bytes(path, text.to_csv(("star_id", "result", "reason"), problems))
    else:
        storage.remove(path)
    if failed := [problem for problem in problems if problem[1] == "failed"]:
        raise ExobeamError(
            f"{len(failed):,} of {text.plural(len(stars), 'star')} could not be fetched ({failed[0][2]}). "
            f"They are listed in {path}; the same command fetches only what is missing."
        )
    return totals


def _fetch_star(star: StarId, sources: list[archives.Archive], client: Client, folder: str) -> Counter[str]:
    """Try each archive in turn, until one has listed the star and given all its files."""
    outcomes: dict[str, str] = {}
    error: FetchError | None = None
    listed = False
    for source in sources:
        try:
            files, trouble = source.files(star), None
        except FetchError as listing_error:
            error = listing_error
            continue
        for file in (file for file in files if file.name not in outcomes):
            path = storage.join(folder, *file.folders, file.name)
            # Files are written whole, so with no size to compare, one that is there is complete.
            if (have := storage.size(path)) and file.size in (None, have):
                outcomes[file.name] = "already_there"
                continue
            try:
                storage.write_bytes(path, client.get(file.url, size=file.size, starts_with=b"SIMPLE  ="))
                outcomes[file.name] = "downloaded"
            except FetchError as file_error:
                trouble = file_error if not isinstance(file_error, NotFoundError) or file.size else trouble
        if files and not trouble:
            return Counter(outcomes.values())
        # An archive that answers and has nothing outweighs an earlier one that did not answer.
        error = trouble or (error if listed else None)
        listed |= bool(files)
    if error:
        raise error
    return Counter(outcomes.values())
