"""Converts magnitudes and relative units to flux, and refuses values that cannot be flux."""

from collections.abc import Sequence

import numpy as np

from exobeam.configs.products import CSV
from exobeam.errors import LightCurveError
from exobeam.transforms.numerics.jit import Floats

_PER_UNIT = {"fraction": 1.0, "percent": 1e2, "ppt": 1e3, "ppm": 1e6}
_MAGNITUDE_RANGE = (2.5, 25.0)
# The product name of a light curve that was passed in from memory, as in a notebook.
ARRAYS = "arrays"
_REMEDIES = {
    CSV: "Say what it holds: name the column mag, mmag, rel_flux, delta_flux (the change as a fraction), "
    "flux_ppt or flux_ppm, or set light_curves.csv_flux_unit",
    ARRAYS: "Give it an astropy unit, such as mag or ppm, or scale it to lie around 1",
}


def to_flux(values: Floats, unit: str | None) -> Floats:
    """Converts values in a unit of `light_curves.csv_flux_unit` to flux. Any other unit changes nothing."""
    if unit in ("mag", "mmag"):
        with np.errstate(over="ignore"):
            flux = 10 ** (-0.4 * values / (1000 if unit == "mmag" else 1))
        # Photometry programs write 99.999 for a failed measurement.
        return np.where(np.abs(values) < (90_000 if unit == "mmag" else 90), flux, np.nan)
    if unit not in _PER_UNIT or not (finite := values[np.isfinite(values)]).size:
        return values
    # lightkurve's ppm lie around a million, and most other people's around 0. Both must end up around 1.
    is_around_zero = np.median(finite) < _PER_UNIT[unit] / 2
    return values / _PER_UNIT[unit] + is_around_zero


def to_flux_error(values: Floats, errors: Floats, unit: str | None) -> Floats:
    """Converts the errors of `values` to those of the flux that `to_flux` gives."""
    return np.abs(to_flux(values + errors, unit) - to_flux(values - errors, unit)) / 2


def refuse_flux_around_zero(flux: Floats, source: str, product: str, *, max_negative_fraction: float) -> None:
    """Raises LightCurveError if the median flux is not positive, or too much of the flux is negative.

    Divided by its trend, such flux would give depths of many times 100%.
    """
    positive = np.count_nonzero(flux > 0)
    if positive == flux.size:
        return
    if 2 * positive <= flux.size and (median_flux := np.median(flux)) <= 0:
        problem = f"a {'negative' if median_flux else 'zero'} median flux ({median_flux:.4g})"
    elif (share := np.count_nonzero(flux < 0) / flux.size) > max_negative_fraction:
        problem = f"flux around zero ({share:.0%} of it is negative)"
    else:
        return
    remedy = _REMEDIES.get(product, "Try another light_curves.flux_column")
    raise LightCurveError(f"{source} has {problem}, which cannot be divided by a trend. {remedy}")


def could_be_magnitudes(flux: Floats) -> bool:
    """Returns whether values are in the range of magnitudes, and too smooth to count so few electrons."""
    if flux.size < 2:
        return False
    level = np.median(flux)
    lowest, highest = _MAGNITUDE_RANGE
    return bool(lowest < level < highest and np.median(np.abs(np.diff(flux))) < 0.03 * level)


def refuse_magnitudes(files: Sequence[tuple[Floats, Floats]], source: str, product: str) -> None:
    """Raises LightCurveError if these (time, values) pairs may be magnitudes, in which transits point up.

    They are accepted if they dip, as flux does, more than they rise. A text file that does neither is
    refused too, since its column is easily renamed.
    """
    half_days = (
        part
        for time, flux in files
        for part in np.split(flux, np.flatnonzero(np.diff(np.floor(2 * time))) + 1)
    )
    residuals = np.concatenate([part - np.median(part) for part in half_days])
    smoothed = np.convolve(residuals, np.full(5, 0.2), "valid")
    low, high = np.percentile(smoothed, [0.3, 99.7])
    rises = high > -1.5 * low
    if rises or (product == CSV and -low < 1.3 * high):
        raise LightCurveError(
            f"{source} has flux near {np.median(files[0][1]):.3g} that "
            f"{'rises more than it dips' if rises else 'shows no dips'}, so it may hold magnitudes. "
            + _REMEDIES[product]
        )
