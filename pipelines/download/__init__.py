"""`exobeam download`: event tables by name, and light curves for a table or a list of stars."""

import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from exobeam import storage, text
from exobeam.configs import Config, Settings
from exobeam.configs.loading import with_flags
from exobeam.errors import ExobeamError, InputError
from exobeam.pipelines.download import archives, tables
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError
from exobeam.progress import progress
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.events.table import read_event_table, rows_filtered_out
from exobeam.transforms.missions import NATIVE_TIME_SYSTEM, Star

_log = logging.getLogger(__name__)
FAILURES = "download_failures.csv"


@dataclass
class Download:
    folder: str
    tables: list[str] = field(default_factory=list)
    stars: int = 0
    downloaded: int = 0
    already_there: int = 0
    stars_without_files: int = 0


def download(
    *,
    output_dir: storage.PathLike,
    table: Sequence[str] = (),
    events: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
    light_curves: bool = False,
    config: Config = None,
) -> Download:
    """Fetch into `output_dir`, in MAST's layout. The same call resumes.

    Args:
        table: tables to fetch, by name; each is written as `<name>.csv`.
        events: a table whose stars' light curves to fetch, less the rows that the settings filter out.
        stars: or a list of stars.
        light_curves: also fetch the light curves of the tables named in `table`.
    """
    settings = with_flags(config, {"paths.events": events, "paths.stars": stars})
    names, result = (
        [table] if isinstance(table, str) else list(table),
        Download(storage.canonical(output_dir)),
    )
    queries = {name: tables.query_for(name) for name in names}
    if not (names or settings.paths.events or settings.paths.stars):
        raise InputError(f"say what to fetch: --table ({', '.join(tables.NAMES)}), --events or --stars")
    client = Client(settings.download, settings.limits.max_file_bytes)
    for name, query in queries.items():
        result.tables.append(path := storage.join(result.folder, f"{name}.csv"))
        storage.write_bytes(path, tables.fetch_table(client, settings.download.tables_url, name, query))
    own = [settings.paths.events] if settings.paths.events and not stars else []
    wanted = [
        star
        for path in (*own, *(result.tables if light_curves else ()))
        for star in _stars_of_table(path, settings)
    ]
    if settings.paths.stars and not events:
        listed = read_star_list(settings.paths.stars, settings)
        listed.report.enforce(settings.validation)
        wanted += listed.stars
    if wanted:
        _fetch_light_curves(_with_missions(wanted), client, settings, result)
    return result


def _stars_of_table(path: str, settings: Settings) -> list[tuple[str, int]]:
    table = read_event_table(path, settings)
    table.report.enforce(settings.validation)
    left_out = rows_filtered_out(table, settings).keys() | table.report.reasons.keys()
    return [(table.missions[row], table.star_ids[row]) for row in range(len(table)) if row not in left_out]


def _with_missions(stars: list[tuple[str, int]]) -> list[Star]:
    for mission, star_id in stars:
        if mission not in NATIVE_TIME_SYSTEM:
            raise InputError(
                f"say which mission observed star {star_id}: write KIC, EPIC or TIC before the id, or pass "
                "--set events.mission=kepler (or k2, tess)"
            )
    return [Star(*star) for star in dict.fromkeys(stars)]


def _fetch_light_curves(stars: list[Star], client: Client, settings: Settings, result: Download) -> None:
    sources = archives.archives(client, settings)
    problems: list[tuple[int, str, str]] = []

    def fetch(star: Star) -> Counter[str] | FetchError:
        try:
            return _fetch_star(star, sources, client, result.folder)
        except FetchError as error:
            return error
        finally:
            advance()

    result.stars, pool = len(stars), ThreadPoolExecutor(settings.download.connections)
    with progress("Stars", len(stars)) as advance:
        try:
            for star, outcome in zip(stars, pool.map(fetch, stars), strict=True):
                if isinstance(outcome, FetchError):
                    _log.warning("%s: %s", star, outcome)
                    problems.append((star.id, "failed", str(outcome)))
                elif outcome.total():
                    result.downloaded += outcome["downloaded"]
                    result.already_there += outcome["already_there"]
                else:
                    result.stars_without_files += 1
                    problems.append(
                        (star.id, "no files", "the archives list no light curve that the settings ask for")
                    )
        finally:
            client.stop()
            pool.shutdown(cancel_futures=True)
    path = storage.join(result.folder, FAILURES)
    storage.write_bytes(
        path, text.to_csv(("star_id", "result", "reason"), problems)
    ) if problems else storage.remove(path)
    if failed := [problem for problem in problems if problem[1] == "failed"]:
        raise ExobeamError(
            f"{len(failed):,} of {text.plural(len(stars), 'star')} could not be fetched ({failed[0][2]}). "
            f"They are listed in {path}; the same command fetches only what is missing."
        )


def _fetch_star(star: Star, sources: list[archives.Archive], client: Client, folder: str) -> Counter[str]:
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
