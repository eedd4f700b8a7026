"""Reads a star's files into its light curve, checking each and keeping one product for any given time."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from exobeam.configs.inputs import LightCurveSettings, Limits
from exobeam.configs.missions import OTHER
from exobeam.errors import InputError, LightCurveError, PlugInError
from exobeam.transforms.files import read_whole
from exobeam.transforms.lightcurves.curve import LightCurve, Piece, UnusedFile
from exobeam.transforms.lightcurves.file_index import TEXT_SUFFIXES, FoundFile
from exobeam.transforms.lightcurves.fits_piece import PlainTableError, UnknownProductError, read_fits_piece
from exobeam.transforms.lightcurves.flux_units import could_be_magnitudes, refuse_magnitudes
from exobeam.transforms.lightcurves.merging import in_time_order, merge_files
from exobeam.transforms.lightcurves.photometry import piece_from_pixels
from exobeam.transforms.lightcurves.pixel_file import PixelFile, is_pixel_file
from exobeam.transforms.lightcurves.product_choice import choose_products
from exobeam.transforms.lightcurves.products import known_products
from exobeam.transforms.lightcurves.table_piece import NoLightCurveError, NoTimeColumnError, read_table_piece
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero
from exobeam.user_code import report_user_errors


def read_piece(
    path: str,
    settings: LightCurveSettings,
    limits: Limits,
    *,
    mission: str | None = None,
    centroids: bool = False,
    errors: bool = False,
    position: tuple[float, float] | None = None,
) -> Piece:
    """Reads one file of any product. `mission` supplies a CSV's time system and quality flags.

    `position` is the star's, if the file is a cutout that is not centred on it.
    """
    try:
        if is_pixel_file(path):
            return piece_from_pixels(PixelFile(path, limits, position), settings)
        is_text = path.lower().endswith(TEXT_SUFFIXES)
        data = read_whole(
            path, "file", limits.max_file_bytes, limits.max_points_per_star if is_text else None
        )
        for name, product in known_products(settings).items():
            if product.read and product.star_id_from_name(os.path.basename(path)) is not None:
                return _read_plug_in_product(name, product.read, data, path)
        if is_text:
            return read_table_piece(data, path, mission, settings, limits, errors=errors)
        if is_pixel_file(path, data[: 2**16]):
            return piece_from_pixels(PixelFile(path, limits, position), settings)
        with suppress(PlainTableError):
            return read_fits_piece(data, path, settings, centroids=centroids, errors=errors)
        return read_table_piece(data, path, mission, settings, limits, errors=errors)
    except (NoTimeColumnError, UnknownProductError):
        raise
    except InputError as error:
        raise LightCurveError(str(error).removeprefix("file ")) from None


def _read_plug_in_product(
    name: str, read: Callable[[bytes, str], tuple[Any, Any]], data: bytes, path: str
) -> Piece:
    with report_user_errors(f"{path}: the product {name}", PlugInError):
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


def why_ruled_out(file: FoundFile, settings: LightCurveSettings) -> str:
    """Returns why the settings leave a file out, judged from its name alone; empty if they do not."""
    if file.injected_group != settings.injected_group:
        return (
            f"it has {file.injected_group or 'no'} injections, and light_curves.injected_group is "
            f"{settings.injected_group or 'not set'}"
        )
    if file.product is not None and file.product not in settings.products:
        return f"it is {file.product}, which light_curves.products leaves out"
    return ""


def usable_files(files: Sequence[FoundFile], settings: LightCurveSettings) -> list[FoundFile]:
    return [file for file in files if not why_ruled_out(file, settings)]


def read_light_curve(
    star: StarId,
    files: Sequence[FoundFile],
    settings: LightCurveSettings,
    limits: Limits,
    *,
    centroids: bool = False,
    errors: bool = False,
) -> LightCurve:
    """Reads a star's files into one light curve.

    A damaged file fails the whole star, because the remaining files would give a different example. A file
    that is sound but of no use is left out, and is listed in the curve's `unused`.
    """
    pieces, unused, points = [], [], 0
    for file in files:
        try:
            piece = read_piece(
                file.path,
                settings,
                limits,
                mission=star.mission,
                centroids=centroids,
                errors=errors,
                position=file.position,
            )
        except (UnknownProductError, NoLightCurveError) as error:
            unused.append(UnusedFile(file.path, "it" + str(error).removeprefix(file.path), is_faulty=True))
            continue
        expected_id = file.catalogue_id or star.id
        if piece.star not in (None, StarId(star.mission, expected_id), StarId(OTHER, expected_id)):
            raise LightCurveError(f"{file.path} is the wrong star's: it holds {piece.star}, not {star}")
        if left_out := _why_left_out(piece, settings):
            unused.append(left_out)
            continue
        pieces.append(in_time_order(piece))
        points += piece.time.size
        if points > limits.max_points_per_star:
            raise LightCurveError(
                f"{file.path} takes {star} past {limits.max_points_per_star:,} points "
                "(limits.max_points_per_star)"
            )
    if not pieces:
        reasons = [left_out for left_out in unused if left_out.is_faulty] or unused[:1]
        raise LightCurveError("; ".join(map(str, reasons)) or f"{star} has no files")

    chosen, superseded = choose_products(_best_first(pieces, settings))
    for piece in chosen:
        piece.check()
        # The next step uses the cached finite points, so it would not see a change made in place.
        piece.time.flags.writeable = piece.flux.flags.writeable = False
    return LightCurve(star, tuple(chosen), (*unused, *superseded))


def _why_left_out(piece: Piece, settings: LightCurveSettings) -> UnusedFile | None:
    """Returns an UnusedFile if the settings exclude the piece or it has no usable point, and else None."""
    if piece.product not in settings.products:
        return UnusedFile(piece.path, f"it is {piece.product}, which light_curves.products leaves out")
    if settings.segments is not None and piece.segment not in (*settings.segments, None):
        return UnusedFile(piece.path, "it is not in light_curves.segments")
    if not piece.finite().time.size:
        reason = f"it has no usable point: {piece.flux_column} is all NaN or flagged"
        return UnusedFile(piece.path, reason, is_faulty=True)
    return None


def _best_first(pieces: Sequence[Piece], settings: LightCurveSettings) -> list[Piece]:
    """Returns the pieces in order of preference: by product, and then with the newest release first.

    Files that name a quarter, campaign or sector compete for it. Files that name none are parts of one
    light curve, so those of each product are merged first.
    """
    candidates = [piece for piece in pieces if piece.segment is not None]
    without_segment = [piece for piece in pieces if piece.segment is None]
    for product in dict.fromkeys(piece.product for piece in without_segment):
        parts = [piece for piece in without_segment if piece.product == product]
        check_units(parts)
        candidates += merge_files(parts, join=settings.join_files)
    return sorted(
        candidates, key=lambda piece: (settings.products.index(piece.product), -piece.release, piece.path)
    )


def check_units(pieces: Sequence[Piece]) -> None:
    """Refuses flux that lies around zero or seems to be magnitudes, before files' levels are compared."""
    for piece in pieces:
        piece.check()
    unstated = [piece.finite() for piece in pieces if not piece.unit_is_stated]
    # One night may show no transit, so all that could be magnitudes are judged together.
    if suspects := [piece for piece in unstated if could_be_magnitudes(piece.flux)]:
        series = [(piece.time, piece.flux) for piece in suspects]
        refuse_magnitudes(series, suspects[0].path, suspects[0].product)
