"""A table of stars' parameters: any event table that has them, or a catalogue such as the TIC."""

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.events.ids import NO_STAR, read_star_column
from exobeam.transforms.events.kinds import PLAUSIBLE_STELLAR, STELLAR_COLUMNS, star_column, stellar_errors
from exobeam.transforms.events.positions import Position, table_positions
from exobeam.transforms.events.table import header_keys
from exobeam.transforms.events.validation import ValidationReport
from exobeam.transforms.files import read_whole
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.tables.formats import parse_table

# In a table that is about stars alone, these short names can mean nothing else.
_PLAIN_NAMES = {
    "radius_solar": ("radius", "rad", "rstar", "r_star", "stellar_radius"),
    "teff_k": ("temperature",),
    "metallicity": ("feh", "mh"),
    "magnitude": ("kepmag",),
}


class StellarTable:
    """Stars' parameters by star. Where a star has several rows, the first known value of each is used."""

    def __init__(self, path: str, settings: Settings) -> None:
        data = read_whole(
            path, "stellar table", settings.limits.max_file_bytes, settings.limits.max_table_rows
        )
        raw = parse_table(data, path, header_keys(settings), Settings().events, settings.limits)
        columns = {}
        for parameter, names in STELLAR_COLUMNS.items():
            if column := raw.find((*names, *_PLAIN_NAMES.get(parameter, ()))):
                columns[parameter] = column
        id_column, table_mission = star_column(raw)
        id_column = id_column or raw.find(["id"])
        if not (id_column and ("radius_solar" in columns or "teff_k" in columns)):
            raise InputError(
                f"the stellar table {path} needs a column of star ids, such as star_id, and at least one of "
                f"radius_solar and teff_k (logg is used too); it has {first_few(list(raw.columns), 20)}"
            )
        report = ValidationReport(raw, ignored=np.zeros(len(raw), bool))
        by_parameter = stellar_errors(raw, columns)
        for parameter, column in columns.items():
            values, unreadable = raw.numbers(column)
            report.add(f"{column} is not a number", unreadable, column)
            if parameter != "metallicity":  # Catalogues write 0 or -1 for what they do not know.
                values = np.where(values > 0, values, np.nan)
            if parameter in PLAUSIBLE_STELLAR:
                lowest, highest, meaning = PLAUSIBLE_STELLAR[parameter]
                is_absurd = (values < lowest) | (values > highest)
                report.add(f"{column} is not {meaning}", is_absurd, column)
                values = np.where(is_absurd, np.nan, values)
            by_parameter[parameter] = values

        missions, star_ids = read_star_column(report, id_column, table_mission)
        self._stars: dict[tuple[str, int], StellarParameters] = {}
        self._positions: dict[tuple[str, int], Position] = {}
        positions = table_positions(raw)
        for row, (mission, star_id) in enumerate(zip(missions, star_ids, strict=True)):
            if star_id == NO_STAR:
                continue
            if np.isfinite(sum(positions[row])):
                self._positions.setdefault((mission, star_id), positions[row])
            in_row = StellarParameters(**{name: float(values[row]) for name, values in by_parameter.items()})
            earlier = self._stars.get((mission, star_id))
            self._stars[mission, star_id] = earlier.over(in_row) if earlier else in_row
        report.enforce(settings.validation)
        self.report = report

    def get(self, star: StarId) -> StellarParameters:
        """Returns a star's parameters, which are all NaN if the table does not list it."""
        return (
            self._stars.get((star.mission, star.id)) or self._stars.get(("", star.id)) or StellarParameters()
        )

    def position(self, star: StarId) -> Position | None:
        return self._positions.get((star.mission, star.id)) or self._positions.get(("", star.id))
