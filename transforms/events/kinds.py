"""The catalogues that are recognised from their columns."""

from dataclasses import dataclass, field

import numpy as np

from exobeam.configs import labels
from exobeam.configs.labels import LabelScheme
from exobeam.configs.missions import MISSIONS
from exobeam.transforms.lightcurves.curve import STELLAR_ERRORS
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.tables.raw import RawTable, column_key


@dataclass(frozen=True)
class TableKind:
    """One catalogue's column names for each role: star, period, epoch, duration and so on.

    Where a role has several names, the first that a table has is used.
    """

    name: str
    mission: str | None
    star: tuple[str, ...]
    period: tuple[str, ...]
    epoch: dict[str, str]  # Maps each column name to its time system.
    duration: tuple[str, ...]
    number: tuple[str, ...] = ()
    # Columns such as `114.01` or `K00752.01`, which end in the event's number.
    designation: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    scheme: LabelScheme = field(default_factory=lambda: labels.GENERIC)
    # Further columns that tell this kind from another that names its roles alike.
    hints: tuple[str, ...] = ()
    # A column that the table must have, for a kind whose other column names are too common to identify it.
    signature: str | None = None
    # Maps stellar parameters to columns whose names would mean something else in another catalogue.
    stellar: dict[str, str] = field(default_factory=dict)
    # What the catalogue writes for a stellar parameter that is unknown.
    missing_value: float | None = None
    # In a catalogue with several rows for each planet, the column that is 1 on the row to keep.
    default_flag: str | None = None
    # What to tell a user whose copy lacks a column.
    remedy: str = "Download the table again with that column selected"

    @property
    def roles(self) -> tuple[tuple[str, ...], ...]:
        """The column names for the four required roles: star, period, epoch and duration."""
        return self.star, self.period, tuple(self.epoch), self.duration

    @property
    def names(self) -> tuple[str, ...]:
        """All the column names by which this kind is recognised."""
        extra = (*self.number, *self.designation, *self.label, *self.hints)
        return (*(name for role in self.roles for name in role), *extra)


EXOBEAM_EVENTS = TableKind(
    "exobeam events",
    mission=None,
    star=("star_id",),
    number=("planet_number",),
    period=("period_days",),
    epoch={"epoch_bjd": "bjd", "epoch_bkjd": "bkjd", "epoch_btjd": "btjd"},
    duration=("duration_hours",),
    label=("label",),
    remedy="Add the column",
)
KEPLER_TCE = TableKind(
    "Kepler TCE",
    mission="kepler",
    star=("kepid",),
    number=("tce_plnt_num",),
    period=("tce_period",),
    epoch={"tce_time0bk": "bkjd", "tce_time0": "bjd"},
    duration=("tce_duration",),
    label=("av_training_set", "label"),
    scheme=labels.AUTOVETTER,
)
KOI = TableKind(
    "KOI",
    mission="kepler",
    star=("kepid",),
    designation=("kepoi_name",),
    period=("koi_period",),
    epoch={"koi_time0bk": "bkjd", "koi_time0": "bjd"},
    duration=("koi_duration",),
    label=("koi_disposition",),
    scheme=labels.KOI,
)
# This kind has no label column. Its column Disp is only the Robovetter's verdict; the true label is the
# simulated set (injected, inverted or scrambled) that the table lists.
DR25_SIMULATED = TableKind(
    "DR25 injected, inverted or scrambled TCE",
    mission="kepler",
    star=("KIC",),
    designation=("TCE_ID",),
    period=("period",),
    epoch={"epoch": "bkjd"},
    duration=("duration",),
    hints=("NTran", "MES", "Fit_Prov"),
    scheme=labels.AUTOVETTER,
    stellar={"teff_k": "Ts", "radius_solar": "Rs"},
    signature="TCE_ID",
)
KINDS = (
    EXOBEAM_EVENTS,
    KEPLER_TCE,
    KOI,
    TableKind(
        "TOI (Exoplanet Archive)",
        mission="tess",
        star=("tid",),
        designation=("toi",),
        period=("pl_orbper",),
        epoch={"pl_tranmid": "bjd"},
        duration=("pl_trandurh",),
        label=("tfopwg_disp",),
        scheme=labels.TOI,
    ),
    TableKind(
        "TOI (ExoFOP)",
        mission="tess",
        star=("TIC ID",),
        designation=("TOI",),
        period=("Period (days)",),
        epoch={"Epoch (BJD)": "bjd", "Transit Epoch (BJD)": "bjd"},
        duration=("Duration (hours)", "Duration (hrs)"),
        label=("TFOPWG Disposition",),
        scheme=labels.TOI,
    ),
    TableKind(
        "TOI (MIT release)",
        mission="tess",
        star=("TIC",),
        designation=("Full TOI ID",),
        period=("Orbital Period Value",),
        epoch={"Epoch Value": "btjd"},
        duration=("Transit Duration Value",),
        label=("TOI Disposition",),
        scheme=labels.TOI,
    ),
    TableKind(
        "K2 TCE (Dattilo et al. 2019)",
        mission="k2",
        star=("epicid",),
        number=("tce_planet_num", "tce_plnt_num"),
        period=("tce_period",),
        epoch={"tce_time0bk": "bkjd"},
        duration=("tce_duration",),
        label=("training_label",),
        scheme=labels.DATTILO_2019,
    ),
    TableKind(
        "TESS TCE (Yu et al. 2019)",
        mission="tess",
        star=("tic_id",),
        period=("Period",),
        epoch={"Epoc": "btjd"},
        duration=("Duration",),
        label=("Disposition",),
        scheme=labels.YU_2019,
    ),
    TableKind(
        "K2 planets and candidates",
        mission="k2",
        star=("epic_hostname",),
        period=("pl_orbper",),
        epoch={"pl_tranmid": "bjd"},
        duration=("pl_trandur",),
        label=("disposition",),
        scheme=labels.K2_CANDIDATES,
        hints=("pl_name", "default_flag"),
        default_flag="default_flag",
        remedy="The archive's default download leaves these out: download it with all columns",
    ),
    DR25_SIMULATED,
    TableKind(
        "TESS TCE statistics",
        mission="tess",
        star=("ticid",),
        number=("tce_plnt_num", "planetNumber"),
        period=("tce_period", "orbitalPeriodDays"),
        epoch={"tce_time0bt": "btjd", "transitEpochBtjd": "btjd", "tce_time0bk": "bkjd", "tce_time0": "bjd"},
        duration=("tce_duration", "transitDurationHours"),
        label=("av_training_set", "label"),
        missing_value=-1,
    ),
)

