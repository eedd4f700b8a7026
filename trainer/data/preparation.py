"""How the training data were prepared, which a model must record in order to repeat it."""

import logging
from typing import Any

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.embedding_model import EmbeddingModel
from exobeam.configs.model_card import Schema
from exobeam.configs.plug_ins import changed_plug_ins, plug_in_records
from exobeam.configs.source_record import SourceRecord
from exobeam.configs.views import EMBEDDING_MODEL, EMBEDDING_VIEWS
from exobeam.errors import DatasetError
from exobeam.trainer.data.records import LocalDatasets

_log = logging.getLogger(__name__)


def preprocessing_of(data: LocalDatasets, settings: Settings) -> dict[str, Any]:
    """Returns the preprocessing settings of the first dataset that exobeam prepared.

    If it prepared none of them, they are taken from `settings`. Datasets whose global or local views
    differ are refused, and any other difference is logged as a warning.
    """
    prepared = []
    for dataset in data.sets:
        if dataset_settings := dataset.settings():
            prepared.append((dataset.folder, dataset_settings.preprocessing()))
    if not prepared:
        return settings.preprocessing()
    first_folder, first = prepared[0]
    for folder, other in prepared[1:]:
        if other == first:
            continue
        if any(other["views"][view] != first["views"][view] for view in ("global_view", "local_view")):
            raise DatasetError(f"{folder} and {first_folder} were prepared with different views")
        _log.warning(
            "%s was prepared differently from %s, whose settings the export keeps.", folder, first_folder
        )
    return first


def plug_ins_of(data: LocalDatasets, settings: Settings) -> dict[str, SourceRecord]:
    """Returns the plug-ins' source records from when the data were prepared, even if it has changed since."""
    manifests = [dataset.manifest for dataset in data.sets if dataset.manifest and dataset.settings()]
    records: dict[str, SourceRecord] = {}
    for manifest in manifests:
        if changed := changed_plug_ins(records, manifest.plug_ins):
            raise DatasetError(f"{data} were prepared with different source for the plug-in {changed[0]}")
        records |= manifest.plug_ins
    return records if manifests else plug_in_records(settings)


def wavenet_of(data: LocalDatasets, schema: Schema) -> EmbeddingModel | None:
    """Returns the WaveNet that gave the data's embeddings, if the model reads them."""
    for dataset in data.sets:
        settings = dataset.settings()
        if settings and settings.views.embedding.model_dir and schema.views.keys() & set(EMBEDDING_VIEWS):
            options, own_copy = settings.views.embedding, storage.join(dataset.folder, EMBEDDING_MODEL)
            if storage.exists(own_copy):
                options = options.model_copy(update={"model_dir": own_copy})
            wavenet = EmbeddingModel.read(options)
            if wavenet.sha256 != plug_ins_of(data, settings)[wavenet.import_path].sha256:
                raise DatasetError(f"{wavenet.path} is not the WaveNet that {data} was prepared with")
            return wavenet
    return None
