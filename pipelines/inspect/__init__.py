"""`exobeam inspect`: what a table, a light-curve file, a dataset or a model holds."""

from typing import Any

from exobeam import storage
from exobeam.configs import Config, load_settings
from exobeam.configs import Settings as Settings
from exobeam.configs.labels import SCHEMES_BY_FEATURE as SCHEMES_BY_FEATURE
from exobeam.configs.manifest import MANIFEST as MANIFEST
from exobeam.configs.manifest import FeatureSpec as FeatureSpec
from exobeam.configs.model_card import CARD as CARD
from exobeam.configs.model_card import CARD_IN_EXPORT as CARD_IN_EXPORT
from exobeam.configs.model_card import STAR_FEATURES as STAR_FEATURES
from exobeam.configs.model_card import read_card as read_card
from exobeam.configs.shard_sets import open_shard_set as open_shard_set
from exobeam.errors import InputError
from exobeam.errors import LightCurveError as LightCurveError
from exobeam.pipelines.inspect.files import light_curve_summary, table_summary
from exobeam.pipelines.inspect.folders import folder_summary
from exobeam.transforms.events.table import read_event_table as read_event_table
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.fits import primary_header
from exobeam.transforms.lightcurves.reading import check_points as check_points
from exobeam.transforms.lightcurves.reading import read_piece as read_piece
from exobeam.transforms.missions import to_bjd as to_bjd
from exobeam.transforms.records.example import decode_example as decode_example
from exobeam.transforms.records.example import first_value as first_value
from exobeam.transforms.records.example import spec_of as spec_of
from exobeam.transforms.records.tfrecord import read_records as read_records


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
