"""Settings for finding, fetching and reading input files."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from exobeam.configs.fields import (
    AnyCase,
    Listed,
    NonNegativeInt,
    Path,
    PositiveFloat,
    PositiveInt,
    PositiveSeconds,
    Seconds,
    Section,
    TimeSystem,
    UpperCase,
    one_of,
)
from exobeam.configs.products import PRODUCTS
from exobeam.errors import InputError

ProductName = Annotated[str, one_of(*PRODUCTS, or_import_path=True)]
ColumnName = Annotated[str | None, Field(coerce_numbers_to_str=True)]
FluxUnit = Annotated[Literal["flux", "mag", "mmag", "fraction", "percent", "ppt", "ppm"], AnyCase]
COLUMNS_OF_OWN_TABLES = ("time_column", "error_column", "band_column", "band", "time_scale")


def _parse_quality_mask(value: Any) -> Any:
    text = str(value).strip().lower()
    if text in ("none", "default", "hard", "hardest"):
        return text
    try:
        if 0 <= (bits := int(text, 0)) < 2**32:
            return bits
    except ValueError:
        pass
    raise ValueError(f"expected none, default, hard, hardest or a bit mask, got {value!r}")


class LightCurveSettings(Section):
    """Which light-curve files, columns and cadences are read."""

    products: Annotated[tuple[ProductName, ...], Listed, Field(min_length=1)] = tuple(PRODUCTS)
    """The light-curve products to use, in order of preference. Each quarter or sector is read from the first
    of them that it has. Name a product of your own as `module:name`."""
    flux_column: ColumnName = None
    """The name of the flux column to read. If not set, it is each product's usual one, such as
    PDCSAP_FLUX. In a table of your own, this and the next three may be a column's number, from 1."""
    time_column: ColumnName = None
    """In a table of your own, the column of times. If not set, it is known by its name."""
    error_column: ColumnName = None
    """In a table of your own, the column of errors. If it is set, points are left out whose error is missing
    or over five times the median. The noise itself is always measured from the flux."""
    band_column: ColumnName = None
    """In a table of your own, the column that gives each point's filter. If not set, it is known by its name,
    or by the levels of its points."""
    band: ColumnName = None
    """Of a table with several filters, the one to read, such as `zr`."""
    segments: Annotated[tuple[NonNegativeInt, ...], Listed] | None = None
    """The numbers of the quarters, campaigns or sectors to use. If not set, all are used."""
    quality_mask: Annotated[str | int, BeforeValidator(_parse_quality_mask)] = "default"
    """Which flagged cadences to drop: one of lightkurve's masks (none, default, hard or hardest), or an
    integer bit mask of quality flags."""
    tglc_flags: bool = True
    """In TGLC files, also drop the cadences that TGLC itself flags for a bad background. They can be a fifth
    of all cadences."""
    product_flags: bool = True
    """Also drop the thruster firings in K2SFF files, and the cadences with scattered light that TGLC and
    eleanor leave in."""
    correct_crowding: bool = True
    """Take the neighbours' light out of SAP flux, by the header's CROWDSAP. PDCSAP flux has none."""
    correct_roll: bool = True
    """Take the spacecraft's roll out of K2's own files. K2SFF and EVEREST files are never changed."""
    join_files: bool = True
    """Treat a star's text files as one light curve wherever their flux levels agree. If false, only files
    that overlap in time are merged."""
    csv_time_system: TimeSystem | None = None
    """The time system of light curves in text files: bjd, bkjd, btjd, mjd or rjd. It is used only if neither
    the column's name nor the size of the values tells."""
    time_scale: Annotated[Literal["utc", "tdb"], AnyCase] | None = None
    """The time scale of a table whose time column does not state one. If not set, calendar dates are in UTC,
    and numbers are in TDB. A plain `HJD`, `JD` or `MJD` is then read with a warning, since it is often in
    UTC."""
    csv_flux_unit: FluxUnit | None = None
    """What the flux column of a text file holds, if its name does not say: flux, mag, mmag, or the change
    from the usual level as a fraction, percent, ppt or ppm."""
    injected_group: Annotated[Literal["inj1", "inj2", "inj3"] | None, AnyCase] = None
    """Read Kepler DR25's light curves with injected signals instead of the real ones, from this group: inj1,
    inj2 or inj3."""
    scramble_type: Annotated[Literal["SCR1", "SCR2", "SCR3"] | None, UpperCase] = None
    """Reorder Kepler's quarters as in one of DR25's scrambled data sets: SCR1, SCR2 or SCR3."""
    invert_light_curves: bool = False
    """Turn each light curve upside down, by reflecting each file's flux about its median."""

    @property
    def simulated_group(self) -> str | None:
        """The label for events on inverted, scrambled or DR25-injected curves; None for real curves."""
        if self.invert_light_curves:
            return "INV"
        return self.scramble_type or (self.injected_group and self.injected_group.upper())


