"""A table of stars' parameters: any event table that has them, or a catalogue such as the TIC."""

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.events.ids import NO_STAR, read_star_column
from exobeam.transforms.events.kinds import STAR_COLUMNS, STELLAR_COLUMNS, mission_of_column
from exobeam.transforms.events.table import header_keys
from exobeam.transforms.events.validation import Report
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
    def __init__(self, path: str, settings: Settings) -> None:
        data = read_whole(
            path, "stellar table", settings.limits.max_file_bytes, settings.limits.max_table_rows
        )
        raw = parse_table(data, path, header_keys(settings), Settings().events, settings.limits)
        found = {
            name: raw.find((*names, *_PLAIN_NAMES.get(name, ()))) for name, names in STELLAR_COLUMNS.items()
        }
        star = raw.find((*STAR_COLUMNS, "id"))
        if not (star and (found["radius_solar"] or found["teff_k"])):
            raise InputError(
                f"the stellar table {path} needs a column of star ids, such as star_id, and at least one of "
                f"radius_solar and teff_k (logg is used too); it has {first_few(list(raw.columns), 20)}"
            )
        report = Report(raw, ignored=np.zeros(len(raw), bool))
        columns = {name: raw.numbers(column)[0] for name, column in found.items() if column}
        for name, column in found.items():
            if column:
                report.add(f"{column} is not a number", raw.numbers(column)[1], column)
                # Catalogues write 0 or -1 for what they do not know.
                columns[name] = (
                    columns[name]
                    if name == "metallicity"
                    else np.where(columns[name] > 0, columns[name], np.nan)
                )
        self._stars: dict[tuple[str, int], StellarParameters] = {}
        for row, key in enumerate(zip(*read_star_column(report, star, mission_of_column(star)), strict=True)):
            if key[1] != NO_STAR:
                own = StellarParameters(**{name: float(values[row]) for name, values in columns.items()})
                self._stars[key] = self._stars[key].over(own) if key in self._stars else own
        report.enforce(settings.validation)
        self.report = report

    def get(self, star: StarId) -> StellarParameters:
        return (
            self._stars.get((star.mission, star.id)) or self._stars.get(("", star.id)) or StellarParameters()
        )
