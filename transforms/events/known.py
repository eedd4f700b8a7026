"""Reads a catalogue of known signals, against which the vetted events are matched."""

import logging
from dataclasses import dataclass

import numpy as np

from exobeam.configs import Settings
from exobeam.text import plural
from exobeam.transforms.ephemeris import NEVER_AGAIN_DAYS, Ephemeris
from exobeam.transforms.events.ids import NO_STAR
from exobeam.transforms.events.positions import table_positions
from exobeam.transforms.events.table import EventTable, read_event_table
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.tables.raw import RawTable

_log = logging.getLogger(__name__)

# The names by which catalogues call each column.
_NAMES = ("known_name", "name", "pl_name", "event_id")
_DEPTHS_PPM = ("depth_ppm", "tce_depth", "koi_depth", "Depth (ppm)", "Transit Depth Value", "transitDepthPpm")


@dataclass(frozen=True, slots=True)
class CataloguedSignal:
    """A signal on a star, as a catalogue or a run lists it.

    The star's `mission` is empty if the table does not say, and unknown numbers are NaN. A signal without a
    period has the period `NEVER_AGAIN_DAYS`.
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


def read_known(path: str, settings: Settings) -> list[CataloguedSignal]:
    """Reads every row that has a star, and a period or an epoch. One without a period is a single transit.

    Of the run's settings only `limits` apply. It warns of rows that cannot be matched.
    """
    defaults = Settings()
    any_label = defaults.events.model_copy(update={"any_label": True})
    table_settings = defaults.model_copy(update={"events": any_label, "limits": settings.limits})
    table = read_event_table(path, table_settings, periods_suffice=True)
    raw = table.raw
    depth_columns = (*_DEPTHS_PPM, "pl_trandep") if table.columns.kind.mission == "tess" else _DEPTHS_PPM
    depths = _numbers(raw, depth_columns)
    positions = table_positions(raw)
    signals = []
    for row, name in enumerate(_signal_names(table)):
        ephemeris = _usable_ephemeris(table.ephemeris(row))
        if ephemeris is None or table.star_ids[row] == NO_STAR or table.superseded[row]:
            continue
        signals.append(
            CataloguedSignal(
                name=name,
                star=StarId(table.missions[row], table.star_ids[row]),
                ephemeris=ephemeris,
                depth_ppm=float(depths[row]),
                ra_deg=positions[row][0],
                dec_deg=positions[row][1],
                magnitude=table.stellar(row).magnitude,
                label=raw.columns[table.columns.label][row] if table.columns.label else "",
            )
        )
    _, unreadable = raw.numbers(table.columns.period)
    if unreadable.any():
        _log.warning(
            "%s: %s is not a number in %s, such as line %d.",
            path,
            table.columns.period,
            plural(int(unreadable.sum()), "row"),
            raw.lines[int(unreadable.argmax())],
        )
    if skipped := len(table) - int(table.superseded.sum()) - len(signals):
        _log.warning(
            "%s: %s without a star, or with neither a period nor an epoch, cannot be matched.",
            path,
            plural(skipped, "row"),
        )
    return signals


def _usable_ephemeris(listed: Ephemeris) -> Ephemeris | None:
    """Fills in a missing period or duration. Returns None if there is neither a period nor an epoch."""
    period = listed.period_days if listed.period_days > 0 else NEVER_AGAIN_DAYS
    if period == NEVER_AGAIN_DAYS and not np.isfinite(listed.epoch):
        return None
    duration = listed.duration_days if 0 < listed.duration_days < period else min(0.1, period / 10)
    return Ephemeris(period, listed.epoch, duration)


def _signal_names(table: EventTable) -> list[str]:
    """Returns each row's name in the catalogue, or else one that is made of its star and planet number."""
    raw, columns = table.raw, table.columns
    if columns.kind.name.startswith("TOI") and columns.designation:
        # A spreadsheet saves 114.10 as 114.1.
        return [f"TOI {toi:.2f}" for toi in raw.numbers(columns.designation)[0]]
    name_column = columns.designation or raw.find(_NAMES)
    prefix = "TCE " if "TCE" in columns.kind.name else ""
    names = []
    for row, (star, number) in enumerate(zip(table.star_ids, table.numbers, strict=True)):
        listed_name = raw.columns[name_column][row] if name_column else ""
        names.append(listed_name or f"{prefix}{star}_{number}")
    return names


def _numbers(raw: RawTable, names: tuple[str, ...]) -> Floats:
    """Reads the column that has one of these names. If there is none, every value is NaN."""
    column = raw.find(names)
    return raw.numbers(column)[0] if column else np.full(len(raw), np.nan)
