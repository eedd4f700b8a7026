"""Keeps the points of one band, since several bands have different levels and must not be pooled."""

import re

import numpy as np
import pyarrow as pa

from exobeam.configs.inputs import LightCurveSettings
from exobeam.errors import LightCurveError
from exobeam.text import first_few
from exobeam.transforms.lightcurves.table_columns import TableColumns
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.tables.raw import column_key

_BAND = re.compile(r"(?:phot|obs)?(?:filter|filt|flt|band|passband|bandpass)(?:code|name|id)?|fid|pb")
# These mark points for being faint or bad, so their levels differ by design.
_FLAG = re.compile(r"flag|qual|transit|eclipse|mask|outlier|good|bad|clip|model|flux|mag|phase")
_MOST_BANDS, _ROWS_SAMPLED = 12, 400
_LEAST_STEP_SIGMA = 4.0


def in_chosen_band(
    table: TableColumns, band_column: str | None, time: Floats, flux: Floats, settings: LightCurveSettings
) -> Bools | slice:
    """Marks the points of `light_curves.band`. Without that setting, it raises if there are several bands."""
    named = (name for name in table.names if _BAND.fullmatch(column_key(name)))
    unnamed = (name for name in table.names if _parts_levels(table, name, time, flux))
    if not (column := band_column or next(named, None) or next(unnamed, None)):
        return slice(None)
    cells = table.cells(column).cast(pa.string())
    bands = sorted({str(band).strip() for band in cells.unique().to_pylist() if band} - {""})
    if settings.band is None and len(bands) > 1:
        raise LightCurveError(
            f"{table.path} mixes the filters {first_few(bands, 5)} in its column {column}, and their levels "
            f"differ. Choose one with light_curves.band={bands[0]}, or save each in a file of its own"
        )
    if settings.band is None or not bands:
        return slice(None)
    return np.char.strip(np.array(cells.fill_null("").to_pylist(), str)) == settings.band


def _parts_levels(table: TableColumns, name: str, time: Floats, flux: Floats) -> bool:
    """Whether a column of few values, whatever its name, marks points that alternate between levels."""
    cells = table.cells(name)
    if pa.types.is_floating(cells.type) or _FLAG.search(column_key(name)) or not flux.size:
        return False
    rows = np.random.default_rng(0).integers(0, flux.size, _ROWS_SAMPLED)
    rows = rows[np.isfinite(flux[rows] + time[rows])]
    rows = rows[np.argsort(time[rows])]
    labels, group = np.unique(np.array(cells.take(rows).to_pylist(), str), return_inverse=True)
    # A column that numbers the nights or the sectors changes only once for each of its values.
    if not 1 < labels.size <= _MOST_BANDS or np.count_nonzero(np.diff(group)) < 3 * labels.size:
        return False
    parts = [part for index in range(labels.size) if (part := flux[rows][group == index]).size >= 10]
    step = np.ptp([np.median(part) for part in parts] or [0])
    return bool(step > _LEAST_STEP_SIGMA * max((robust_sigma(part) for part in parts), default=0))
