"""A star's files to its light curve: each file checked, one product for each stretch of time."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from exobeam.configs.inputs import LightCurveSettings, Limits
from exobeam.configs.missions import OTHER
from exobeam.errors import InputError, LightCurveError, PlugInError
from exobeam.transforms.files import read_whole
from exobeam.transforms.lightcurves.csv_piece import read_csv_piece
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.lightcurves.finding import FoundFile
from exobeam.transforms.lightcurves.fits_piece import read_fits_piece
from exobeam.transforms.lightcurves.products import known_products
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero
from exobeam.user_code import blamed_on

Span = tuple[float, float]


def read_piece(
    path: str,
    settings: LightCurveSettings,
    limits: Limits,
    *,
    mission: str | None = None,
    centroids: bool = False,
) -> Piece:
    """Read one file of any product. `mission` supplies a CSV's time system and quality flags."""
    try:
        data = read_whole(path, "file", limits.max_file_bytes)
        for name, product in known_products(settings).items():
            if product.read and product.star_in(os.path.basename(path)) is not None:
                return _read_own_product(name, product.read, data, path)
        if path.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
            return read_csv_piece(data, path, mission, settings, limits)
    except InputError as error:
        raise LightCurveError(str(error).removeprefix("file ")) from None
    return read_fits_piece(data, path, settings, centroids=centroids)


def _read_own_product(
    name: str, read: Callable[[bytes, str], tuple[Any, Any]], data: bytes, path: str
) -> Piece:
    with blamed_on(f"{path}: the product {name}", PlugInError):
        time, flux = (np.array(values, np.float64) for values in read(data, path))
    if time.ndim != 1 or time.shape != flux.shape:
        raise LightCurveError(
            f"{path}: the product {name} gave times of shape {time.shape} and flux of {flux.shape}"
        )
    if (time < FULL_BJD_ABOVE).any():
        raise LightCurveError(
            f"{path}: the product {name} must give times as full BJD, and gave {np.nanmin(time):g}"
        )
    return Piece(path, name, None, None, from_zero(time, ZERO_BJD["bjd"]), flux, "flux")


def usable_files(files: Sequence[FoundFile], settings: LightCurveSettings) -> list[FoundFile]:
    """The files that the settings do not already rule out by name."""
    return [
        file
        for file in files
        if file.injected_group == settings.injected_group
        and (file.product is None or file.product in settings.products)
    ]


def read_light_curve(
    star: StarId,
    files: Sequence[FoundFile],
    settings: LightCurveSettings,
    limits: Limits,
    *,
    centroids: bool = False,
) -> LightCurve:
    """Read a star's files. A bad one fails the star, since the rest would give another example.

    The exception is a file with no usable point, which the archives do hold: it is left out.
    """
    candidates, skipped, unwanted, points = [], [], [], 0
    for file in files:
        piece = read_piece(file.path, settings, limits, mission=star.mission, centroids=centroids)
        if piece.star not in (None, star, StarId(OTHER, star.id)):
            raise LightCurveError(f"{file.path} is the wrong star's: it holds {piece.star}, not {star}")
        if piece.product not in settings.products:
            unwanted.append(f"{file.path} is {piece.product}, which light_curves.products leaves out")
        elif settings.segments is not None and piece.segment not in (*settings.segments, None):
            unwanted.append(f"{file.path} is not in light_curves.segments")
        elif piece.finite().time.size:
            candidates.append(piece)
            if (points := points + piece.time.size) > limits.max_points_per_star:
                raise LightCurveError(
                    f"{file.path} takes {star} past {limits.max_points_per_star:,} points "
                    "(limits.max_points_per_star)"
                )
        else:
            skipped.append(f"{file.path} has no usable point: {piece.flux_column} is all NaN or flagged")
    if not candidates:
        raise LightCurveError("; ".join(skipped or unwanted[:1] or [f"{star} has no files"]))

    candidates.sort(key=lambda x: (settings.products.index(x.product), -x.release, x.path))
    chosen: list[tuple[Span, Piece]] = []
    for piece in candidates:
        time = piece.finite().time
        span = (float(time.min()), float(time.max()))
        if not any(_is_covered(piece, span, *other) for other in chosen):
            piece.check()
            # The finite points are kept for the next step, so a change in place would be lost.
            piece.time.flags.writeable = piece.flux.flags.writeable = False
            chosen.append((span, piece))
    chosen.sort(key=lambda item: item[0])
    return LightCurve(star, tuple(piece for _, piece in chosen), tuple(skipped))


def _is_covered(piece: Piece, span: Span, better_span: Span, better: Piece) -> bool:
    """Whether `piece` repeats the time of one that is already chosen."""
    shared = min(span[1], better_span[1]) - max(span[0], better_span[0])
    if shared < 0:
        return False
    same_segment = piece.segment is not None and piece.segment == better.segment
    if piece.product == better.product and not same_segment and shared < 0.9 * (span[1] - span[0]):
        raise LightCurveError(f"{piece.path} and {better.path} partly overlap in time")
    return True
