"""One candidate's vetting sheet: its picture, and the facts beside it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.missions import MISSIONS
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import LightCurveError
from exobeam.pipelines.report.meanings import MEANINGS
from exobeam.transforms.detrending.detrend import process_light_curve
from exobeam.transforms.ephemeris import NEVER_AGAIN_DAYS, Ephemeris
from exobeam.transforms.imaging.neighbours import Neighbour
from exobeam.transforms.jobs.elements import Star, StarEvidence, StarTask, stellar_of
from exobeam.transforms.jobs.examples import read_star
from exobeam.transforms.jobs.measure_pixels import open_pixel_files, with_pixels
from exobeam.transforms.jobs.saved_results import load_result
from exobeam.transforms.jobs.vet_star import star_events
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.measure.samples import bin_pieces, with_events_masked
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.pictures.images import image_panels
from exobeam.transforms.pictures.panels import Panel
from exobeam.transforms.pictures.single_transit import single_transit_panels
from exobeam.transforms.pictures.svg import to_svg
from exobeam.transforms.pictures.vetting import VettingSheet
from exobeam.transforms.times import from_zero, to_system
from exobeam.transforms.vetting.checks import judge
from exobeam.transforms.vetting.rows import candidate_row, listed_values
from exobeam.transforms.vetting.verdicts import VettedEvent

# Each entry has a heading, the column of candidates.csv, the column of its error, and the decimals shown.
_NUMERIC_FACTS = (
    ("score", "score", "", 3),
    ("period (d)", "period_days", "period_error_days", 6),
    ("epoch (BJD)", "epoch_bjd", "epoch_error_days", 4),
    ("duration (h)", "duration_hours", "duration_error_hours", 2),
    ("depth (ppm)", "depth_ppm", "depth_error_ppm", 0),
    ("signal-to-noise", "snr", "", 1),
    ("transits", "transits", "", 0),
    ("impact", "impact", "impact_error", 2),
    ("radius ratio", "radius_ratio", "radius_ratio_error", 4),
    ("radius (Earth)", "radius_earth", "radius_error_earth", 2),
    ("insolation (Earth)", "insolation_earth", "insolation_error_earth", 1),
    ("equilibrium (K)", "equilibrium_temperature_k", "equilibrium_temperature_error_k", 0),
    ("implied density (Sun)", "transit_density_solar", "transit_density_error_solar", 2),
    ("offset (arcsec)", "offset_arcsec", "offset_error_arcsec", 1),
    ("neighbours that could be it", "possible_sources", "", 0),
    ("star's radius (Sun)", "star_radius_solar", "star_radius_error_solar", 2),
    ("star's temperature (K)", "star_teff_k", "", 0),
)
# A longer list, such as that of a single transit's periods, shows only its start and its end.
_MOST_WORDS = 50
_TEXT_FACTS = {
    "warnings": "warnings",
    "fit": "fit",
    "flux": "flux_used",
    "the pixels point at": "pixels_point_at",
    "known as": "known_as",
    "catalogue's label": "known_label",
    "same signal as": "same_signal_as",
    "other periods (d)": "other_periods_days",
    "next transits (BJD)": "next_transits_bjd",
    "allowed periods (d)": "periods_days",
    "sectors or quarters": "segments",
    "since the last run": "change",
    "tests not made": "tests_not_made",
}


@dataclass(frozen=True)
class SheetRequest:
    """What a worker needs to draw one candidate's sheet.

    Attributes:
        task: the star's files, and all of its events.
        index: the candidate's place among those events; None for a single transit.
        table_values: the candidate's values in its table, by column. They replace any that are measured.
        saved_in: the star's saved result, if that holds the evidence from which the table was made.
    """

    rank: int
    event_id: str
    task: StarTask
    index: int | None
    table_values: Mapping[str, Any]
    saved_in: str | None
    neighbours: Sequence[Neighbour]


@dataclass(frozen=True)
class Sheet:
    """A drawn vetting sheet.

    Attributes:
        picture: its panels as SVG. If that is empty, `error` says why.
        failures: each failed test's result, and what that means.
    """

    rank: int
    event_id: str
    picture: str = ""
    failures: Sequence[tuple[str, str]] = ()
    facts: dict[str, str] = field(default_factory=dict)
    error: str = ""

    def contents(self) -> dict[str, Any]:
        """Return what the page's script shows."""
        return {
            "picture": self.picture,
            "failures": self.failures,
            "facts": list(self.facts.items()),
            "error": self.error,
        }


