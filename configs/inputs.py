"""Settings for what goes in: event tables and light-curve files."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from exobeam.configs.fields import (
    AnyCase,
    Count,
    Fraction,
    Index,
    Listed,
    MissionName,
    Names,
    Path,
    Positive,
    PositiveSeconds,
    Seconds,
    Section,
    TimeSystem,
    UpperCase,
)

Product = Literal[
    "kepler-long",
    "kepler-short",
    "k2sff",
    "everest",
    "k2-long",
    "k2-short",
    "spoc",
    "tess-spoc",
    "qlp",
    "tglc",
    "spoc-fast",
    "lightkurve",
    "csv",
]
TimeUnit = Annotated[Literal["days", "hours", "minutes", "seconds"], AnyCase]


class ColumnRule(Section):
    """A condition on one column of the event table."""

    required: bool = False
    """The cell may not be blank."""
    min: float | None = None
    """The lowest value allowed."""
    max: float | None = None
    """The highest value allowed."""
    allowed: Names | None = None
    """The only values allowed."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class ColumnMapping(Section):
    """The columns of a table that is not recognised. Each also overrides a recognised one."""

    star_id: str | None = None
    """The column of star ids."""
    planet_number: str | None = None
    """The column that numbers a star's events. Without one they are numbered in row order."""
    period: str | None = None
    """The column of periods."""
    period_unit: TimeUnit | None = None
    """The periods' unit; days unless set."""
    epoch: str | None = None
    """The column of mid-transit times."""
    epoch_system: TimeSystem | None = None
    """The epochs' zero point. Needed with `epoch`, unless the values are full BJD."""
    duration: str | None = None
    """The column of transit durations."""
    duration_unit: TimeUnit | None = None
    """The durations' unit. Needed with `duration`."""
    label: str | None = None
    """The column of labels."""


class EventSettings(Section):
    mission: MissionName | None = None
    """The stars' mission, where neither the table nor the files settle it."""
    columns: ColumnMapping = ColumnMapping()
    sheet: str | None = None
    """The worksheet of an xlsx file; the first that holds a table unless set."""
    decimal_mark: Literal[".", ","] | None = None
    """The decimal mark, where the table's numbers leave it open."""
    koi_table: Path | None = None
    """A KOI table that labels a DR25 TCE table. A TCE with no KOI is labelled NOT_KOI."""
    label: str | None = None
    """One label for every event. Inverted, scrambled and injected curves get their group's."""
    any_label: bool = False
    """Take a label that is in no class as ignored, instead of calling its row bad."""
    include_unlabelled: bool = True
    """Write examples for events that are in neither class. They are never trained on."""
    where: dict[str, ColumnRule] = Field(default_factory=dict)
    """Keep only the rows that meet these conditions, by column. The rest count as filtered."""
    skip_missing: bool = False
    """Filter out stars that have no files, instead of counting them as failed."""


class ValidationSettings(Section):
    rules: dict[str, ColumnRule] = Field(default_factory=dict)
    """Conditions of your own, by column. A row that breaks one goes to failures.csv."""
    max_bad_row_fraction: Fraction = 0.1
    """Refuse the table when more of its rows than this are bad."""
    strict: bool = False
    """Refuse the table when any row is bad."""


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
    products: Annotated[tuple[Product, ...], Listed, Field(min_length=1)] = get_args(Product)
    """The products to use, best first. Each quarter or sector takes the best that it has."""
    flux_column: str | None = None
    """The flux column; each product's usual one unless set."""
    segments: Annotated[tuple[Index, ...], Listed] | None = None
    """The quarters, campaigns or sectors to use; all unless set."""
    quality_mask: Annotated[str | int, BeforeValidator(_quality_mask)] = "default"
    """Cadences to drop: none, default, hard or hardest (lightkurve's masks), or a bit mask."""
    tglc_flags: bool = False
    """Also drop the cadences that TGLC itself flags, which can be a fifth of them."""
    csv_time_system: TimeSystem | None = None
    """The zero point of a CSV's `time` column, unless its values are full BJD."""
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
    attempts: Count = 5
    """Tries per request."""
    backoff_secs: Seconds = 1
    """The wait after the first failure. It doubles after each further one."""
