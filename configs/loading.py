"""Loads settings from a preset or a file, applies overrides, and checks the result."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from exobeam import storage, text
from exobeam.configs.earlier_releases import is_stored_config, with_earlier_defaults
from exobeam.configs.fields import Section
from exobeam.configs.parsing import MAX_CONFIG_BYTES, parse
from exobeam.configs.processing import SPLINE_ARGUMENTS, ProcessingSettings
from exobeam.configs.settings import Settings
from exobeam.errors import SettingsError, did_you_mean

Config = Settings | storage.PathLike | Mapping[str, Any] | None
Overrides = Sequence[str] | Mapping[str, Any]

_PRESETS = Path(__file__).parent / "presets"
_SECTIONS_A_SET_MAY_CHANGE = {"events", "validation", "labels", "light_curves", "processing", "injection"}


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.yaml"))


def load_settings(config: Config = None, overrides: Overrides = ()) -> Settings:
    """Loads and checks settings, and reports all their errors together.

    Args:
        config: a preset's name, a YAML or JSON file, a dict like such a file, or a `Settings`; by default,
            the preset `default`. A file starts from the preset or file that its key `extends` names, or else
            from `default`.
        overrides: changes to apply on top: a list of `dotted.key=value` strings, as `--set` takes them, or a
            mapping from dotted keys to values.

    Returns:
        The frozen `Settings`, which any function or transform takes as its `config`.

    Raises:
        SettingsError: there is no such preset or file, the file is not valid YAML or JSON, or a key or a
            value is wrong.
        InputError: the file cannot be read, or is not text.

    Example:
        >>> settings = exobeam.load_settings("fast", {"training.num_epochs": 5})
        >>> settings.training.num_epochs
        5
    """
    if isinstance(config, Settings):
        values = config.model_dump()
    elif isinstance(config, Mapping):
        values = _layered(copy.deepcopy(dict(config)), chain=())
    else:
        values = _load_values(os.fspath(config or "default"), chain=())
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_parse_override, overrides)
    layer: dict[str, Any] = {}
    for key, value in pairs:
        _set_nested(layer, key.split("."), copy.deepcopy(value))
    _merge(values, layer, Settings, replace_mappings=False)
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        lines = list(dict.fromkeys(map(_describe_error, error.errors())))
        heading = text.plural(len(lines), "error") + " in the settings:"
        raise SettingsError("\n  ".join([heading, *lines])) from None
    for name in settings.sets:
        settings_of_set(settings, name)  # This raises if the set's own settings are wrong.
    return settings


def settings_of_set(settings: Settings, name: str) -> Settings:
    """Returns the settings with which one of `settings.sets` is prepared."""
    this_set = settings.sets[name]
    changed_sections = {key.partition(".")[0] for key in this_set.settings}
    if forbidden := sorted(changed_sections - _SECTIONS_A_SET_MAY_CHANGE):
        raise SettingsError(
            f"sets.{name}.settings: {', '.join(forbidden)} cannot differ between sets; "
            f"{', '.join(sorted(_SECTIONS_A_SET_MAY_CHANGE))} can"
        )
    paths = {f"paths.{key}": path for key in ("events", "data_dir") if (path := getattr(this_set, key))}
    try:
        return load_settings(settings.model_copy(update={"sets": {}}), this_set.settings | paths)
    except SettingsError as error:
        raise SettingsError(f"sets.{name}.settings: {error}") from None


def load_with_arguments(config: Config, flags: Mapping[str, Any]) -> Settings:
    """Loads `config`, and overrides it with a job's own arguments, which `flags` gives by dotted key.

    An argument that is None or False was not given, and leaves its setting as it is.
    """
    overrides = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in flags.items()
        if value is not None and value is not False
    }
    return load_settings(config, overrides)


def _load_values(name: str, chain: tuple[str, ...]) -> dict[str, Any]:
    """Returns the unchecked values of a preset or file, merged over those of the config that it extends.

    `chain` holds the paths of the files that extend this one, the nearest last.
    """
    if name.lower() in preset_names():
        path = str(_PRESETS / f"{name.lower()}.yaml")
    else:
        path = storage.canonical(name, relative_to=os.path.dirname(chain[-1]) if chain else None)
        if not storage.exists(path):
            raise SettingsError(
                f"{name} is neither a file nor a preset ({', '.join(preset_names())})."
                + did_you_mean(name, preset_names())
            )
    if path in chain:
        raise SettingsError(f"{path} extends itself")
    try:
        data = storage.read_input(path, "config", limit=MAX_CONFIG_BYTES)
    except OverflowError:
        raise SettingsError(f"{path} is larger than {MAX_CONFIG_BYTES // 2**20} MB") from None
    layer = parse(text.decode(data, path), path) or {}
    if not isinstance(layer, dict):
        raise SettingsError(f"{path}: expected sections such as `training:`, got a plain value")
    return _layered(layer, (*chain, path))


def _layered(layer: dict[str, Any], chain: tuple[str, ...]) -> dict[str, Any]:
    """Returns a config's own values, merged over those of the config that it extends."""
    if is_stored_config(layer):
        layer = with_earlier_defaults(layer)
    parent = layer.pop("extends", None)
    values = _load_values(str(parent), chain) if parent else Settings().model_dump()
    nested: dict[str, Any] = {}
    for key, value in layer.items():
        _set_nested(nested, str(key).split("."), value)
    _merge(values, nested, Settings, replace_mappings=True)
    return values


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, value = override.partition("=")
    if not equals or not key.strip():
        raise SettingsError(f"--set takes dotted.key=value, got {override!r}")
    if value.strip() == ",":  # A comma is a value of events.decimal_mark, but is not valid YAML.
        return key.strip(), ","
    return key.strip(), parse(value, f"--set {key}")


