"""One star's search as rows of tables and, on request, as records."""

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.records.example import Value, encode_example
from exobeam.transforms.search.detection import DETECTED, StarSearch
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import (
    DetectedEvent,
    DetectedSingle,
    Record,
    SearchSummary,
    Star,
    StarDetections,
    skipped_files,
)
from exobeam.transforms.times import to_bjd


def search_star(star: Star, settings: Settings) -> StarDetections:
    found = StarSearch(finite_pieces(star.curve, settings.light_curves), star.curve.stellar, settings).run()
    own = star.task.star
    records = tuple(
        Record(f"{own.id}_{index}", "", kind, encode_example(_ids(own) | features))
        for kind in dict.fromkeys(settings.search.records)
        for index, features in enumerate(_FEATURES[kind](found))
    )
    rows = detected_events(own, found), _singles(own, found), summary_of(found)
    return StarDetections(star.task, records, skipped_files(star.curve), *rows, unused=star.curve.unused)


def detected_events(star: StarId, found: StarSearch) -> tuple[DetectedEvent, ...]:
    return tuple(
        DetectedEvent(
            star_id=star.id,
            mission=star.mission,
            planet_number=number,
            period_days=round(x.ephemeris.period_days, 8),
            epoch_bjd=round(to_bjd(x.ephemeris.epoch), 6),
            duration_hours=round(24 * x.ephemeris.duration_days, 4),
            depth_ppm=round(1e6 * x.depth, 1),
            snr=round(x.snr, 2),
            sde=round(x.sde, 2),
            transits=x.transits,
            impact=round(x.shape.impact, 2),
            other_periods_days=tuple(round(period, 6) for period in x.other_periods_days),
            timing_scatter_minutes=round(1440 * float(x.times.delays_days.std()), 1) if x.times else 0.0,
        )
        for number, x in enumerate(found.detections, 1)
    )


def _singles(star: StarId, found: StarSearch) -> tuple[DetectedSingle, ...]:
    return tuple(
        DetectedSingle(
            star_id=star.id,
            mission=star.mission,
            epoch_bjd=round(to_bjd(x.epoch), 6),
            duration_hours=round(24 * x.duration_days, 4),
            depth_ppm=round(1e6 * x.depth, 1),
            snr=round(x.snr, 2),
            min_period_days=round(x.periods_days[0][0], 3),
            periods_days=tuple((round(low, 3), round(high, 3)) for low, high in x.periods_days),
        )
        for x in found.singles
    )


def summary_of(found: StarSearch) -> SearchSummary:
    shortest, longest = (round(float(x), 4) for x in found.period_days[[0, -1]])
    # Earlier peaks may have been aliases of a signal that was found after them.
    last = max((at for at, peak in enumerate(found.peaks) if peak.verdict == DETECTED), default=-1)
    if not (rejected := found.peaks[last + 1 :]):
        return SearchSummary(shortest, longest)
    best = max(rejected, key=lambda peak: peak.box.snr)
    return SearchSummary(
        shortest, longest, round(best.box.ephemeris.period_days, 6), round(best.box.snr, 2), best.verdict
    )


def _ids(star: StarId) -> dict[str, Value]:
    return {"star_id": star.id, "mission": star.mission}


def _light_curves(found: StarSearch) -> list[dict[str, Value]]:
    curve = found.detrended()
    return [
        {
            "time_bjd_float64": to_bjd(curve.time).astype("<f8").tobytes(),
            "flux": curve.flux,
            "trend": curve.trend,
        }
    ]


def _periodograms(found: StarSearch) -> list[dict[str, Value]]:
    return [
        {"round": index, "period_days": x.period_days, "power": x.power, "sde": x.sde}
        for index, x in enumerate(found.periodograms)
    ]


def _top_results(found: StarSearch) -> list[dict[str, Value]]:
    events = [peak.box.ephemeris for peak in found.peaks]
    return [
        {
            "round": np.array([peak.round for peak in found.peaks]),
            "period_days": np.array([event.period_days for event in events]),
            "epoch_bjd_float64": to_bjd(np.array([event.epoch for event in events], "<f8")).tobytes(),
            "duration_days": np.array([event.duration_days for event in events]),
            "snr": np.array([peak.box.snr for peak in found.peaks]),
            "sde": np.array([peak.sde for peak in found.peaks]),
            "verdict": np.array([peak.verdict.encode() for peak in found.peaks], object),
        }
    ]


_FEATURES = {"light_curves": _light_curves, "periodograms": _periodograms, "top_results": _top_results}
