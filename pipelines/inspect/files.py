"""Summaries of an event table and of a light-curve file."""

import os
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import LightCurveError
from exobeam.transforms.events.table import read_event_table
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.file_index import mission_in_name
from exobeam.transforms.lightcurves.merging import in_time_order
from exobeam.transforms.lightcurves.pixel_file import PixelFile, is_pixel_file
from exobeam.transforms.lightcurves.reading import check_units, read_piece
from exobeam.transforms.times import to_bjd


def table_summary(path: str, settings: Settings) -> dict[str, Any]:
    table = read_event_table(path, settings)
    table.report.enforce(settings.validation)
    columns = table.columns
    usable_rows = [row for rows in table.usable_rows_by_star().values() for row in rows]

    def min_median_max(values: Any) -> dict[str, float]:
        percentiles = (
            np.percentile(values[usable_rows], [0, 50, 100]).round(6).tolist() if usable_rows else []
        )
        return dict(zip(("min", "median", "max"), percentiles, strict=False))

    return {
        "type": "event table",
        "kind": columns.kind.name,
        "missions": dict(Counter(table.missions[row] or "from the files" for row in usable_rows)),
        "rows": len(table),
        "usable_rows": len(usable_rows),
        "stars": len({table.star_ids[row] for row in usable_rows}),
        "columns": len(table.raw.columns),
        "roles": {
            role: getattr(columns, role)
            for role in ("star", "period", "epoch", "epoch_system", "duration", "label")
        },
        "period_days": min_median_max(table.period_days),
        "epoch_bjd": min_median_max(to_bjd(table.epoch)),
        "duration_hours": min_median_max(24 * table.duration_days),
        "labels": dict(sorted(Counter(table.labels).items())),
        "classes": str(table.scheme),
        "violations": {violation.condition: violation.count for violation in table.report.violations},
    }


def _pixel_file_summary(file: PixelFile) -> dict[str, Any]:
    rows, columns = file.aperture.shape
    return {
        "type": "pixel file",
        "file": os.path.basename(file.path),
        "star": str(file.star) if file.star else None,
        "mission": file.mission,
        "segment": file.segment,
        "ra_deg": file.position[0],
        "dec_deg": file.position[1],
        "rows": file.size,
        "first_bjd": float(to_bjd(file.landmarks[1][0])),
        "last_bjd": float(to_bjd(file.landmarks[1][-1])),
        "cadence_minutes": round(1440 * file.exposure_days, 3),
        "pixels": f"{columns} by {rows}",
        "pixel_arcsec": round(file.pixel_arcsec, 2),
        "aperture_pixels": int(file.aperture.sum()),
    }


def light_curve_summary(path: str, settings: Settings) -> dict[str, Any]:
    if is_pixel_file(path, read_start(path, 2**16)):
        return _pixel_file_summary(PixelFile(path, settings.limits))
    load_plug_ins(settings)
    mission = settings.events.mission or mission_in_name(os.path.basename(path))
    piece = in_time_order(
        read_piece(path, settings.light_curves, settings.limits, mission=mission, centroids=True)
    )
    finite = piece.finite()
    if not finite.time.size:
        raise LightCurveError(f"{path} has no usable point: {piece.flux_column} is all NaN or flagged")
    check_units([piece])
    cadence_minutes = None
    if finite.time.size > 1:
        cadence_minutes = round(1440 * float(np.median(np.diff(finite.time))), 3)
    return {
        "type": "light curve",
        "file": os.path.basename(path),
        "product": piece.product,
        "star": str(piece.star) if piece.star else None,
        "segment": piece.segment,
        "flux_column": piece.flux_column,
        "quality_mask": settings.light_curves.quality_mask,
        "rows": piece.time.size,
        "usable_points": finite.time.size,
        "first_bjd": float(to_bjd(finite.time[0])),
        "last_bjd": float(to_bjd(finite.time[-1])),
        "cadence_minutes": cadence_minutes,
        "median_flux": float(np.median(finite.flux)),
        "centroids": piece.centroids is not None,
        "stellar": {name: value for name, value in asdict(piece.stellar).items() if np.isfinite(value)},
    }
