"""Searches one star, and turns the results into table rows and, if the settings ask, into records."""

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.jobs.elements import (
    DetectedEvent,
    DetectedSingle,
    Record,
    SearchSummary,
    Star,
    StarDetections,
    skipped_files,
)
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.timing_variations import TransitTimes
from exobeam.transforms.records.example import Value, encode_example
from exobeam.transforms.search.detection import DETECTED, StarSearch
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd


def search_star(star: Star, settings: Settings) -> StarDetections:
    search = StarSearch(finite_pieces(star.curve, settings.light_curves), star.curve.stellar, settings).run()
    star_id = star.task.star
    records = tuple(
        Record(f"{star_id.name}_{index}", "", kind, encode_example(_id_features(star_id) | features))
        for kind in dict.fromkeys(settings.search.records)
        for index, features in enumerate(_FEATURES_BY_RECORD_KIND[kind](search))
    )
    return StarDetections(
        star.task,
        records,
        skipped_files(star.curve),
        detections=detected_events(star_id, search),
        single_transits=_detected_singles(star_id, search),
        summary=summary_of(search),
        unused=star.curve.unused,
    )


def detected_events(star: StarId, search: StarSearch) -> tuple[DetectedEvent, ...]:
    return tuple(
        DetectedEvent(
            star_id=star.id,
            mission=star.mission,
            planet_number=number,
            period_days=round(detection.ephemeris.period_days, 8),
            epoch_bjd=round(to_bjd(detection.ephemeris.epoch), 6),
            duration_hours=round(24 * detection.ephemeris.duration_days, 4),
            depth_ppm=round(1e6 * detection.depth, 1),
            snr=round(detection.snr, 2),
            sde=round(detection.sde, 2),
            transits=detection.transits,
            impact=round(detection.shape.impact, 2),
            other_periods_days=tuple(round(period, 6) for period in detection.other_periods_days),
            timing_scatter_minutes=_timing_scatter_minutes(detection.times),
        )
        for number, detection in enumerate(search.detections, 1)
    )


def _timing_scatter_minutes(times: TransitTimes | None) -> float:
    return round(1440 * float(times.delays_days.std()), 1) if times else 0.0


def _detected_singles(star: StarId, search: StarSearch) -> tuple[DetectedSingle, ...]:
    return tuple(
        DetectedSingle(
            star_id=star.id,
            mission=star.mission,
            epoch_bjd=round(to_bjd(single.epoch), 6),
            duration_hours=round(24 * single.duration_days, 4),
            depth_ppm=round(1e6 * single.depth, 1),
            snr=round(single.snr, 2),
            min_period_days=round(single.periods_days[0][0], 3),
            periods_days=tuple((round(low, 3), round(high, 3)) for low, high in single.periods_days),
        )
        for single in search.singles
    )


def summary_of(search: StarSearch) -> SearchSummary:
    """Returns the range of periods searched, and the strongest peak rejected after the last detection."""
    shortest, longest = (round(float(period), 4) for period in search.period_days[[0, -1]])
    # Peaks that were rejected earlier may have been aliases of a signal that was found after them.
    detected = [index for index, peak in enumerate(search.peaks) if peak.verdict == DETECTED]
    rejected = search.peaks[max(detected, default=-1) + 1 :]
    if not rejected:
        return SearchSummary(shortest, longest)
    best = max(rejected, key=lambda peak: peak.box.snr)
    return SearchSummary(
        shortest, longest, round(best.box.ephemeris.period_days, 6), round(best.box.snr, 2), best.verdict
    )


def _id_features(star: StarId) -> dict[str, Value]:
    return {"star_id": star.id, "mission": star.mission}


def _light_curve_features(search: StarSearch) -> list[dict[str, Value]]:
    curve = search.detrended()
    return [
        {
            "time_bjd_float64": to_bjd(curve.time).astype("<f8").tobytes(),
            "flux": curve.flux,
            "trend": curve.trend,
        }
    ]


def _periodogram_features(search: StarSearch) -> list[dict[str, Value]]:
    return [
        {
            "round": index,
            "period_days": periodogram.period_days,
            "power": periodogram.power,
            "sde": periodogram.sde,
        }
        for index, periodogram in enumerate(search.periodograms)
    ]


def _peak_features(search: StarSearch) -> list[dict[str, Value]]:
    events = [peak.box.ephemeris for peak in search.peaks]
    return [
        {
            "round": np.array([peak.round for peak in search.peaks]),
            "period_days": np.array([event.period_days for event in events]),
            "epoch_bjd_float64": to_bjd(np.array([event.epoch for event in events], "<f8")).tobytes(),
            "duration_days": np.array([event.duration_days for event in events]),
            "snr": np.array([peak.box.snr for peak in search.peaks]),
            "sde": np.array([peak.sde for peak in search.peaks]),
            "verdict": np.array([peak.verdict.encode() for peak in search.peaks], object),
        }
    ]


# Each function returns the features of the star's records of that kind, one dictionary per record.
_FEATURES_BY_RECORD_KIND = {
    "light_curves": _light_curve_features,
    "periodograms": _periodogram_features,
    "top_results": _peak_features,
}
