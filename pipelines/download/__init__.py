"""`exobeam download`: event tables by name, and light curves for a table or a list of stars."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.missions import mission_named
from exobeam.errors import InputError
from exobeam.pipelines.download.http import Client
from exobeam.pipelines.download.light_curves import fetch_light_curves
from exobeam.pipelines.download.tables import TABLE_NAMES, fetch_table, query_for
from exobeam.pipelines.vetted_table import read_candidates
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.events.table import read_event_table, rows_filtered_out
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """The result of `download`.

    Attributes:
        folder: the output folder.
        tables: the paths of the tables that were fetched.
        stars: how many stars' light curves were asked for.
        downloaded: how many light-curve files this call fetched.
        already_there: how many files were in the folder already.
        stars_without_files: how many stars the archives list no suitable light curve for.
        files_needed: how many files were missing when the call started.
        bytes_needed: the size of those files, in bytes. It leaves out those that MAST listed, since MAST
            gives no sizes.
    """

    folder: str
    tables: list[str]
    stars: int = 0
    downloaded: int = 0
    already_there: int = 0
    stars_without_files: int = 0
    files_needed: int = 0
    bytes_needed: int = 0


def download(
    *,
    output_dir: storage.PathLike,
    table: Sequence[str] = (),
    events: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
    candidates: storage.PathLike | None = None,
    light_curves: bool = False,
    dry_run: bool = False,
    config: Config = None,
) -> Download:
    """Fetch tables from the NASA Exoplanet Archive, and light curves from MAST or its public mirror.

    The light curves are stored in MAST's folder layout. Repeating a call fetches only those that are still
    missing.

    Args:
        output_dir: the folder for the tables and the light curves.
        table: the names of tables to fetch: dr24-tce, dr25-tce, dr25-koi, koi or toi. Each is written as
            `<name>.csv`.
        events: an event table whose stars' light curves to fetch, except for the rows that the settings
            filter out; the setting `paths.events` by default.
        stars: a file that lists the stars to fetch; the setting `paths.stars` by
            default.
        candidates: instead of all those, a candidates.csv, for whose planet candidates to fetch the pixel
            files.
        light_curves: also fetch the light curves of the stars in the tables named in `table`.
        dry_run: only count the light curves and their size. Tables are still fetched.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.

    Returns:
        The paths of the tables, and the counts of stars and files.

    Raises:
        InputError: nothing was asked for, a table is unknown or unusable, or a star's mission is not known.
        StorageError: the disk has too little room for the files.
        ExobeamError: a table or some light curves could not be fetched. The stars that failed are listed in
            download_failures.csv.

    Example:
        >>> exobeam.download(table=["dr24-tce"], light_curves=True, output_dir="kepler")
    """
    settings = load_with_arguments(config, {"paths.events": events, "paths.stars": stars})
    names = [table] if isinstance(table, str) else list(table)
    folder = storage.canonical(output_dir)
    if candidates:
        if names or events or stars:
            raise InputError(
                "--candidates fetches pixel files, so give it without --table, --events or --stars"
            )
        return _download_pixels(storage.canonical(candidates), folder, settings, dry_run=dry_run)
    queries = {name: query_for(name, sort=settings.download.sort_tables) for name in names}
    if not (names or settings.paths.events or settings.paths.stars):
        raise InputError(f"say what to fetch: --table ({', '.join(TABLE_NAMES)}), --events or --stars")
    if names and settings.split.method == "paper" and settings.download.sort_tables:
        _log.warning(
            "The paper's split needs the archive's own order of rows: set download.sort_tables=false."
        )
    client = Client(settings.download, settings.limits.max_file_bytes)
    table_paths = [storage.join(folder, f"{name}.csv") for name in queries]
    for path, (name, query) in zip(table_paths, queries.items(), strict=True):
        storage.write_bytes(path, fetch_table(client, settings.download.tables_url, name, query))
    # An argument replaces the other kind of list in the config, but two arguments are both fetched.
    event_tables = [settings.paths.events] if settings.paths.events and (events or not stars) else []
    if light_curves:
        event_tables += table_paths
    wanted = [star for path in event_tables for star in _stars_of_table(path, settings)]
    if settings.paths.stars and (stars or not events):
        listed = read_star_list(settings.paths.stars, settings)
        listed.report.enforce(settings.validation)
        wanted += listed.stars
    if not wanted:
        return Download(folder, table_paths)
    star_ids = _unique_star_ids(wanted)
    counts = fetch_light_curves(star_ids, client, settings, folder, dry_run=dry_run)
    return Download(folder, table_paths, len(star_ids), **counts)


def _download_pixels(path: str, folder: str, settings: Settings, *, dry_run: bool) -> Download:
    table, wanted = read_candidates(path, settings), []
    if table:
        verdicts = table.raw.columns.get("verdict") or [PLANET_CANDIDATE] * len(table)
        rows = (row for rows in table.usable_rows_by_star().values() for row in rows)
        wanted = [
            (table.missions[row], table.star_ids[row]) for row in rows if verdicts[row] == PLANET_CANDIDATE
        ]
    if not wanted:
        raise InputError(f"{path} has no planet candidate")
    stars, client = _unique_star_ids(wanted), Client(settings.download, settings.limits.max_file_bytes)
    counts = fetch_light_curves(stars, client, settings, folder, dry_run=dry_run, pixels=True)
    return Download(folder, [], len(stars), **counts)


def _stars_of_table(path: str, settings: Settings) -> list[tuple[str, int]]:
    """Return the (mission, star id) of each row that is valid and is not filtered out."""
    table = read_event_table(path, settings)
    table.report.enforce(settings.validation)
    left_out = rows_filtered_out(table, settings).keys() | table.report.reasons.keys()
    return [(table.missions[row], table.star_ids[row]) for row in range(len(table)) if row not in left_out]


def _unique_star_ids(stars: list[tuple[str, int]]) -> list[StarId]:
    """Drop repeated stars, and refuse any whose mission is unknown or has no archive."""
    for mission, star_id in stars:
        if not mission_named(mission).archive:
            raise InputError(
                f"say which mission observed star {star_id}: write KIC, EPIC or TIC before the id, or pass "
                "--set events.mission=kepler (or k2, tess)"
            )
    return [StarId(*star) for star in dict.fromkeys(stars)]
