"""Measures the search on one star: by injection and recovery, and by searching its inverted light curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.masks import remove_events
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.jobs.elements import Star, StarCompleteness, skipped_files
from exobeam.transforms.jobs.false_alarms import inverted_pieces
from exobeam.transforms.jobs.search_star import detected_events
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import prepare_samples
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.simulation.recovery import RECOVERED, Injection, expected_snr, transits_with_data
from exobeam.transforms.simulation.signals import Signal, draw_signal, inject, log_uniform, with_depth
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR, transit_flux

_MISSED = "missed"
_DEFAULT_INJECTIONS = 20


def measure_completeness(star: Star, settings: Settings) -> StarCompleteness:
    """Searches a star and cuts out what is found, then searches each injection and the inverted curve."""
    star_id, stellar = star.task.star, star.curve.stellar
    if settings.completeness.radius_earth and not stellar.radius_solar > 0:
        raise LightCurveError("its files give no stellar radius, which completeness.radius_earth needs")
    real_search = StarSearch(finite_pieces(star.curve, settings.light_curves), stellar, settings).run()
    pieces = without_signals(real_search)
    filtered = FilteredCurve(prepare_samples(pieces, (), settings.processing))
    injections = []
    for index in range(settings.injection.per_star or _DEFAULT_INJECTIONS):
        planet = _draw_planet(star_id, index, stellar, pieces, settings)
        injections.append(_inject_and_recover(star_id, planet, pieces, stellar, filtered, settings))
    inverted = inverted_pieces(pieces, settings.processing)
    inverted_search = StarSearch(inverted, stellar, settings).run(singles=False)
    return StarCompleteness(
        star.task,
        (),
        skipped_files(star.curve),
        injections=tuple(injections),
        false_alarms=detected_events(star_id, inverted_search),
        detections=detected_events(star_id, real_search),
        unused=star.curve.unused,
    )


def without_signals(search: StarSearch) -> list[Piece]:
    """Returns the binned light curve with everything that the search found cut out."""
    return remove_events(search.remainder, [single.ephemeris for single in search.singles], 2.0)


def _draw_planet(
    star: StarId, index: int, stellar: StellarParameters, pieces: Sequence[Piece], settings: Settings
) -> Signal:
    """Draws a star's injection number `index`: by radius if the settings give radii, or else by depth."""
    options = settings.injection
    random = np.random.default_rng([options.seed, star.id, index])
    signal = draw_signal(
        random,
        binary=False,
        period_days=options.period_days,
        depth_ppm=options.depth_ppm,
        start=float(pieces[0].time[0]),
        density=settings.search.stellar_density or stellar.density_solar,
    )
    if not (radii := settings.completeness.radius_earth):
        return with_depth(signal, signal.depth)
    ratio = min(log_uniform(random, *radii) / (EARTH_RADII_PER_SOLAR * stellar.radius_solar), 0.9)
    depth = 1 - transit_flux(np.zeros(1), signal.period_days, ratio, signal.orbit_radii, signal.impact)[0]
    return replace(signal, radius_ratio=float(ratio), depth=float(depth))


def _inject_and_recover(
    star: StarId,
    signal: Signal,
    pieces: Sequence[Piece],
    stellar: StellarParameters,
    clean: FilteredCurve,
    settings: Settings,
) -> Injection:
    """Injects one planet, searches for it, and returns its row of the table of injections.

    The planet goes into the flux before any cleaning or detrending, so that their losses are measured too.
    `clean` is the light curve without it, and gives its expected signal-to-noise.
    """
    event = signal.ephemeris
    transit_times, covered = transits_with_data(event, clean)
    if transit_times.size:
        search = StarSearch([inject(piece, signal) for piece in pieces], stellar, settings).run()
        outcome, found_period, found_snr = _outcome(search, event, transit_times)
    else:
        outcome, found_period, found_snr = _MISSED, None, None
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
        transits=covered,
        expected_snr=round(expected_snr(signal, clean), 2),
        outcome=outcome,
        found_period_days=found_period,
        found_snr=found_snr,
    )


def _outcome(
    search: StarSearch, injected: Ephemeris, transit_times: Floats
) -> tuple[str, float | None, float | None]:
    """Returns what became of an injected planet, and the period and signal-to-noise of what was found."""
    outcome, period, snr = _MISSED, None, None
    for single in search.singles:
        if np.abs(transit_times - single.epoch).min() < injected.duration_days:
            outcome, snr = "single transit", round(single.snr, 2)
            break
    for detection in search.detections:
        event = detection.ephemeris
        is_shared = np.abs(fold(transit_times, event.period_days, event.epoch)) < injected.duration_days
        if is_shared.mean() >= 0.4:
            period, snr = round(event.period_days, 8), round(detection.snr, 2)
            if is_shared.mean() > 0.5 and relate(event, injected, tolerance=0.01, ratio=1).holds:
                return RECOVERED, period, snr
            outcome = "wrong period"
    return outcome, period, snr