def _set_nested(values: dict[str, Any], keys: list[str], value: Any) -> None:
    """Sets `values[a][b]` for the keys `[a, b]`. A dict is merged into any dict that is already there."""
    for key in keys[:-1]:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    if isinstance(value, dict) and isinstance(values.get(keys[-1]), dict):
        value = values[keys[-1]] | value
    values[keys[-1]] = value


def _merge(base: dict[str, Any], layer: dict[str, Any], annotation: Any, replace_mappings: bool) -> None:
    """Updates `base` in place with the values in `layer`.

    Args:
        base: the values so far.
        layer: the values that take precedence.
        annotation: the type that both dicts stand for, such as a `Section` class.
        replace_mappings: whether a mapping with names of the user's choice, such as `model.views`, is
            replaced whole, as in a file, or merged by key, as with `--set`. Sections always merge.
    """
    section = _section_class(annotation)
    for pair in section.alternatives if section else ():
        if any(layer.get(key) is not None for key in pair):
            base.update(dict.fromkeys(pair))
    if section is ProcessingSettings and base.get("normalize_method") == "adaptive":
        # The spline's arguments do nothing without the spline, and configs written for earlier releases
        # rely on it being the default. If the layer names a method too, the loop below applies that.
        arguments = layer.get("normalize_args")
        if isinstance(arguments, dict) and arguments.keys() & SPLINE_ARGUMENTS:
            base["normalize_method"] = "spline"
    for key, value in layer.items():
        value_type = _type_of_key(annotation, key)
        is_section = _section_class(value_type) is not None
        if value is None and section and is_section:
            continue  # A YAML heading with nothing under it changes nothing.
        mergeable = is_section or not replace_mappings
        if mergeable and isinstance(value, dict) and isinstance(base.get(key), dict):
            _merge(base[key], value, value_type, replace_mappings)
        else:
            base[key] = value


def _section_class(annotation: Any) -> type[Section] | None:
    """Returns the `Section` class that a type is, or that is in a union such as `Column | None`."""
    if get_origin(annotation) is dict:
        return None
    for member in (annotation, *get_args(annotation)):
        if isinstance(member, type) and issubclass(member, Section):
            return member
    return None


def _type_of_key(annotation: Any, key: Any) -> Any:
    """Returns the type of the value under `key` in a section or a dict, or None if it is not known."""
    if section := _section_class(annotation):
        return section.model_fields[key].annotation if key in section.model_fields else None
    return get_args(annotation)[1] if get_origin(annotation) is dict else None


def _dotted_keys(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        if child := _section_class(field.annotation):
            yield from _dotted_keys(child, f"{prefix}{name}.")


def _describe_error(error: Any) -> str:
    """Turns one of pydantic's validation errors into a line that starts with the dotted key."""
    # A part with brackets is pydantic's name for a member of a union or a validator, and is not a key.
    location = [str(part) for part in error["loc"] if "[" not in str(part)]
    key = ".".join(location)
    if error["type"] == "extra_forbidden":
        return f"{key}: unknown key.{_suggestion(location)}"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    if error["type"] == "missing":
        return f"{key}: is required"
    if error["type"] == "model_type":
        return f"{key}: expected a section of settings, got {error['input']!r}"
    return f"{key}: {error['msg'].removeprefix('Input ')}, got {error['input']!r}"


def _suggestion(location: list[str]) -> str:
    """Returns a "Did you mean" sentence for an unknown key, or "" if nothing is near.

    It prefers a key of the same name in another section, then a similar key in the same section, then a
    similar key anywhere.
    """
    annotation: Any = Settings
    for part in location[:-1]:
        annotation = _type_of_key(annotation, part)
    section = _section_class(annotation)
    prefix = "".join(f"{part}." for part in location[:-1])
    all_keys = list(_dotted_keys(Settings))
    if same_name := [key for key in all_keys if key.rpartition(".")[2] == location[-1]]:
        return f" Did you mean {' or '.join(same_name)}?"
    if section and (nearest := did_you_mean(location[-1], section.model_fields)):
        return nearest.replace("mean ", f"mean {prefix}")
    return did_you_mean(".".join(location), all_keys)
