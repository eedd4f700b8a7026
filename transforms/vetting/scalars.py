"""Vetting's measurements as a model's inputs. They need only a light curve and an ephemeris."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.star import StarVetting

# These three tests need the star's parameters, or other stars.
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
    """An event where its transits really are, with a value for each of `SCALAR_NAMES`; NaN if it has none."""

    ephemeris: Ephemeris
    scalars: dict[str, float]


def star_vetting(
    pieces: Sequence[Piece], events: Sequence[Ephemeris], mission: str, processing: ProcessingSettings
) -> StarVetting:
    """No setting of `vetting` applies, so that a model's inputs depend on its preprocessing alone."""
    return StarVetting(pieces, events, StellarParameters(), mission, Settings(processing=processing))


def measure_event(vetting: StarVetting, at: int) -> MeasuredEvent:
    evidence = vetting.evidence(at)
    vetted, eclipse, shift = vetting.vet(at, evidence), evidence.secondary, evidence.centroid
    fitted, values = vetted.parameters, {x.name: x.value for x in vetted.findings}
    values |= {name: getattr(fitted, name) for name in _FITTED}
    if eclipse:
        values |= {"secondary_sigma": eclipse.sigma, "secondary_offset": abs(eclipse.phase - 0.5)}
        values["secondary_share"] = eclipse.depth / evidence.transits.depth if evidence.fit else None
    if shift:
        values |= {
            "centroid_sigma": shift.offset_pixels / shift.error_pixels,
            "centroid_error_pixels": shift.error_pixels,
        }
    found = (values.get(name.removeprefix("vet_")) for name in SCALAR_NAMES)
    return MeasuredEvent(
        Ephemeris(fitted.period_days, fitted.epoch, fitted.duration_hours / 24),
        {name: np.nan if x is None else float(x) for name, x in zip(SCALAR_NAMES, found, strict=True)},
    )
