"""Whether one dip has a transit's shape, or that of a jump or a ramp in the detector."""

import numpy as np

from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.samples import Samples

_FEWEST_POINTS = 10
# The shapes that are tried, in durations: trapezoids, and jumps that decay forwards or backwards in time.
_SHIFTS, _LENGTHS, _RAMPS = (
    np.array([-0.12, 0, 0.12]),
    np.array([0.65, 0.8, 1.0, 1.25]),
    np.array([0, 0.25, 0.6]),
)
_JUMPS, _RECOVERIES = np.linspace(-0.7, 0.7, 15), np.array([0.5, 1.5, 1e3])


def transit_advantage(samples: Samples, middle: float, duration_days: float, scale_days: float) -> float:
    """The share of a dip's significance by which a transit fits it better than any glitch does.

    It is 1 less the ratio of the best glitch's gain in chi-squared to the transit's, so it is negative if a
    glitch fits better. Each is fitted together with a polynomial as supple as a trend of `scale_days`.
    """
    reach = max(2.5 * duration_days, 0.15)
    part = slice(*np.searchsorted(samples.time, [middle - reach, middle + reach]))
    if (x := (samples.time[part] - middle) / duration_days).size < _FEWEST_POINTS:
        return 0.0
    root, soft = (
        np.sqrt(samples.weight[part]),
        max(float(samples.exposure_days[part.start]) / duration_days, 0.02),
    )
    degree = int(np.clip(2 * reach / scale_days * 2.1, 1, 6)) if samples.has_trend else 1
    basis = np.linalg.qr(np.polynomial.legendre.legvander(x * duration_days / reach, degree) * root[:, None])[
        0
    ]

    def gain(shapes: Floats) -> float:
        models = shapes.reshape(-1, x.size) * root
        models -= models @ basis @ basis.T
        fitted, norms = models @ (root * samples.dip[part]), np.einsum("ij,ij->i", models, models)
        return float(np.max(np.maximum(fitted, 0) ** 2 / np.maximum(norms, 1e-12 * root @ root)))

    inward = _LENGTHS[:, None, None] / 2 - np.abs(x - _SHIFTS[:, None])
    transits = np.clip(inward / np.maximum(_RAMPS, soft)[:, None, None, None] + 0.5, 0, 1)
    # A cosmic ray lowers a pixel's sensitivity, which then recovers. Pointing drifts until it is reset.
    since = np.array([1, -1])[:, None, None] * (x - _JUMPS[:, None])
    glitches = np.clip(since / soft + 0.5, 0, 1) * np.exp(
        -np.maximum(since, 0) / _RECOVERIES[:, None, None, None]
    )
    return 1 - gain(glitches) / max(gain(transits), 1e-9)
