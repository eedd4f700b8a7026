"""Signals that a catalogue lists, in the form in which they are matched."""

import logging
import re
from dataclasses import dataclass

import numpy as np

from exobeam.configs import Settings
from exobeam.text import plural
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.events.ids import NO_STAR
from exobeam.transforms.events.table import EventTable, read_event_table
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.singles import NEVER_AGAIN_DAYS
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.tables.raw import RawTable

_log = logging.getLogger(__name__)

_NAMES = ("known_name", "name", "pl_name", "event_id")
_DEPTHS_PPM = ("depth_ppm", "tce_depth", "koi_depth", "Depth (ppm)", "Transit Depth Value", "transitDepthPpm")
RIGHT_ASCENSIONS, DECLINATIONS = (
    ("ra_deg", "ra", "TIC Right Ascension"),
    ("dec_deg", "dec", "TIC Declination"),
)


@dataclass(frozen=True, slots=True)
class Sighting:
    """A periodic signal on a star, whose `mission` is empty if the table does not say.

    What is unknown is NaN.
    """

    name: str
    star: StarId
    ephemeris: Ephemeris
    depth_ppm: float = np.nan
    ra_deg: float = np.nan
    dec_deg: float = np.nan
    magnitude: float = np.nan
    label: str = ""

    def is_on(self, star: StarId) -> bool:
        return self.star.id == star.id and self.star.mission in ("", star.mission)

    @property
    def has_period(self) -> bool:
        return self.ephemeris.period_days != NEVER_AGAIN_DAYS

    @property
    def can_be_folded(self) -> bool:
        return self.has_period and bool(np.isfinite(self.ephemeris.epoch))


def read_known(path: str, settings: Settings) -> list[Sighting]:
    """Every row that has a star, and a period or an epoch. One without a period is a single transit."""
    plain = Settings()
    events = plain.events.model_copy(update={"any_label": True})
    table = read_event_table(
        path, plain.model_copy(update={"events": events, "limits": settings.limits}), periods_suffice=True
    )
    raw, found = table.raw, []
    depths = _column(
        raw, (*_DEPTHS_PPM, "pl_trandep") if table.columns.kind.mission == "tess" else _DEPTHS_PPM
    )
    ra, dec = _degrees(raw, RIGHT_ASCENSIONS, 15), _degrees(raw, DECLINATIONS, 1)
    for row, name in enumerate(_names(table)):
        event = table.ephemeris(row)
        if not event.period_days > 0:
            event = Ephemeris(NEVER_AGAIN_DAYS, event.epoch, event.duration_days)
        has_times = np.isfinite(event.epoch) or event.period_days != NEVER_AGAIN_DAYS
        if table.star_ids[row] != NO_STAR and has_times and not table.superseded[row]:
            event = (
                event
                if 0 < event.duration_days < event.period_days
                else Ephemeris(event.period_days, event.epoch, min(0.1, event.period_days / 10))
            )
            star, magnitude = StarId(table.missions[row], table.star_ids[row]), table.stellar(row).magnitude
            label = raw.columns[table.columns.label][row] if table.columns.label else ""
            found.append(
                Sighting(
                    name, star, event, float(depths[row]), float(ra[row]), float(dec[row]), magnitude, label
                )
            )
    if (unreadable := raw.numbers(table.columns.period)[1]).any():
        line = raw.lines[int(unreadable.argmax())]
        _log.warning(
            "%s: %s is not a number in %s, such as line %d.",
            path,
            table.columns.period,
            plural(int(unreadable.sum()), "row"),
            line,
        )
    if lost := len(table) - int(table.superseded.sum()) - len(found):
        _log.warning(
            "%s: %s without a star, or with neither a period nor an epoch, cannot be matched.",
            path,
            plural(lost, "row"),
        )
    return found


def _names(table: EventTable) -> list[str]:
    raw, columns = table.raw, table.columns
    if columns.kind.name.startswith("TOI") and columns.designation:
        # A spreadsheet saves 114.10 as 114.1.
        return [f"TOI {x:.2f}" for x in raw.numbers(columns.designation)[0]]
    named = columns.designation or raw.find(_NAMES)
    prefix = "TCE " if "TCE" in columns.kind.name else ""
    plain = (f"{prefix}{star}_{number}" for star, number in zip(table.star_ids, table.numbers, strict=True))
    return [(raw.columns[named][row] if named else "") or x for row, x in enumerate(plain)]


def _column(raw: RawTable, names: tuple[str, ...]) -> Floats:
    return raw.numbers(column)[0] if (column := raw.find(names)) else np.full(len(raw), np.nan)


def _degrees(raw: RawTable, names: tuple[str, ...], degrees_per_unit: int) -> Floats:
    values = _column(raw, names).copy()
    for row, cell in enumerate(raw.columns[column] if (column := raw.find(names)) else ()):
        if np.isnan(values[row]) and (match := re.fullmatch(r"([-+]?)(\d+)[: ](\d+)[: ](\d+\.?\d*)", cell)):
            size = int(match[2]) + int(match[3]) / 60 + float(match[4]) / 3600
            values[row] = degrees_per_unit * (-size if match[1] == "-" else size)
    return values
