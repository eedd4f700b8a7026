"""`exobeam inspect`: what a table, light curves, a dataset or a model holds."""

import os
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.errors import InputError
from exobeam.pipelines.inspect.files import light_curve_summary, table_summary
from exobeam.pipelines.inspect.folders import folder_summary, holds_records, records_summary
from exobeam.pipelines.inspect.light_curves import light_curves_summary
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.file_index import TEXT_SUFFIXES
from exobeam.transforms.lightcurves.fits import primary_header
from exobeam.transforms.lightcurves.table_piece import NoTimeColumnError


def inspect(path: storage.PathLike, *, config: Config = None) -> dict[str, Any]:
    """Summarise an event table, light curves, a dataset, a model or another output of exobeam's.

    Args:
        path: a table, a light-curve file, a folder of light curves, a TFRecord file or a folder of them,
            a model's folder, or the output folder of `search`, `vet`, `find` or `completeness`.
        config: a preset's name, a config file or `Settings`, which says how tables and light curves are
            read; the default settings if omitted.

    Returns:
        A dictionary of plain values. Its key `type` says what was recognised, and the other keys depend on
        that.

    Raises:
        InputError: the path does not exist, or what it holds cannot be recognised or read.

    Example:
        >>> exobeam.inspect("tces.csv")["type"]
        'event table'
    """
    settings = load_settings(config)
    full_path = storage.canonical(path)
    if storage.exists(full_path) or _is_broken_link(full_path):
        if holds_records(full_path):
            return records_summary({os.path.basename(full_path): [full_path]})
        return _file_summary(full_path, settings)
    return folder_summary(full_path) or light_curves_summary(full_path, settings)


def _is_broken_link(path: str) -> bool:
    return os.path.islink(path) and not os.path.exists(path)


def _file_summary(path: str, settings: Settings) -> dict[str, Any]:
    """Summarise a file as an event table or as a light curve, whichever it can be read as.

    If it is neither, the error that is raised is the one for the kind of file that it more resembles.
    """
    name = path.lower().removesuffix(".gz")
    is_fits = name.endswith((".fits", ".fit", ".fts")) or primary_header(read_start(path, 2**16))
    errors: dict[Any, InputError] = {}
    readers = (light_curve_summary, table_summary) if is_fits else (table_summary, light_curve_summary)
    for reader in readers:
        try:
            return reader(path, settings)
        except InputError as error:
            errors[reader] = error
    lacks_time_column = isinstance(errors[light_curve_summary], NoTimeColumnError)
    has_times = name.endswith(TEXT_SUFFIXES) and not lacks_time_column
    if is_fits or (has_times and not _mentions_period(path)):
        raise errors[light_curve_summary]
    raise errors[table_summary]


def _mentions_period(path: str) -> bool:
    """Whether the file's start has the word `period` outside comments, as an event table's header does."""
    lines = read_start(path, 2**16).replace(b"\0", b"").lower().splitlines()
    return any(b"period" in line for line in lines if not line.startswith(b"#"))
