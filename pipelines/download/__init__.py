"""`exobeam download`: event tables by name, and light curves for a table or a list of stars."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.loading import with_flags
from exobeam.configs.missions import mission_named
from exobeam.errors import InputError
from exobeam.pipelines.download.http import Client
from exobeam.pipelines.download.stars import fetch_light_curves
from exobeam.pipelines.download.tables import NAMES, fetch_table, query_for
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.events.table import read_event_table, rows_filtered_out
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """`files_needed` and `bytes_needed` are what was lacking at the start. MAST gives no sizes."""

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
    light_curves: bool = False,
    dry_run: bool = False,
    config: Config = None,
) -> Download:
    """Fetch into `output_dir`, in MAST's layout. The same call resumes.

    Args:
        table: tables to fetch, by name; each is written as `<name>.csv`.
        events: a table whose stars' light curves to fetch, less the rows that the settings filter out.
        stars: or a list of stars.
        light_curves: also fetch the light curves of the tables named in `table`.
        dry_run: only say how much the light curves would be. Tables are still fetched.
    """
    settings = with_flags(config, {"paths.events": events, "paths.stars": stars})
    names = [table] if isinstance(table, str) else list(table)
    folder = storage.canonical(output_dir)
    queries = {name: query_for(name, sort=settings.download.sort_tables) for name in names}
    if not (names or settings.paths.events or settings.paths.stars):
        raise InputError(f"say what to fetch: --table ({', '.join(NAMES)}), --events or --stars")
    if names and settings.split.method == "paper" and settings.download.sort_tables:
        _log.warning(
            "The paper's split needs the archive's own order of rows: set download.sort_tables=false."
        )
    client = Client(settings.download, settings.limits.max_file_bytes)
    fetched = [storage.join(folder, f"{name}.csv") for name in queries]
    for path, (name, query) in zip(fetched, queries.items(), strict=True):
        storage.write_bytes(path, fetch_table(client, settings.download.tables_url, name, query))
    event_tables = [settings.paths.events] if settings.paths.events and not stars else []
    if light_curves:
        event_tables += fetched
    wanted = [star for path in event_tables for star in _stars_of_table(path, settings)]
    if settings.paths.stars and not events:
        listed = read_star_list(settings.paths.stars, settings)
        listed.report.enforce(settings.validation)
        wanted += listed.stars
    if not wanted:
        return Download(folder, fetched)
    known = _with_missions(wanted)
    return Download(
        folder, fetched, len(known), **fetch_light_curves(known, client, settings, folder, dry_run=dry_run)
    )


def _stars_of_table(path: str, settings: Settings) -> list[tuple[str, int]]:
    table = read_event_table(path, settings)
    table.report.enforce(settings.validation)
    left_out = rows_filtered_out(table, settings).keys() | table.report.reasons.keys()
    return [(table.missions[row], table.star_ids[row]) for row in range(len(table)) if row not in left_out]


def _with_missions(stars: list[tuple[str, int]]) -> list[StarId]:
    for mission, star_id in stars:
        if not mission_named(mission).archive:
            raise InputError(
                f"say which mission observed star {star_id}: write KIC, EPIC or TIC before the id, or pass "
                "--set events.mission=kepler (or k2, tess)"
            )
    return [StarId(*star) for star in dict.fromkeys(stars)]
