"""Settings for finding, fetching and reading input files."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from exobeam.configs.fields import (
    AnyCase,
    Count,
    Index,
    Listed,
    Path,
    Positive,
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
FluxUnit = Annotated[Literal["flux", "mag", "mmag", "fraction", "percent", "ppt", "ppm"], AnyCase]


def _quality_mask(value: Any) -> Any:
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
    products: Annotated[tuple[ProductName, ...], Listed, Field(min_length=1)] = tuple(PRODUCTS)
    """The products to use, best first; your own as `module:name`. Each quarter or sector takes the
    best that it has."""
    flux_column: str | None = None
    """The flux column; each product's usual one unless set."""
    segments: Annotated[tuple[Index, ...], Listed] | None = None
    """The quarters, campaigns or sectors to use; all unless set."""
    quality_mask: Annotated[str | int, BeforeValidator(_quality_mask)] = "default"
    """Cadences to drop: none, default, hard or hardest (lightkurve's masks), or a bit mask."""
    tglc_flags: bool = True
    """Also drop the cadences that TGLC itself flags for a bad background. They can be a fifth."""
    product_flags: bool = True
    """Also drop K2SFF's thruster firings, and the scattered light that TGLC and eleanor leave in."""
    join_files: bool = True
    """Treat a star's text files as one light curve wherever their flux levels agree. If false, only
    files that overlap are merged."""
    csv_time_system: TimeSystem | None = None
    """The zero point of a text file's times, if neither their column's name nor their size says it."""
    csv_flux_unit: FluxUnit | None = None
    """What a text file's flux column holds, if its name does not say: flux, mag, mmag, or the
    change from the usual level as a fraction, percent, ppt or ppm."""
    injected_group: Annotated[Literal["inj1", "inj2", "inj3"] | None, AnyCase] = None
    """Read Kepler DR25's files with injected signals, of this group."""
    scramble_type: Annotated[Literal["SCR1", "SCR2", "SCR3"] | None, UpperCase] = None
    """Reorder Kepler's quarters, as DR25 does."""
    invert_light_curves: bool = False
    """Reflect each file's flux about its median."""

    @property
    def simulated_group(self) -> str | None:
        """The label of events on curves that these settings alter."""
        if self.invert_light_curves:
            return "INV"
        return self.scramble_type or (self.injected_group and self.injected_group.upper())


class Limits(Section):
    """Sizes past which an input is refused, set well above real use."""

    max_file_megabytes: Positive = 1024
    """One light-curve file or table, also once unzipped."""
    max_points_per_star: Count = 20_000_000
    """All of a star's files together."""
    max_table_rows: Count = 5_000_000
    """An event table or star list."""

    @property
    def max_file_bytes(self) -> int:
        return int(self.max_file_megabytes * 2**20)


class DownloadSettings(Section):
    mirror_url: str | None = "https://stpubdata.s3.amazonaws.com"
    """The public mirror of MAST, tried first; null to leave it out."""
    mast_url: str | None = "https://archive.stsci.edu"
    """MAST, tried when the mirror fails or has nothing; null to leave it out."""
    tables_url: str = "https://exoplanetarchive.ipac.caltech.edu/TAP/sync"
    """The TAP service that serves the tables."""
    connections: Annotated[Count, Field(le=32)] = 8
    """Requests in flight at once."""
    timeout_secs: PositiveSeconds = 60
    """How long a server may stay silent."""
    table_timeout_secs: PositiveSeconds = 900
    """The same for a table's query, which can take minutes. The longer of the two applies."""
    sort_tables: bool = True
    """Sort a table's rows by their ids, so that two downloads give one split. See `split.method=paper`."""
    attempts: Count = 5
    """Tries per request."""
    backoff_secs: Seconds = 1
    """The wait after the first failure. It doubles after each further one."""


class PathSettings(Section):
    """Where a job reads. A flag of the same name sets each of the first five."""

    events: Path | None = None
    """The event table."""
    stars: Path | None = None
    """The star list."""
    data_dir: Path | None = None
    """The folder of light curves."""
    known: tuple[Path, ...] = ()
    """For `vet` and `find`: tables of signals that are known already."""
    stellar: Path | None = None
    """A table of stars' parameters, which outranks the event table's and the files' own."""
    code_dir: Path | None = None
    """A folder with your own plug-ins, models or exporters; the current folder is searched too."""

    def require(self, name: Literal["events", "stars", "data_dir"]) -> str:
        if (path := getattr(self, name)) is None:
            raise InputError(f"--{name.replace('_', '-')} is required (or paths.{name} in the config)")
        return str(path)
