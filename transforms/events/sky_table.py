"""A table of stars on the sky, such as an export of the TIC or of Gaia: an id, a position and a magnitude."""

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.events.positions import Position, table_positions
from exobeam.transforms.files import read_whole
from exobeam.transforms.numerics.jit import Floats, Ints
from exobeam.transforms.tables.formats import parse_table
from exobeam.transforms.tables.raw import column_key

_ID_COLUMNS = (
    "star_id",
    "ID",
    "TIC",
    "TIC ID",
    "source_id",
    "Source",
    "kepid",
    "KIC",
    "EPIC",
    "designation",
    "name",
)
# The reddest bands come first, as they are nearest to the missions'.
_MAGNITUDE_COLUMNS = (
    *("magnitude", "mag", "Tmag", "TESS mag", "kepmag", "Kp", "phot_g_mean_mag", "Gmag", "GAIAmag"),
    *("phot_rp_mean_mag", "RPmag", "Vmag"),
)


class SkyTable:
    """The stars' `names` and `magnitudes`, in order of declination. A missing magnitude is NaN."""

    def __init__(self, path: str, settings: Settings) -> None:
        limits = settings.limits
        data = read_whole(path, "table of neighbours", limits.max_file_bytes, limits.max_table_rows)
        keys = set(map(column_key, (*_ID_COLUMNS, *_MAGNITUDE_COLUMNS, "ra", "dec")))
        raw = parse_table(data, path, keys, Settings().events, limits)
        if not len(raw):
            raise InputError(f"the table of neighbours {path} has no row")
        ra, dec = np.reshape(table_positions(raw), (-1, 2)).T
        names, magnitudes = raw.find(_ID_COLUMNS), raw.find(_MAGNITUDE_COLUMNS)
        if not (names and magnitudes and np.isfinite(ra + dec).any()):
            raise InputError(
                f"the table of neighbours {path} needs an id, ra and dec in degrees, and a magnitude such as "
                f"Tmag or phot_g_mean_mag; it has {first_few(list(raw.columns), 20)}"
            )
        values, is_unreadable = raw.numbers(magnitudes)
        problems = {"its position is not in degrees": ~((np.abs(dec) <= 90) & (np.abs(ra) <= 360))}
        for problem, is_bad in (problems | {f"{magnitudes} is not a number": is_unreadable}).items():
            if is_bad.any():
                raise InputError(f"{path}, line {raw.lines[int(is_bad.argmax())]}: {problem}")
        # Searches about several stars list some twice.
        once = np.array(
            list(
                {x: row for row, x in enumerate(zip(raw.columns[names], dec.round(3), strict=True))}.values()
            )
        )
        order = once[np.argsort(dec[once])]
        self.names = [raw.columns[names][row].removeprefix("TIC ") for row in order]
        self._ra, self._dec, self.magnitudes = ra[order], dec[order], values[order]

    def around(self, position: Position, arcsec: float) -> tuple[Ints, Floats, Floats]:
        """Returns the rows within this distance, and how many arcseconds east and north each lies."""
        ra, dec = position
        rows = np.arange(*np.searchsorted(self._dec, [dec - arcsec / 3600, dec + arcsec / 3600]))
        east = 3600 * ((self._ra[rows] - ra + 180) % 360 - 180) * np.cos(np.radians(dec))
        north = 3600 * (self._dec[rows] - dec)
        is_near = np.hypot(east, north) < arcsec
        return rows[is_near], east[is_near], north[is_near]
