"""Making brightness proportional to the star's light, and refusing values that only look as if they were."""

from collections.abc import Sequence

import numpy as np

from exobeam.configs.products import CSV
from exobeam.errors import LightCurveError
from exobeam.transforms.numerics.jit import Floats

_PER_UNIT = {"fraction": 1.0, "percent": 1e2, "ppt": 1e3, "ppm": 1e6}
_MAGNITUDES = (2.5, 25.0)
# The product of a notebook's light curves.
ARRAYS = "arrays"
_REMEDIES = {
    CSV: "Say what it holds: name the column mag, mmag, rel_flux, delta_flux (the change as a fraction), "
    "flux_ppt or flux_ppm, or set light_curves.csv_flux_unit",
    ARRAYS: "Give it an astropy unit, such as mag or ppm, or scale it to lie around 1",
}


def to_flux(values: Floats, unit: str | None) -> Floats:
    """`values` in a unit of `light_curves.csv_flux_unit`, as flux."""
    if unit in ("mag", "mmag"):
        with np.errstate(over="ignore"):
            flux = 10 ** (-0.4 * values / (1000 if unit == "mmag" else 1))
        # Photometry programs write 99.999 for a failed measurement.
        return np.where(np.abs(values) < (90_000 if unit == "mmag" else 90), flux, np.nan)
    if unit not in _PER_UNIT or not (finite := values[np.isfinite(values)]).size:
        return values
    # lightkurve's ppm lie around a million, and most other people's around 0.
    return values / _PER_UNIT[unit] + (np.median(finite) < _PER_UNIT[unit] / 2)


def refuse_flux_around_zero(flux: Floats, source: str, product: str, *, most_negative: float) -> None:
    """Divided by its trend, such flux gives depths of many times 100%."""
    if (positive := np.count_nonzero(flux > 0)) == flux.size:
        return
    if 2 * positive <= flux.size and (middle := np.median(flux)) <= 0:
        problem = f"a {'negative' if middle else 'zero'} median flux ({middle:.4g})"
    elif (share := np.count_nonzero(flux < 0) / flux.size) > most_negative:
        problem = f"flux around zero ({share:.0%} of it is negative)"
    else:
        return
    remedy = _REMEDIES.get(product, "Try another light_curves.flux_column")
    raise LightCurveError(f"{source} has {problem}, which cannot be divided by a trend. {remedy}")


def could_be_magnitudes(flux: Floats) -> bool:
    """So few electrons would be far noisier than a magnitude is."""
    is_in_range = flux.size > 1 and _MAGNITUDES[0] < (level := np.median(flux)) < _MAGNITUDES[1]
    return bool(is_in_range and np.median(np.abs(np.diff(flux))) < 0.03 * level)


def refuse_magnitudes(files: Sequence[tuple[Floats, Floats]], source: str, product: str) -> None:
    """Refuse times and values that could be magnitudes, which would turn transits upside down.

    They are let through if they dip, as flux does, more than they rise. A file that does neither is
    refused too, since its column is easily renamed.
    """
    half_days = (
        part
        for time, flux in files
        for part in np.split(flux, np.flatnonzero(np.diff(np.floor(2 * time))) + 1)
    )
    residuals = np.concatenate([part - np.median(part) for part in half_days])
    low, high = np.percentile(np.convolve(residuals, np.full(5, 0.2), "valid"), [0.3, 99.7])
    rises = high > -1.5 * low
    if rises or (product == CSV and -low < 1.3 * high):
        raise LightCurveError(
            f"{source} has flux near {np.median(files[0][1]):.3g} that "
            f"{'rises more than it dips' if rises else 'shows no dips'}, so it may hold magnitudes. "
            + _REMEDIES[product]
        )
