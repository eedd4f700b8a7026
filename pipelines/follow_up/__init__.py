"""`exobeam follow-up`: the files that take chosen candidates on to a fit, to ExoFOP and to a telescope."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from exobeam import storage, text
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.errors import InputError
from exobeam.pipelines.follow_up.chosen import choose
from exobeam.pipelines.follow_up.coming_transits import Site, coming_transits, date_range
from exobeam.pipelines.follow_up.exofop import exofop_table
from exobeam.pipelines.follow_up.light_curves import light_curve_files
from exobeam.pipelines.report.run_settings import with_run_settings

_log = logging.getLogger(__name__)
_USUAL_ALTITUDE = 30.0


@dataclass(frozen=True)
class FollowUp:
    """The result of `follow_up`.

    Attributes:
        events: the ids of the events that were chosen.
        light_curves: the path of each one's FITS file. A CSV file of the same name lies beside it.
        exofop: the path of the table for ExoFOP; None if no event is on a TESS star.
        coming_transits: the path of coming_transits.csv.
        transits: how many transits it lists.
    """

    events: list[str]
    light_curves: list[str]
    exofop: str | None
    coming_transits: str
    transits: int


def follow_up(
    *,
    candidates: storage.PathLike,
    output_dir: storage.PathLike,
    event_ids: str | Sequence[str] | None = None,
    data_dir: storage.PathLike | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    site: str | Sequence[float] | None = None,
    min_altitude: float = _USUAL_ALTITUDE,
    partial: bool = False,
    config: Config = None,
    overwrite: bool = False,
) -> FollowUp:
    """Write the chosen candidates' light curves, their table for ExoFOP, and their coming transits.

    Args:
        candidates: the candidates.csv of `vet` or `find`. The config.json beside it says how to read the
            light curves.
        output_dir: the folder to write to.
        event_ids: the events to take; by default, every planet candidate.
        data_dir: the folder of light curves; by default, the one that the run read.
        start: the first day of the coming transits, in UTC, such as `2027-02-01`; by default, today.
        end: the last day; by default, 30 days after the first.
        site: an observatory's latitude and east longitude in degrees, and its height in metres if you like,
            as numbers or as `28.76,-17.88,2396`. Only the transits that it can observe are then listed.
            This needs the extra `exobeam[observing]`.
        min_altitude: the lowest that the star may stand above the site's horizon, in degrees.
        partial: also list transits of which the site sees only the ingress or the egress.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        overwrite: replace files of the same names.

    Returns:
        The paths of the files.

    Raises:
        InputError: the table is not a vetted one, an event is not in it, a date or the site cannot be
            understood, or a file is in the way.
        LightCurveError: a star's light curve cannot be read.

    Example:
        >>> exobeam.follow_up(candidates="found/candidates.csv", output_dir="proposal", site=(28.76, -17.88))
    """
    table, folder = storage.canonical(candidates), storage.canonical(output_dir)
    given = load_with_arguments(config, {"paths.data_dir": data_dir})
    settings = with_run_settings(os.path.dirname(table), given, with_data_dir=True)
    if not site and (partial or min_altitude != _USUAL_ALTITUDE):
        raise InputError("--min-altitude and --partial need --site")
    dates, place = date_range(start, end), Site.parse(site, min_altitude, partial) if site else None
    chosen = choose(table, [event_ids] if isinstance(event_ids, str) else event_ids, settings)

    transits, count = coming_transits(chosen, dates, place)
    files = {"coming_transits.csv": transits}
    exofop_name = f"params_planet_{datetime.now(UTC):%Y%m%d}_001.txt"
    if on_tess := [event for event in chosen if event.star.mission == "tess"]:
        files[exofop_name] = exofop_table(on_tess)
    if others := [event.id for event in chosen if event not in on_tess]:
        _log.warning("ExoFOP's table takes TIC ids, so it leaves out %s.", text.first_few(others, 5))
    # An id from a user's own table may hold anything.
    stems = [re.sub(r"[^\w.-]|^\.", "_", event.id) for event in chosen]
    if len(set(stems)) < len(stems):
        raise InputError(f"two chosen events would both be saved as {max(stems, key=stems.count)}.fits")
    names = [*files, *(stem + suffix for stem in stems for suffix in (".fits", ".csv"))]
    if not overwrite and (clashes := set(names).intersection(storage.list_folder(folder).files)):
        raise InputError(f"{folder} already holds {min(clashes)}: choose another folder, or pass --overwrite")
    for stem, (as_fits, as_csv) in zip(stems, light_curve_files(chosen, settings), strict=True):
        files |= {f"{stem}.fits": as_fits, f"{stem}.csv": as_csv}
    for name, content in files.items():
        storage.write_bytes(storage.join(folder, name), content)
    return FollowUp(
        [event.id for event in chosen],
        [storage.join(folder, f"{stem}.fits") for stem in stems],
        storage.join(folder, exofop_name) if on_tess else None,
        storage.join(folder, "coming_transits.csv"),
        count,
    )
