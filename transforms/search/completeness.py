"""One star through injection and recovery, and through inversion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.processing.masks import remove_events
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.false_alarms import inverted_pieces
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density
from exobeam.transforms.search.results import detected_events
from exobeam.transforms.search.samples import take_samples
from exobeam.transforms.search.singles import NEVER_AGAIN_DAYS
from exobeam.transforms.simulation.signals import Signal, draw_signal, inject, log_uniform, with_depth
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import Injection, Star, StarCompleteness, skipped_files
from exobeam.transforms.times import to_bjd
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR, transit_flux

RECOVERED = "recovered"
USUAL_INJECTIONS = 20


def measure_star(star: Star, settings: Settings) -> StarCompleteness:
    own, stellar = star.task.star, star.curve.stellar
    if settings.completeness.radius_earth and not stellar.radius_solar > 0:
        raise LightCurveError("its files give no stellar radius, which completeness.radius_earth needs")
    real = StarSearch(finite_pieces(star.curve, settings.light_curves), stellar, settings).run()
    pieces = without_signals(real)
    filters = Filters(take_samples(pieces, (), settings.processing))
    injections = tuple(
        _recover(own, _draw(own, copy, stellar, pieces, settings), pieces, stellar, filters, settings)
        for copy in range(settings.injection.per_star or USUAL_INJECTIONS)
    )
    inverted = StarSearch(inverted_pieces(pieces, settings.processing), stellar, settings).run(singles=False)
    found = injections, detected_events(own, inverted), detected_events(own, real)
    return StarCompleteness(star.task, (), skipped_files(star.curve), *found, unused=star.curve.unused)


def without_signals(search: StarSearch) -> list[Piece]:
    """What is left of a light curve once everything that was found in it is cut out."""
    singles = [Ephemeris(NEVER_AGAIN_DAYS, x.epoch, x.duration_days) for x in search.singles]
    return remove_events(search.remainder, singles, 2.0)


def _draw(
    star: StarId, copy: int, stellar: StellarParameters, pieces: Sequence[Piece], settings: Settings
) -> Signal:
    options = settings.injection
    random = np.random.default_rng([options.seed, star.id, copy])
    signal = draw_signal(
        random,
        binary=False,
        period_days=options.period_days,
        depth_ppm=options.depth_ppm,
        start=float(pieces[0].time[0]),
        density=settings.search.stellar_density or Density.measured(stellar),
    )
    if not (radii := settings.completeness.radius_earth):
        return with_depth(signal, signal.depth)
    ratio = min(log_uniform(random, *radii) / (EARTH_RADII_PER_SOLAR * stellar.radius_solar), 0.9)
    depth = 1 - transit_flux(np.zeros(1), signal.period_days, ratio, signal.orbit_radii, signal.impact)[0]
    return replace(signal, radius_ratio=float(ratio), depth=float(depth))


def _recover(
    star: StarId,
    signal: Signal,
    pieces: Sequence[Piece],
    stellar: StellarParameters,
    clean: Filters,
    settings: Settings,
) -> Injection:
    """The signal goes into the flux as it was read, so the trend and the cleaning take their toll."""
    event, dips = signal.ephemeris, clean.dips(signal.duration_days)
    inside = np.abs(fold(dips.time, event.period_days, event.epoch)) < event.duration_days / 2
    orbits, which = np.unique(
        np.rint((dips.time[inside] - event.epoch) / event.period_days), return_inverse=True
    )
    times = event.epoch + event.period_days * orbits
    whole = np.bincount(which, clean.samples.exposure_days[inside]) > 0.6 * event.duration_days
    outcome, period, snr = "missed", None, None
    if times.size:
        search = StarSearch([inject(piece, signal) for piece in pieces], stellar, settings).run()
        if singles := [x for x in search.singles if np.abs(times - x.epoch).min() < event.duration_days]:
            outcome, snr = "single transit", round(singles[0].snr, 2)
        for found in search.detections:
            shared = (
                np.abs(fold(times, found.ephemeris.period_days, found.ephemeris.epoch)) < event.duration_days
            )
            if shared.mean() >= 0.4 and outcome != RECOVERED:
                period, snr = round(found.ephemeris.period_days, 8), round(found.snr, 2)
                is_right = shared.mean() > 0.5 and abs(period / event.period_days - 1) < 0.01
                outcome = RECOVERED if is_right else "wrong period"
    expected = np.sqrt(
        dips.weight @ signal.dip(dips.time, float(np.median(clean.samples.exposure_days))) ** 2
    )
    radius = signal.radius_ratio * stellar.radius_solar * EARTH_RADII_PER_SOLAR
    return Injection(
        star_id=star.id,
        mission=star.mission,
        period_days=round(event.period_days, 8),
        epoch_bjd=round(to_bjd(event.epoch), 6),
        duration_hours=round(24 * event.duration_days, 4),
        depth_ppm=round(1e6 * signal.depth, 1),
        radius_earth=round(radius, 3) if radius > 0 else None,
        impact=round(signal.impact, 3),
        transits=int(np.count_nonzero(whole)),
        expected_snr=round(float(expected), 2),
        outcome=outcome,
        found_period_days=period,
        found_snr=snr,
    )
