"""One star's search as rows of tables and, on request, as records."""

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.events.event import Cell
from exobeam.transforms.examples import ReadStar
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.records.example import Value, encode_example
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import Record, StarResult
from exobeam.transforms.times import to_bjd

EVENT_COLUMNS = (
    *("star_id", "mission", "planet_number", "period_days", "epoch_bjd", "duration_hours"),
    *("depth_ppm", "snr", "sde", "transits", "impact"),
)


def search_star(star: ReadStar, settings: Settings) -> StarResult:
    found = StarSearch(finite_pieces(star.curve, settings.light_curves), star.curve.stellar, settings).run()
    own = star.task.star
    rows: list[tuple[Cell, ...]] = []
    for number, detection in enumerate(found.detections, 1):
        fit, timing = detection.fit, detection.fit.ephemeris
        exact = (
            round(timing.period_days, 8),
            round(to_bjd(timing.epoch), 6),
            round(24 * timing.duration_days, 4),
        )
        measured = round(1e6 * fit.depth, 1), round(fit.snr, 2), round(detection.sde, 2)
        rows.append(
            (own.id, own.mission, number, *exact, *measured, detection.transits, round(fit.impact, 2))
        )
    records = tuple(
        Record(f"{own.id}_{index}", "", kind, encode_example(_ids(own) | features))
        for kind in dict.fromkeys(settings.search.records)
        for index, features in enumerate(_FEATURES[kind](found))
    )
    return StarResult(star.task, records, tuple(rows), star.skipped_files)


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
