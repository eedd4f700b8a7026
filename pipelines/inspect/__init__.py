"""`exobeam inspect`: what a table, a light-curve file, a dataset or a model holds."""

from typing import Any

from exobeam import storage
from exobeam.configs import Config, load_settings
from exobeam.errors import InputError
from exobeam.pipelines.inspect.files import light_curve_summary, table_summary
from exobeam.pipelines.inspect.folders import folder_summary
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.fits import primary_header


def inspect(path: storage.PathLike, *, config: Config = None) -> dict[str, Any]:
    """A summary in plain values. Its key `type` says what was recognised."""
    settings, place = load_settings(config), storage.canonical(path)
    if not storage.exists(place):
        return folder_summary(place)
    readers = [table_summary, light_curve_summary]
    named_fits = place.lower().removesuffix(".gz").endswith((".fits", ".fit"))
    if named_fits or primary_header(read_start(place, 2**16)):
        readers.reverse()
    try:
        return readers[0](place, settings)
    except InputError as error:
        try:
            return readers[1](place, settings)
        except InputError:
            raise error from None
