"""`exobeam inspect`: what a table, light curves, a dataset or a model holds."""

import os
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.errors import InputError
from exobeam.pipelines.inspect.files import light_curve_summary, table_summary
from exobeam.pipelines.inspect.folders import folder_summary
from exobeam.pipelines.inspect.light_curves import light_curves_summary
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.csv_piece import NoTimeColumnError
from exobeam.transforms.lightcurves.finding import TEXT_SUFFIXES
from exobeam.transforms.lightcurves.fits import primary_header


def inspect(path: storage.PathLike, *, config: Config = None) -> dict[str, Any]:
    """A summary in plain values. Its key `type` says what was recognised."""
    settings, place = load_settings(config), storage.canonical(path)
    if storage.exists(place) or (os.path.islink(place) and not os.path.exists(place)):
        return _file_summary(place, settings)
    return folder_summary(place) or light_curves_summary(place, settings)


def _file_summary(path: str, settings: Settings) -> dict[str, Any]:
    """A file is a table or a light curve.

    If it is neither, the reason is that of the one that it resembles.
    """
    name = path.lower().removesuffix(".gz")
    is_fits = name.endswith((".fits", ".fit", ".fts")) or primary_header(read_start(path, 2**16))
    errors: dict[Any, InputError] = {}
    for summary in (table_summary, light_curve_summary)[:: -1 if is_fits else 1]:
        try:
            return summary(path, settings)
        except InputError as error:
            errors[summary] = error
    has_times = name.endswith(TEXT_SUFFIXES) and not isinstance(
        errors[light_curve_summary], NoTimeColumnError
    )
    if is_fits or (has_times and not _names_a_period(path)):
        raise errors[light_curve_summary]
    raise errors[table_summary]


def _names_a_period(path: str) -> bool:
    lines = read_start(path, 2**16).replace(b"\0", b"").lower().splitlines()
    return any(b"period" in line for line in lines if not line.startswith(b"#"))
