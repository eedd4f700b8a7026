"""Settings for reading and checking event tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    AnyCase,
    Fraction,
    MissionName,
    Names,
    NonNegative,
    Path,
    Section,
    TimeSystem,
)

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
    drop_list: Path | None = None
    """A list of events to leave out, one id a line (`001026957-01`), such as DR25's drop lists."""
    label: str | None = None
    """One label for every event. Inverted, scrambled and injected curves get their group's."""
    any_label: bool = False
    """Take a label that is in no class as ignored, instead of calling its row bad."""
    include_unlabelled: bool = True
    """Write examples for events that are in neither class. They are never trained on."""
    min_transit_snr: NonNegative = 5.0
    """A positive with less signal-to-noise than this in these data is counted as showing no transit."""
    drop_positives_without_transit: bool = False
    """Write no example for those. They are listed in failures.csv."""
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