class Limits(Section):
    """Sizes above which an input is refused. The defaults are well above real use."""

    max_file_megabytes: PositiveFloat = 1024
    """The largest light-curve file or table that is read, in megabytes. It also applies after unzipping."""
    max_points_per_star: PositiveInt = 20_000_000
    """The most points that one star may have, in all of its files together."""
    max_table_rows: PositiveInt = 5_000_000
    """The most rows that an event table or a star list may have."""

    @property
    def max_file_bytes(self) -> int:
        return int(self.max_file_megabytes * 2**20)


class DownloadSettings(Section):
    """Where `exobeam download` fetches from, and how it retries."""

    mirror_url: str | None = "https://stpubdata.s3.amazonaws.com"
    """The URL of MAST's public mirror, which is tried first for light curves. Null skips the mirror."""
    mast_url: str | None = "https://archive.stsci.edu"
    """The URL of MAST itself, which is tried when the mirror fails or has nothing. Null skips MAST."""
    tables_url: str = "https://exoplanetarchive.ipac.caltech.edu/TAP/sync"
    """The URL of the TAP service from which event tables are fetched."""
    connections: Annotated[PositiveInt, Field(le=32)] = 8
    """The number of requests that run at the same time."""
    timeout_secs: PositiveSeconds = 60
    """How long a server may stay silent before the request fails, in seconds."""
    table_timeout_secs: PositiveSeconds = 900
    """How long a server may stay silent during a table query, in seconds. Such a query can take minutes. If
    `download.timeout_secs` is longer, that applies."""
    sort_tables: bool = True
    """Sort a downloaded table's rows by id, so that two downloads give the same split. Turn it off for
    `split.method=paper`, which needs the archive's own order."""
    attempts: PositiveInt = 5
    """How many times a request is tried before it fails."""
    backoff_secs: Seconds = 1
    """The wait before a failed request is first retried, in seconds. It doubles after each further
    failure."""


class PathSettings(Section):
    """The files and folders that a job reads. All but `code_dir` also have a flag of the same name."""

    events: Path | None = None
    """The table of events, such as TCEs, KOIs or TOIs. The flag `--events` sets it too."""
    stars: Path | None = None
    """A file with one star id on each line, or any event table. The flag `--stars` sets it too."""
    data_dir: Path | None = None
    """The folder of light curves, in any layout. The flag `--data-dir` sets it too."""
    known: Annotated[tuple[Path, ...], Listed] = ()
    """A list of tables of known signals, which `vet` and `find` match their events against. The flag
    `--known` sets it too."""
    stellar: Path | None = None
    """A table of the stars' radius, temperature and log g. Its values take precedence over those in the event
    table and in the files' headers. The flag `--stellar` sets it too."""
    pixels: Path | None = None
    """A folder of pixel files and TESScut cutouts, for the test `pixel_offset` and for `views.images`. `vet`
    and `find` also take it as the flag `--pixels`."""
    neighbours: Path | None = None
    """A table of nearby stars, each with an id, a position and a magnitude. The flag `--neighbours` sets it
    too."""
    code_dir: Path | None = None
    """A folder with your own plug-ins, models or exporters. Python's path and the current folder are searched
    too."""

    def require(self, name: Literal["events", "stars", "data_dir"]) -> str:
        """Returns the path of this name, or raises InputError if it is not set."""
        if (path := getattr(self, name)) is None:
            raise InputError(f"--{name.replace('_', '-')} is required (or paths.{name} in the config)")
        return str(path)
