"""A simulated star and planet, and vetting an event on them."""

import numpy as np

from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.simulation.signals import Signal, with_depth
from exobeam.transforms.vetting.checks import judge
from support.tools import configured

SUN = StellarParameters(teff_k=5772.0, logg=4.438, radius_solar=1.0)
PLANET = with_depth(Signal("planet", 3.7, 1.3, 0.04, 10.07, 0.4, depth=0.0), 2e-3)


def noise(seed=0, days=60, centroids=False):
    random, time = np.random.default_rng(seed), np.arange(0, days, 10 / 1440)
    flux = 1 + random.normal(0, 3e-4, time.size) + 1e-3 * np.sin(time)
    motion = random.normal(0, 1e-3, (2, time.size)) if centroids else None
    return Piece("", "csv", None, None, time, flux, "flux", centroids=motion)


def evidence_of(piece, *events, stellar=SUN, mission="kepler", settings=()):
    config = configured(*settings)
    on_star = StarEvents(
        Observations(mission, [piece]), events, config.processing, config.vetting.period_drift
    )
    return on_star.evidence(0, stellar)


def vetted(piece, *events, stellar=SUN, settings=()):
    return judge(
        evidence_of(piece, *events, stellar=stellar, settings=settings), configured(*settings).vetting
    )


def failed(event):
    return {x.name for x in event.findings if x.failed}
