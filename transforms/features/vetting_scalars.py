"""An event's measurements as scalar inputs of a model. They need only a light curve and an ephemeris."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure import statistics
from exobeam.transforms.measure.evidence import Evidence

# This list is not vetting's, so that adding or removing a test leaves the models' inputs as they are.
_STATISTICS = (
    *("snr", "transits", "robust_snr", "consistency", "uniqueness", "folded_snr", "sine", "asymmetry"),
    *("duty_cycle", "edges", "near_gaps", "odd_even_depth", "odd_even_timing", "secondary", "ellipsoidal"),
    *("v_shape", "centroid_pixels"),
)
_FITTED = ("depth_ppm", "impact", "radius_ratio", "transit_density_solar")
_OTHERS = (
    "secondary_sigma",
    "secondary_share",
    "secondary_offset",
    "centroid_sigma",
    "centroid_error_pixels",
)
VETTING_SCALARS = tuple(f"vet_{name}" for name in (*_STATISTICS, *_FITTED, *_OTHERS))


@dataclass(frozen=True)
class RecentredEvent:
    """An event's fitted ephemeris, and its value for each of `VETTING_SCALARS`: NaN if not measured."""

    ephemeris: Ephemeris
    scalars: dict[str, float]


def recentred_event(evidence: Evidence) -> RecentredEvent:
    """Returns what a model takes from an event's evidence, leaving aside what is known of the star."""
    evidence = evidence.without_stellar_parameters()
    fitted = evidence.parameters
    values = {name: statistics.value_of(getattr(statistics, name), evidence) for name in _STATISTICS}
    values |= {name: getattr(fitted, name) for name in _FITTED}
    if eclipse := evidence.secondary:
        values["secondary_sigma"] = eclipse.sigma
        values["secondary_offset"] = abs(eclipse.phase - 0.5)
        values["secondary_share"] = eclipse.depth / evidence.transits.depth if evidence.fit else None
    if shift := evidence.centroid:
        values["centroid_sigma"] = shift.offset_pixels / shift.error_pixels
        values["centroid_error_pixels"] = shift.error_pixels
    scalars = dict.fromkeys(VETTING_SCALARS, np.nan)
    scalars |= {f"vet_{name}": float(value) for name, value in values.items() if value is not None}
    return RecentredEvent(Ephemeris(fitted.period_days, fitted.epoch, fitted.duration_hours / 24), scalars)