class _StarSheets:
    """Draws one star's sheets, and reads its saved result or its files only once."""

    def __init__(self, first: SheetRequest, settings: Settings) -> None:
        self._task, self._settings = first.task, settings
        self._saved = load_result(first.saved_in) if first.saved_in else None
        system = MISSIONS[first.task.star.mission].time_system or "bjd"
        self._time_system = system.upper(), to_system(0.0, system)

    @cached_property
    def _star(self) -> Star:
        return read_star(self._task, self._settings, centroids=True)

    @cached_property
    def _events(self) -> StarEvents:
        return star_events(self._star, self._settings)

    def draw(self, request: SheetRequest) -> Sheet:
        row = dict(request.table_values)
        try:
            if request.index is None:
                panels = self._single_transit(row)
            else:
                evidence, vetted = self._measured(request.task, request.index)
                if "verdict" not in row:  # A row that its table has no verdict for is vetted now.
                    row = candidate_row(self._task.star, vetted, self._settings.vetting) | row
                images = image_panels(vetted.pixels, request.neighbours) if vetted.pixels else []
                panels = VettingSheet(evidence, row, vetted.timings, self._time_system).panels(
                    self._settings.search, images
                )
        except LightCurveError as error:
            return Sheet(request.rank, request.event_id, error=str(error))
        reasons = filter(None, row.get("reasons", "").split("; "))
        failures = [
            (
                reason.replace(" (too large for a planet)", ""),
                MEANINGS.get(reason.partition(" ")[0], "This is a test of your own."),
            )
            for reason in reasons
        ]
        return Sheet(request.rank, request.event_id, "".join(map(to_svg, panels)), failures, _facts(row))

    def _measured(self, task: StarTask, index: int) -> tuple[Evidence, VettedEvent]:
        """Return the evidence that the run saved or, without it, measure the event as the run did."""
        event, settings = task.events[index], self._settings
        if isinstance(self._saved, StarEvidence):
            # The table's numbers are the folder's lasting ones, and the saved ones are the search's own.
            for vetted in self._saved.candidates:
                if vetted.listed and listed_values(vetted.listed) == listed_values(event.ephemeris):
                    return self._saved.evidence[vetted.number], vetted
        events = self._events if task == self._task else star_events(replace(self._star, task=task), settings)
        evidence = events.evidence(index, stellar_of(event, self._star.curve))
        vetted = judge(evidence, settings.vetting)
        if task.pixels and vetted.verdict != "false_alarm":
            others = [other.ephemeris for other in task.events if other is not event]
            vetted = with_pixels(vetted, others, open_pixel_files(task, settings)[0], settings)
        return evidence, vetted

    def _single_transit(self, row: Mapping[str, Any]) -> list[Panel]:
        transit = Ephemeris(NEVER_AGAIN_DAYS, from_zero(row["epoch_bjd"], 0.0), row["duration_hours"] / 24)
        pieces = bin_pieces(finite_pieces(self._star.curve, self._settings.light_curves))
        masked = with_events_masked(self._settings.processing)
        curve = process_light_curve(pieces, [transit, *self._task.ephemerides], masked)
        ranges = re.findall(r"([\d.]+)-([\d.]+|inf)", row["periods_days"])
        return single_transit_panels(
            curve, transit, [(float(x), float(y)) for x, y in ranges], self._time_system
        )


def make_sheets(requests: Sequence[SheetRequest], settings: Settings) -> list[Sheet]:
    """Draw the sheets of one star."""
    load_plug_ins(settings)
    return list(map(_StarSheets(requests[0], settings).draw, requests))


def _facts(row: Mapping[str, Any]) -> dict[str, str]:
    """Format the values that are listed with the picture, by their headings."""
    facts = {"verdict": row["verdict"].replace("_", " ")}
    for heading, column, error_column, decimals in _NUMERIC_FACTS:
        if row.get(column) is not None:
            facts[heading] = f"{row[column]:.{decimals}f}"
            if row.get(error_column):
                error = max(row[error_column], 10.0**-decimals)  # It must not round to zero.
                facts[heading] += f" \N{PLUS-MINUS SIGN} {error:.{decimals}f}"
    for heading, column in _TEXT_FACTS.items():
        if row.get(column):
            words = str(row[column]).split()
            facts[heading] = " ".join(words if len(words) <= _MOST_WORDS else [*words[:12], "...", words[-1]])
    return facts