KNOWN_KEYS = frozenset(column_key(name) for kind in KINDS for name in kind.names)

# The names of star-id columns, each with the mission that it implies, or None.
STAR_COLUMNS = {name: kind.mission for kind in KINDS for name in kind.star} | {
    column: name for name, mission in MISSIONS.items() for column in mission.id_columns
}
STAR_COLUMNS |= dict.fromkeys(("gaia_id", "gaia_dr3", "gaia_dr3_id", "gaia", "source_id"))

# The columns of each stellar parameter, over all catalogues.
STELLAR_COLUMNS = {
    "teff_k": (
        "tce_steff",
        "koi_steff",
        "st_teff",
        "teff",
        "starTeffKelvin",
        "star_teff_k",
        "teff_k",
        "Stellar Teff (K)",
        "Stellar Eff Temp (K)",
        "Effective Temperature Value",
    ),
    "logg": (
        "tce_slogg",
        "koi_slogg",
        "st_logg",
        "logg",
        "starLoggCgs",
        "star_logg",
        "Stellar log(g) (cm/s2)",
        "Surface Gravity Value",
    ),
    "radius_solar": (
        "tce_sradius",
        "koi_srad",
        "st_rad",
        "star_rad",
        "starRadiusSolarRadii",
        "star_radius_solar",
        "radius_solar",
        "Stellar Radius (R_Sun)",
        "Star Radius Value",
    ),
    "metallicity": ("tce_smet", "koi_smet", "st_met", "Stellar Metallicity"),
    "magnitude": ("koi_kepmag", "st_tmag", "Tmag", "TESS mag", "TMag Value", "star_magnitude"),
}

# The columns of errors that are not named for their value's column and one of `_ERROR_SPELLINGS`.
_OTHER_ERROR_COLUMNS = {
    "teff_k": ("star_teff_error_k", "teff_error_k", "Effective Temperature Uncertainty"),
    "logg": ("Surface Gravity Uncertainty",),
    "radius_solar": ("star_radius_error_solar", "radius_error_solar", "Star Radius Error"),
}
_ERROR_SPELLINGS = ("{}_err", "{}_error", "{}_unc", "e_{}", "{}_err1", "{}_err2")


def stellar_errors(table: RawTable, columns: dict[str, str]) -> dict[str, Floats]:
    """Returns the errors of the parameters in `columns`, by name. An upper and a lower one are averaged."""
    errors = {}
    for parameter in columns.keys() & STELLAR_ERRORS:
        names = (*(x.format(columns[parameter]) for x in _ERROR_SPELLINGS), *_OTHER_ERROR_COLUMNS[parameter])
        if found := dict.fromkeys(filter(None, (table.find([name]) for name in names))):
            sides = np.abs([table.numbers(column)[0] for column in found])
            with np.errstate(invalid="ignore"):
                errors[STELLAR_ERRORS[parameter]] = np.nansum(sides, axis=0) / np.sum(sides > 0, axis=0)
    return errors


# Above or below these, a value is in another unit.
PLAUSIBLE_STELLAR = {
    "radius_solar": (0.003, 2500, "a radius in solar radii"),
    "logg": (-1, 10, "the logarithm of a gravity in cm/s2"),
    "teff_k": (500, 300_000, "a temperature in kelvin"),
}
_TIC_COLUMNS = (
    "version",
    "Tmag",
    "objType",
    "HIP",
    "TYC",
    "UCAC",
    "TWOMASS",
    "ALLWISE",
    "lumclass",
    "e_rad",
    "rad",
)


def star_column(table: RawTable) -> tuple[str | None, str | None]:
    """Returns a table's column of star ids, and the mission that this implies."""
    column = table.find(STAR_COLUMNS)
    # In an export of the TIC, the columns KIC and GAIA are only cross-references.
    is_tic = table.find(_TIC_COLUMNS if column else _TIC_COLUMNS[:-2]) and column_key(column or "") in (
        "",
        "kic",
        "gaia",
    )
    if is_tic and (own := table.find(["TIC", "ID"])):
        return own, "tess"
    return column, mission_of_column(column or "")


def mission_of_column(name_of_column: str) -> str | None:
    """Returns the mission that the name of a star-id column implies, such as kepler for `kepid`."""
    key = column_key(name_of_column)
    return next((mission for name, mission in STAR_COLUMNS.items() if column_key(name) == key), None)
