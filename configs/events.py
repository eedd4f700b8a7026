"""Settings for reading and checking event tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    AnyCase,
    Fraction,
    MissionName,
    Names,
    NonNegativeFloat,
    Path,
    Section,
    TimeSystem,
)

TimeUnit = Annotated[Literal["days", "hours", "minutes", "seconds"], AnyCase]


class ColumnRule(Section):
    """A condition on one column of the event table."""

    required: bool = False
    """If true, the cell in this column must not be blank."""
    min: float | None = None
    """The lowest value allowed in this column."""
    max: float | None = None
    """The highest value allowed in this column."""
    allowed: Names | None = None
    """A list of the only values allowed in this column."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class ColumnMapping(Section):
    """Names the columns of a table that exobeam does not recognise, or overrides those of one it does."""

    star_id: str | None = None
    """The name of the event table's column of star ids."""
    planet_number: str | None = None
    """The name of the column that numbers each star's events. Without one, they are numbered in row order."""
    period: str | None = None
    """The name of the column of orbital periods."""
    period_unit: TimeUnit | None = None
    """The unit of the period column: days, hours, minutes or seconds. If not set, it is days."""
    epoch: str | None = None
    """The name of the column of mid-transit times."""
    epoch_system: TimeSystem | None = None
    """The time system of the epoch column: bjd, bkjd, btjd, mjd or rjd. It is required with
    `events.columns.epoch`, unless the values are full BJD."""
    duration: str | None = None
    """The name of the column of transit durations."""
    duration_unit: TimeUnit | None = None
    """The unit of the duration column: days, hours, minutes or seconds. It is required with
    `events.columns.duration`."""
    label: str | None = None
    """The name of the column of labels, such as a disposition."""


class EventSettings(Section):
    """How the event table is read, and which of its rows are used."""

    mission: MissionName | None = None
    """The stars' mission: kepler, k2, tess or other. It is needed only if neither the table nor the
    light-curve files tell."""
    columns: ColumnMapping = ColumnMapping()
    sheet: str | None = None
    """The name of the worksheet to read from an xlsx file. If not set, it is the first that holds a table."""
    decimal_mark: Literal[".", ","] | None = None
    """The table's decimal mark, `.` or `,`. It is needed only if the numbers themselves are ambiguous."""
    koi_table: Path | None = None
    """A KOI table from which the events of a DR25 TCE table take their labels. A TCE with no KOI is labelled
    NOT_KOI."""
    drop_list: Path | None = None
    """A file of events to leave out, such as one of DR25's drop lists. It has one event id on each line, as
    in `001026957-01`."""
    label: str | None = None
    """Give every event this label, whatever the table says. If not set, events on inverted, scrambled or
    DR25-injected curves get the name of that group, such as INV or SCR1."""
    any_label: bool = False
    """Treat an unknown label as ignored (in neither class), instead of counting its row as bad."""
    include_unlabelled: bool = True
    """Also write examples for events that are in neither the positive nor the negative class. They can be
    scored, but are never trained on."""
    min_transit_snr: NonNegativeFloat = 5.0
    """A positive event counts as showing no transit if its signal-to-noise in your light curves is below
    this."""
    drop_positives_without_transit: bool = False
    """Write no example for a positive event whose signal-to-noise is below `events.min_transit_snr`. Such
    events are listed in failures.csv."""
    where: dict[str, ColumnRule] = Field(default_factory=dict)
    """Conditions by column name. Only the rows that meet them all are used, and the rest are counted as
    filtered."""
    skip_missing: bool = False
    """Filter out stars that have no light-curve files, instead of counting them as failed."""


class ValidationSettings(Section):
    """What makes a row of the event table bad, and how many bad rows are tolerated."""

    rules: dict[str, ColumnRule] = Field(default_factory=dict)
    """Your own conditions on the event table, by column name. A row that breaks one is bad, and is listed in
    failures.csv."""
    max_bad_row_fraction: Fraction = 0.1
    """Refuse the table if more than this fraction of its rows are bad."""
    strict: bool = False
    """Refuse the table if any row is bad."""
