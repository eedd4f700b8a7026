"""A user's own views, scalars, detrender and products: their source, and the record kept of it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from exobeam.configs.loading import settings_of_set
from exobeam.configs.model import BUILT_IN_ARCHITECTURES
from exobeam.configs.settings import Settings
from exobeam.errors import InputError, SettingsError
from exobeam.user_code import UserCode, load_object


class SourceRecord(BaseModel, frozen=True):
    """What a dataset or a model keeps of the source behind a `module:name`."""

    sha256: str
    folder: str

    @classmethod
    def of(cls, code: UserCode) -> "SourceRecord":
        return cls(sha256=code.sha256, folder=code.folder)


def plug_in_names(settings: Settings) -> list[str]:
    """Each `module:name` that takes part in turning light curves into a model's inputs."""
    views = settings.views
    named = [*settings.light_curves.products, settings.processing.normalize_method]
    named += [x.function for x in (*views.custom.values(), *views.custom_scalars.values())]
    named += [x for name in settings.sets for x in plug_in_names(settings_of_set(settings, name))]
    return sorted({name for name in named if ":" in name})


def load_plug_ins(
    settings: Settings, trained_with: Mapping[str, SourceRecord] | None = None
) -> list[UserCode]:
    """Find and import the plug-ins that the settings name.

    Args:
        trained_with: a model's records. Source that differs from them is refused.

    Raises:
        InputError: one cannot be found or imported, or is not what the model was trained with.
    """
    found = []
    for name in (*plug_in_names(settings), *sorted(x.function for x in settings.vetting.custom.values())):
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
        found.append(code)
    return found


def plug_in_records(settings: Settings) -> dict[str, SourceRecord]:
    """Those that shape a model's inputs. A vetting test does not, so editing one must not outdate a model."""
    names = plug_in_names(settings)
    return {x.import_path: SourceRecord.of(x) for x in load_plug_ins(settings) if x.import_path in names}


def changed_plug_ins(old: Mapping[str, SourceRecord], new: Mapping[str, SourceRecord]) -> list[str]:
    """The plug-ins that both name, with different source."""
    return [name for name in old if name in new and old[name].sha256 != new[name].sha256]


def find_training_code(import_path: str, settings: Settings) -> UserCode:
    """The source of a user's own model or exporter."""
    return UserCode.find(import_path, _code_folders(settings))


def load_training_code(import_path: str, settings: Settings, what: str) -> Any:
    """A user's own model function or exporter class."""
    find_training_code(import_path, settings).install(keep_imported=True)
    return load_object(import_path, what)


def model_code_hash(settings: Settings) -> str | None:
    """The hash of the source of a user's own model; None for a built-in one."""
    name = settings.model.architecture
    return None if name in BUILT_IN_ARCHITECTURES else find_training_code(name, settings).sha256


def _code_folders(settings: Settings) -> list[str | None]:
    return [settings.training.code_dir, settings.paths.code_dir]
