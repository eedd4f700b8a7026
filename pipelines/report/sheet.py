"""One candidate's vetting sheet: its picture, and the facts beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.missions import MISSIONS
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import LightCurveError
from exobeam.transforms.imaging.neighbours import Neighbour
from exobeam.transforms.jobs.elements import StarEvidence, StarTask, stellar_of
from exobeam.transforms.jobs.examples import read_star
from exobeam.transforms.jobs.measure_pixels import open_pixel_files, with_pixels
from exobeam.transforms.jobs.saved_results import load_result
from exobeam.transforms.jobs.vet_star import star_events
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.pictures.images import image_panels
from exobeam.transforms.pictures.svg import to_svg
from exobeam.transforms.pictures.vetting import VettingSheet
from exobeam.transforms.times import to_system
from exobeam.transforms.vetting.checks import judge
from exobeam.transforms.vetting.rows import candidate_row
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
    "their errors (min)": "next_transit_errors_minutes",
    "tests not made": "tests_not_made",
}


@dataclass(frozen=True)
class SheetRequest:
    """What a worker needs to draw one candidate's sheet.

    Attributes:
        task: the star's files, and all of its events.
        index: the candidate's place among those events.
        table_values: the candidate's values in its table, by column. They replace any that are measured.
        saved_in: the star's saved result, if that holds the evidence from which the table was made.
    """

    rank: int
    title: str
    task: StarTask
    index: int
    table_values: Mapping[str, Any]
    saved_in: str | None
    neighbours: Sequence[Neighbour]


@dataclass(frozen=True)
class Sheet:
    """A drawn vetting sheet. `picture` is its panels as SVG; if it is empty, `error` says why."""

    rank: int
    title: str
    picture: str = ""
    reasons: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    error: str = ""


def make_sheet(request: SheetRequest, settings: Settings) -> Sheet:
    """Draw a candidate's sheet. One that its table has no verdict for is vetted now."""
    load_plug_ins(settings)
    try:
        evidence, vetted = _evidence(request, settings)
    except LightCurveError as error:
        return Sheet(request.rank, request.title, error=str(error))
    star, row = request.task.star, dict(request.table_values)
    if "verdict" not in row:
        row = candidate_row(star, vetted, settings.vetting) | row
    system = MISSIONS[star.mission].time_system or "bjd"
    sheet = VettingSheet(evidence, row, vetted.timings, (system.upper(), to_system(0.0, system)))
    picture = "".join(
        map(
            to_svg,
            sheet.panels(
                settings.search, image_panels(vetted.pixels, request.neighbours) if vetted.pixels else []
            ),
        )
    )
    return Sheet(request.rank, request.title, picture, row["reasons"], _facts(row))


def _evidence(request: SheetRequest, settings: Settings) -> tuple[Evidence, VettedEvent]:
    """Return the evidence that the run saved or, without it, measure the event as the run did."""
    event = request.task.events[request.index]
    saved = load_result(request.saved_in) if request.saved_in else None
    if isinstance(saved, StarEvidence):
        return saved.evidence[event.number], next(x for x in saved.candidates if x.number == event.number)
    star = read_star(request.task, settings, centroids=True)
    evidence = star_events(star, settings).evidence(request.index, stellar_of(event, star.curve))
    vetted = judge(evidence, settings.vetting)
    if request.task.pixels and vetted.verdict != "false_alarm":
        others = [other.ephemeris for other in request.task.events if other is not event]
        vetted = with_pixels(vetted, others, open_pixel_files(request.task, settings)[0], settings)
    return evidence, vetted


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
            facts[heading] = " ".join(str(row[column]).split()[:12])
    return facts
