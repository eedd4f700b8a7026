"""Writing a piece as a Kepler long-cadence file."""

import io
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Ints
from exobeam.transforms.simulation.survey import CADENCE_DAYS
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import ZERO_BJD


def archive_path(star: StarId, piece: Piece) -> tuple[str, str, str]:
    """Returns the two folders and the name that MAST would give the file, which is dated by its last time."""
    end = datetime(2009, 1, 1, 12) + timedelta(days=float(np.nanmax(piece.time)))
    digits = f"{star.id:09d}"
    return digits[:4], digits, f"kplr{digits}-{end:%Y%j%H%M%S}_llc.fits"


def to_fits(star: StarId, piece: Piece, quality: Ints) -> bytes:
    assert piece.centroids is not None and piece.cadence is not None
    target = {"TELESCOP": "Kepler", "OBJECT": f"KIC {star.id}", "KEPLERID": star.id}
    primary = fits.PrimaryHDU()
    primary.header.update(
        target,
        NEXTEND=1,
        ORIGIN="exobeam simulate",
        CREATOR="exobeam, in the layout of FluxExporter2PipelineModule",
        SIMDATA=(True, "simulated data, not an observation"),
        MISSION="Kepler",
        OBSMODE="long cadence",
        QUARTER=piece.segment,
        DATA_REL=piece.release,
        TEFF=piece.stellar.teff_k,
        LOGG=piece.stellar.logg,
        FEH=piece.stellar.metallicity,
        RADIUS=piece.stellar.radius_solar,
        KEPMAG=piece.stellar.magnitude,
    )
    flux = piece.flux.astype("f4")
    error = np.sqrt(flux / 1800)
    columns: dict[str, NDArray[Any]] = {
        "TIME": piece.time,
        "CADENCENO": piece.cadence.astype("i4"),
        "SAP_FLUX": flux,
        "SAP_FLUX_ERR": error,
        "PDCSAP_FLUX": flux,
        "PDCSAP_FLUX_ERR": error,
        "SAP_QUALITY": quality.astype("i4"),
        "MOM_CENTR1": piece.centroids[0],
        "MOM_CENTR2": piece.centroids[1],
    }
    dtype = [(name, values.dtype) for name, values in columns.items()]
    table = fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), dtype), name="LIGHTCURVE")
    zero = int(ZERO_BJD["bkjd"])
    table.header.update(target, BJDREFI=zero, BJDREFF=0.0, TIMESYS="TDB", TIMEUNIT="d", TIMEDEL=CADENCE_DAYS)
    buffer = io.BytesIO()
    fits.HDUList([primary, table]).writeto(buffer)
    return buffer.getvalue()
