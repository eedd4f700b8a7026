"""One candidate's vetting sheet: its picture, and the facts beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.missions import MISSIONS
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.lightcurves.file_index import FoundFile
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.lightcurves.reading import read_light_curve, usable_files
from exobeam.transforms.pictures.style import to_data_url
from exobeam.transforms.pictures.vetting import VettingSheet
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_system
from exobeam.transforms.vetting.rows import candidate_row
from exobeam.transforms.vetting.star import StarVetting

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
    ("insolation (Earth)", "insolation_earth", "", 1),
    ("equilibrium (K)", "equilibrium_temperature_k", "", 0),
    ("implied density (Sun)", "transit_density_solar", "transit_density_error_solar", 2),
    ("star's radius (Sun)", "star_radius_solar", "", 2),
    ("star's temperature (K)", "star_teff_k", "", 0),
)
_TEXT_FACTS = {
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
        events: all of the star's events, with the candidate first.
        table_values: the candidate's values in its table, by column. They replace those that are measured
            while the sheet is drawn.
    """

    rank: int
    title: str
    star: StarId
    files: tuple[FoundFile, ...]
    events: tuple[Ephemeris, ...]
    stellar: StellarParameters
    table_values: Mapping[str, Any]


@dataclass(frozen=True)
class Sheet:
    """A drawn vetting sheet. `picture` is a data URL; if it is empty, `error` says why."""

    rank: int
    title: str
    picture: str = ""
    reasons: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    error: str = ""


def make_sheet(request: SheetRequest, settings: Settings) -> Sheet:
    """Read the star's light curve, vet the candidate, and draw its sheet."""
    load_plug_ins(settings)
    star, options = request.star, settings.light_curves
    try:
        curve = read_light_curve(
            star, usable_files(request.files, options), options, settings.limits, centroids=True
        )
        stellar = request.stellar.over(curve.stellar)
        vetting = StarVetting(finite_pieces(curve, options), request.events, stellar, star.mission, settings)
        evidence = vetting.evidence(0)
    except LightCurveError as error:
        return Sheet(request.rank, request.title, error=str(error))
    row = candidate_row(star, vetting.vet(0, evidence), settings.vetting) | dict(request.table_values)
    system = MISSIONS[star.mission].time_system or "bjd"
    figure = VettingSheet(evidence, row, (system.upper(), to_system(0.0, system))).figure(settings.search)
    return Sheet(request.rank, request.title, to_data_url(figure), row["reasons"], _facts(row))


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
