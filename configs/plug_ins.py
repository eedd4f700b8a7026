"""Finds and loads the user's code that the settings name, and records a hash of its source."""

from collections.abc import Mapping
from typing import Any

from exobeam.configs.embedding_model import EmbeddingModel
from exobeam.configs.loading import settings_of_set
from exobeam.configs.model import BUILT_IN_ARCHITECTURES
from exobeam.configs.settings import Settings
from exobeam.configs.source_record import SourceRecord
from exobeam.errors import InputError, SettingsError
from exobeam.user_code import UserCode, load_object


def plug_in_names(settings: Settings) -> list[str]:
    """Returns each `module:name` that takes part in turning light curves into a model's inputs."""
    views = settings.views
    names = [*settings.light_curves.products, settings.processing.normalize_method]
    names += [feature.function for feature in (*views.custom.values(), *views.custom_scalars.values())]
    for set_name in settings.sets:
        names += plug_in_names(settings_of_set(settings, set_name))
    return sorted({name for name in names if ":" in name})


def load_plug_ins(
    settings: Settings, trained_with: Mapping[str, SourceRecord] | None = None
) -> list[UserCode | EmbeddingModel]:
    """Imports the plug-ins that the settings name, vetting tests included, and returns their source.

    The WaveNet of `views.embedding` counts as one.

    Args:
        settings: the settings that name them.
        trained_with: the records in a model's card. A plug-in whose source differs from them is refused.

    Raises:
        InputError: a plug-in cannot be found or imported, or is not what the model was trained with.
    """
    vetting_tests = sorted(test.function for test in settings.vetting.custom.values())
    loaded: list[UserCode | EmbeddingModel] = []
    for name in (*plug_in_names(settings), *vetting_tests):
        record = (trained_with or {}).get(name)
        code = UserCode.find(name, _code_folders(settings))
        if not code.modules:
            raise SettingsError(
                f"the plug-in {name} was not found: put it in a .py file on Python's path, in the current "
                "folder, or in paths.code_dir"
            )
        if record and record.sha256 != code.sha256:
            raise InputError(
                f"the plug-in module {name.partition(':')[0]} in {code.folder} is not the source that the "
                f"model was trained with (its hash is {code.sha256[:12]}, and was {record.sha256[:12]}). Any "
                "edit to the file counts: restore it, or prepare again and train with --overwrite"
            )
        code.install()
        load_object(name, f"the plug-in {name}", SettingsError)
        loaded.append(code)
    if settings.views.embedding.model_dir:
        loaded.append(wavenet := EmbeddingModel.read(settings.views.embedding))
        record = (trained_with or {}).get(wavenet.import_path)
        if record and record.sha256 != wavenet.sha256:
            raise InputError(f"{wavenet.path} is not the WaveNet that the model's data were prepared with")
        wavenet.install()
    return loaded


def plug_in_records(settings: Settings) -> dict[str, SourceRecord]:
    """Returns the records of the plug-ins that shape a model's inputs.

    Vetting tests are left out, so that editing one does not make a model out of date.
    """
    names = *plug_in_names(settings), EmbeddingModel.import_path
    loaded = (code for code in load_plug_ins(settings) if code.import_path in names)
    return {code.import_path: SourceRecord(sha256=code.sha256, folder=code.folder) for code in loaded}


def changed_plug_ins(old: Mapping[str, SourceRecord], new: Mapping[str, SourceRecord]) -> list[str]:
    """Returns the names of the plug-ins that are in both records, but with different source."""
    return [name for name in old if name in new and old[name].sha256 != new[name].sha256]


def find_training_code(import_path: str, settings: Settings) -> UserCode:
    """Reads the source of a user's own model or exporter, without running it."""
    return UserCode.find(import_path, _code_folders(settings))


def load_training_code(import_path: str, settings: Settings, what: str) -> Any:
    """Imports and returns a user's own model function or exporter class. `what` names it in errors."""
    find_training_code(import_path, settings).install(keep_imported=True)
    return load_object(import_path, what)


def model_code_hash(settings: Settings) -> str | None:
    """Returns the hash of the source of a user's own model, or None for a built-in architecture."""
    name = settings.model.architecture
    return None if name in BUILT_IN_ARCHITECTURES else find_training_code(name, settings).sha256


def _code_folders(settings: Settings) -> list[str | None]:
    return [settings.training.code_dir, settings.paths.code_dir]
