"""One star's search as rows of tables and, on request, as records."""

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.records.example import Value, encode_example
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import DetectedEvent, Record, Star, StarDetections, skipped_files
from exobeam.transforms.times import to_bjd


def search_star(star: Star, settings: Settings) -> StarDetections:
    found = StarSearch(finite_pieces(star.curve, settings.light_curves), star.curve.stellar, settings).run()
    own = star.task.star
    detections = tuple(
        DetectedEvent(
            star_id=own.id,
            mission=own.mission,
            planet_number=number,
            period_days=round(x.fit.ephemeris.period_days, 8),
            epoch_bjd=round(to_bjd(x.fit.ephemeris.epoch), 6),
            duration_hours=round(24 * x.fit.ephemeris.duration_days, 4),
            depth_ppm=round(1e6 * x.fit.depth, 1),
            snr=round(x.fit.snr, 2),
            sde=round(x.sde, 2),
            transits=x.transits,
            impact=round(x.fit.impact, 2),
        )
        for number, x in enumerate(found.detections, 1)
    )
    records = tuple(
        Record(f"{own.id}_{index}", "", kind, encode_example(_ids(own) | features))
        for kind in dict.fromkeys(settings.search.records)
        for index, features in enumerate(_FEATURES[kind](found))
    )
    return StarDetections(star.task, records, skipped_files(star.curve), detections, unused=star.curve.unused)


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
