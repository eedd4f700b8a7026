"""Measures the search and vetting on one star: by injection and recovery, and on its inverted light curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.jobs.elements import JudgedDetection, Record, Star, StarCompleteness, skipped_files
from exobeam.transforms.jobs.false_alarms import inverted_pieces
from exobeam.transforms.jobs.search_star import detected_events
from exobeam.transforms.jobs.vet_star import vet_detections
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
from exobeam.transforms.vetting.rows import round_significant

_DEFAULT_INJECTIONS = 20


def measure_completeness(star: Star, settings: Settings, for_model: Settings | None) -> StarCompleteness:
    """Finds a star's own signals and takes them out, then tries each injection and the inverted curve.

    Args:
        for_model: the settings with which the scoring model's examples are made, or None without a model.
    """
    star_id, stellar = star.task.star, star.curve.stellar
    if settings.completeness.radius_earth and not stellar.radius_solar > 0:
        raise LightCurveError(
            "neither its files nor --stellar give its radius, which completeness.radius_earth needs"
        )
    pieces = finite_pieces(star.curve, settings.light_curves)
    trials = _Trials(star, _as_given(settings), for_model and _as_given(for_model))
    own_search = trials.search(pieces)
    detections = trials.judge_all(own_search, "detections")
    pieces = without_signals(own_search)
    clean = FilteredCurve(prepare_samples(pieces, (), settings.processing))
    injections = tuple(
        trials.inject(_draw_planet(star_id, index, stellar, pieces, settings), pieces, clean, index)
        for index in range(settings.injection.per_star or _DEFAULT_INJECTIONS)
    )
    false_alarms = trials.judge_all(
        trials.search(inverted_pieces(pieces, settings.processing)), "false_alarms"
    )
    return StarCompleteness(
        star.task,
        tuple(trials.records),
        skipped_files(star.curve),
        injections=injections,
        false_alarms=false_alarms,
        detections=detections,
        unused=star.curve.unused,
    )


def _as_given(settings: Settings) -> Settings:
    """Returns settings that do not invert or scramble a light curve for a second time."""
    options = settings.light_curves.model_copy(update={"invert_light_curves": False, "scramble_type": None})
    return settings.model_copy(update={"light_curves": options})


@dataclass
class _Trials:
    """Searches and vets versions of one star's light curve as `find` would, and gathers their examples."""

    star: Star
    settings: Settings
    for_model: Settings | None
    records: list[Record] = field(default_factory=list)

    def search(self, pieces: Sequence[Piece]) -> StarSearch:
        return StarSearch(pieces, self.star.curve.stellar, self.settings).run()

    def judge_all(self, search: StarSearch, kind: str) -> tuple[JudgedDetection, ...]:
        return self._judge(search, {index: f"{kind} {index}" for index in range(len(search.detections))})

    def inject(self, signal: Signal, pieces: Sequence[Piece], clean: FilteredCurve, index: int) -> Injection:
        """Injects one planet, searches for it and vets it, and returns its row of the table of injections.

        The planet goes into the flux before any cleaning or detrending, so that their losses are measured
        too. `clean` is the light curve without it, and gives its expected signal-to-noise.
        """
        star_id, event = self.star.task.star, signal.ephemeris
        transit_times, covered = transits_with_data(event, clean)
        radius = signal.radius_ratio * self.star.curve.stellar.radius_solar * EARTH_RADII_PER_SOLAR
        row = Injection(
            star_id=star_id.id,
            mission=star_id.mission,
            period_days=round(event.period_days, 8),
            epoch_bjd=round(to_bjd(event.epoch), 6),
            duration_hours=round(24 * event.duration_days, 4),
            depth_ppm=round(1e6 * signal.depth, 1),
            radius_earth=round(radius, 3) if radius > 0 else None,
            impact=round(signal.impact, 3),
            transits=covered,
            expected_snr=round(expected_snr(signal, clean), 2),
            outcome="missed",
            found_period_days=None,
            found_snr=None,
        )
        if not transit_times.size:
            return row
        search = self.search([inject(piece, signal) for piece in pieces])
        outcome, match = _matching_detection(search, event, transit_times)
        if match is not None:
            found = self._judge(search, {match: f"injections {index}"})[match]
            row = replace(row, outcome=outcome, found_period_days=found.period_days, found_snr=found.snr)
            return replace(row, verdict=found.verdict, reasons=found.reasons)
        for single in search.singles:
            if np.abs(transit_times - single.epoch).min() < event.duration_days:
                return replace(row, outcome="single transit", found_snr=round(single.snr, 2))
        return row

    def _judge(self, search: StarSearch, record_names: Mapping[int, str]) -> tuple[JudgedDetection, ...]:
        """Vets every detection, and keeps the example of each one whose index is in `record_names`."""
        # Without its files, the star cannot be read again as it was before the trial.
        task, curve = replace(self.star.task, files=()), self.star.curve
        star = Star(task, replace(curve, pieces=tuple(search.pieces), listed=curve.stellar))
        result = vet_detections(star, detected_events(task.star, search), self.settings, self.for_model)
        names = {f"{task.star.name}_{index + 1}": name for index, name in record_names.items()}
        self.records += [replace(x, name=names[x.name]) for x in result.records if x.name in names]
        return tuple(
            JudgedDetection(
                **vars(found),
                verdict=vetted.verdict,
                reasons=vetted.reasons,
                radius_earth=round_significant(vetted.parameters.radius_earth),
            )
            for found, vetted in zip(result.detections, result.candidates, strict=True)
        )


def without_signals(search: StarSearch) -> list[Piece]:
    """Returns the binned light curve with everything that the search found taken out."""
    return replace(search.remainder, lone_dips=tuple(single.ephemeris for single in search.singles)).pieces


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


def _matching_detection(search: StarSearch, injected: Ephemeris, times: Floats) -> tuple[str, int | None]:
    """Returns the outcome and the index of the detection that has the injected transits, if one does."""
    match = None
    for index, detection in enumerate(search.detections):
        event = detection.ephemeris
        shared = np.mean(np.abs(fold(times, event.period_days, event.epoch)) < injected.duration_days)
        if shared > 0.5 and relate(event, injected, tolerance=0.01, ratio=1).holds:
            return RECOVERED, index
        if shared >= 0.4:
            match = index
    return "wrong period", match
