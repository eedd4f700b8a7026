"""An event's detrended light curve, with its errors and its fitted model, as files for other tools."""

import io
from collections.abc import Iterator, Sequence

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.missions import MISSIONS
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import LightCurveError
from exobeam.pipelines.follow_up.chosen import Chosen
from exobeam.pipelines.vetted_table import position_of_row
from exobeam.transforms.detrending.detrend import Detrended, relative_errors
from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.detrending.roll import without_roll
from exobeam.transforms.ephemeris import NEVER_AGAIN_DAYS, Ephemeris
from exobeam.transforms.fitting.dilution import flux_used
from exobeam.transforms.fitting.phase_curve import without_phase_curve
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.lightcurves.reading import read_light_curve, usable_files
from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.times import ZERO_BJD, to_bjd, to_system
from exobeam.transforms.vetting.rows import shape_of_row
from exobeam.version import versions

# The FITS keyword of each column of candidates.csv that a fit can start from.
_KEYWORDS = {
    "PERIOD": "period_days",
    "EPOCH": "epoch_bjd",
    "DURATION": "duration_hours",
    "DEPTH": "depth_ppm",
    "IMPACT": "impact",
    "RPRS": "radius_ratio",
    "RA_OBJ": "ra_deg",
    "DEC_OBJ": "dec_deg",
    "TEFF": "star_teff_k",
    "LOGG": "star_logg",
    "RADIUS": "star_radius_solar",
}


def light_curve_files(events: Sequence[Chosen], settings: Settings) -> Iterator[tuple[bytes, bytes]]:
    """Yield each event's light curve as a FITS file and as a CSV file."""
    load_plug_ins(settings)
    options = settings.light_curves
    index = FileIndex(
        settings.paths.require("data_dir"),
        {event.star.id for event in events},
        options,
        settings.paths.pixels,
    )
    for event in events:
        index.place(event.star, position_of_row(event.row))
        if not (files := usable_files(index.files(event.star), options)):
            raise LightCurveError(
                f"{index.folder} has no light curve of {event.star}: name its folder with --data-dir"
            )
        curve = read_light_curve(event.star, files, options, settings.limits, errors=True)
        curve = without_roll(curve, [event.ephemeris, *event.others])
        yield _files(event, finite_pieces(curve, options), settings)


def _detrended(event: Chosen, pieces: Sequence[Piece], settings: Settings) -> Detrended:
    """Divide the points, at their own cadence, by the trend that the event's fit has."""
    on_star = StarEvents(
        Observations(event.star.mission, pieces), [event.ephemeris, *event.others], settings.processing
    )
    evidence = without_phase_curve(on_star.evidence(0, StellarParameters()))
    transits = [
        *event.others,
        *(Ephemeris(NEVER_AGAIN_DAYS, x, event.ephemeris.duration_days) for x in event.times),
    ]
    parts = []
    for piece in pieces:
        for binned in (
            x for x in evidence.observations.pieces if piece.time[0] <= x.time[0] <= piece.time[-1]
        ):
            time, in_binned, in_fit = np.intersect1d(binned.time, evidence.time, return_indices=True)
            if time.size < 2:
                continue
            # What the fit left out, such as flares, stays out, unless that is a transit.
            nearest = time[np.rint(np.interp(piece.time, time, np.arange(time.size))).astype(int)]
            was_fitted = np.abs(piece.time - nearest) <= np.median(np.diff(time)) / 2
            is_inside = (piece.time > time[0]) & (piece.time < time[-1])
            kept = piece.select(was_fitted | (is_inside & in_transits(piece.time, transits, 1.6)))
            trend = np.interp(kept.time, time, binned.flux[in_binned] / evidence.flux[in_fit])
            parts.append([kept.time, kept.flux / trend, trend])
    time, flux, trend = np.concatenate(parts, axis=1)
    return Detrended(time, flux, trend)


def _files(event: Chosen, pieces: Sequence[Piece], settings: Settings) -> tuple[bytes, bytes]:
    from astropy.io import fits
    from astropy.table import Table

    own, shape = event.ephemeris, shape_of_row(event.row, event.star.mission)
    curve = _detrended(event, pieces, settings)
    errors = relative_errors(curve, pieces)
    owners = np.searchsorted([piece.time[0] for piece in pieces], curve.time, "right") - 1
    exposure = np.array([np.median(np.diff(x.time)) if x.time.size > 1 else 0.0 for x in pieces])[owners]
    time = curve.time - (np.interp(curve.time, event.times, event.delays_days) if event.times.size else 0.0)
    phase = fold(time, own.period_days, own.epoch)
    in_others = in_transits(curve.time, event.others, 1.3)
    system = MISSIONS[event.star.mission].time_system or "btjd"
    columns = {
        "TIME": to_system(curve.time, system),
        "FLUX": curve.flux,
        "FLUX_ERR": errors,
        "MODEL": 1 - 1e-6 * event.row["depth_ppm"] / shape.depth * shape.dip(phase, exposure),
        "TREND": curve.trend,
        "PHASE_DAYS": phase,
        "EXPOSURE_DAYS": exposure,
        "IN_OTHER_TRANSIT": in_others,
    }
    table = fits.table_to_hdu(Table(columns, units={"TIME": "d"}))
    table.header.update(EXTNAME="LIGHTCURVE", TIMESYS="TDB", BJDREFI=int(ZERO_BJD[system]), BJDREFF=0.0)
    # Without the keyword ORIGIN, lightkurve reads the file as it is, and looks for no mission's own columns.
    primary = fits.PrimaryHDU()
    primary.header.update(
        CREATOR=f"exobeam {versions()['exobeam']}",
        OBJECT=str(event.star),
        MISSION=event.star.mission.upper(),
        FLUXUSED=flux_used(pieces).encode("ascii", "replace").decode(),
        T0=(float(to_system(own.epoch, system)), "the epoch in the system of TIME"),
        LD_U1=round(shape.darkening[0], 3),
        LD_U2=round(shape.darkening[1], 3),
    )
    primary.header.update(
        {key: (event.row[x], x) for key, x in _KEYWORDS.items() if event.row.get(x) is not None}
    )
    as_fits, as_csv = io.BytesIO(), io.BytesIO()
    fits.HDUList([primary, table]).writeto(as_fits)
    plain = np.c_[to_bjd(curve.time), curve.flux, errors][~in_others]
    np.savetxt(as_csv, plain, ("%.7f", "%.8f", "%.8f"), ",", header="time,flux,flux_err", comments="#")
    return as_fits.getvalue(), as_csv.getvalue()
