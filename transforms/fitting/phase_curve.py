"""Takes a planet's own light out of the baseline against which its transit is measured."""

from dataclasses import replace

import numpy as np

from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.transits import measure_transits

_LEAST_WAVE_SIGMA = 4.0


def without_phase_curve(evidence: Evidence) -> Evidence:
    """Measures the transits again without any clear phase curve, and with any occultation masked.

    Left in, these are taken for the star's own waves, which then run on through the transit and deepen it.
    """
    event, eclipse, measured = evidence.ephemeris, evidence.secondary, evidence.measured
    waves = [wave for wave in evidence.waves[:2] if abs(wave.dimming) > _LEAST_WAVE_SIGMA * wave.error]
    masks = [event]
    if eclipse and eclipse.sigma > eclipse.chance_sigma:
        masks.append(replace(event, epoch=event.epoch + eclipse.phase * event.period_days))
    if measured.shape is None or not (waves or len(masks) > 1):
        return evidence
    samples = evidence.unfiltered
    light = sum(x.dimming * np.cos(2 * np.pi * (samples.time - event.epoch) / x.period_days) for x in waves)
    delays = measured.delays_at(samples.time)
    filtered = FilteredCurve(
        replace(samples, dip=samples.dip - light), in_transits(samples.time - delays, masks, 1.4, 0.6)
    )
    profile = measured.shape.profile(samples.time - delays, samples.exposure_days)
    transits = measure_transits(filtered, event, evidence.edges, profile, delays)
    return replace(evidence, filtered=filtered, measured=replace(measured, transits=transits))
