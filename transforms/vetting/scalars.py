"""Vetting's measurements as scalar inputs of a model. They need only a light curve and an ephemeris."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.star import StarVetting

# Three tests are left out, because they need the star's parameters or other stars.
_TESTS = tuple(name for name in CHECKS if name not in ("radius_earth", "duration", "contamination"))
_FITTED = ("depth_ppm", "impact", "radius_ratio", "transit_density_solar")
_OTHERS = (
    "secondary_sigma",
    "secondary_share",
    "secondary_offset",
    "centroid_sigma",
    "centroid_error_pixels",
)
SCALAR_NAMES = tuple(f"vet_{name}" for name in (*_TESTS, *_FITTED, *_OTHERS))


@dataclass(frozen=True)
class MeasuredEvent:
    """An event's recentred ephemeris, and its value for each of `SCALAR_NAMES`: NaN if not measured."""

    ephemeris: Ephemeris
    scalars: dict[str, float]


def vetting_for_scalars(
    pieces: Sequence[Piece], events: Sequence[Ephemeris], mission: str, processing: ProcessingSettings
) -> StarVetting:
    """Vets with the default `vetting` settings, so that a model's inputs depend only on its preprocessing."""
    return StarVetting(pieces, events, StellarParameters(), mission, Settings(processing=processing))


def measure_event(vetting: StarVetting, index: int) -> MeasuredEvent:
    """Vets the star's event at this index, and returns its measurements as a model's scalars."""
    evidence = vetting.evidence(index)
    vetted = vetting.vet(index, evidence)
    fitted = vetted.parameters
    values = {finding.name: finding.value for finding in vetted.findings}
    values |= {name: getattr(fitted, name) for name in _FITTED}
    if eclipse := evidence.secondary:
        values["secondary_sigma"] = eclipse.sigma
        values["secondary_offset"] = abs(eclipse.phase - 0.5)
        values["secondary_share"] = eclipse.depth / evidence.transits.depth if evidence.fit else None
    if shift := evidence.centroid:
        values["centroid_sigma"] = shift.offset_pixels / shift.error_pixels
        values["centroid_error_pixels"] = shift.error_pixels
    scalars = {}
    for name in SCALAR_NAMES:
        value = values.get(name.removeprefix("vet_"))
        scalars[name] = np.nan if value is None else float(value)
    return MeasuredEvent(Ephemeris(fitted.period_days, fitted.epoch, fitted.duration_hours / 24), scalars)
