"""From a preset or file, plus overrides, to checked settings."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from exobeam import storage, text
from exobeam.configs.earlier_releases import as_it_was_meant, is_stored_config
from exobeam.configs.fields import Section
from exobeam.configs.parsing import MAX_CONFIG_BYTES, parse
from exobeam.configs.processing import SPLINE_ARGUMENTS, ProcessingSettings
from exobeam.configs.settings import Settings
from exobeam.errors import SettingsError, did_you_mean

Config = Settings | storage.PathLike | None
Overrides = Sequence[str] | Mapping[str, Any]

_PRESETS = Path(__file__).parent / "presets"
_SECTIONS_OF_A_SET = {"events", "validation", "labels", "light_curves", "processing", "injection"}


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.yaml"))


def load_settings(config: Config = None, overrides: Overrides = ()) -> Settings:
    """Resolve and check settings, reporting every error at once.

    Args:
        config: a preset's name, a YAML or JSON file, or settings. A file starts from the preset
            or file under its key `extends`, or else from `default`.
        overrides: `dotted.key=value` strings, or a mapping of dotted keys to values.
    """
    if isinstance(config, Settings):
        values = config.model_dump()
    else:
        values = _resolve(os.fspath(config or "default"), chain=())
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_split, overrides)
    layer: dict[str, Any] = {}
    for key, value in pairs:
        _assign(layer, key.split("."), copy.deepcopy(value))
    _merge(values, layer, Settings, replace_mappings=False)
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        lines = list(dict.fromkeys(map(_describe, error.errors())))
        heading = text.plural(len(lines), "error") + " in the settings:"
        raise SettingsError("\n  ".join([heading, *lines])) from None
    for name in settings.sets:
        settings_of_set(settings, name)
    return settings


def settings_of_set(settings: Settings, name: str) -> Settings:
    """The settings under which one of `settings.sets` is prepared."""
    own = settings.sets[name]
    if shared := sorted({key.partition(".")[0] for key in own.settings} - _SECTIONS_OF_A_SET):
        raise SettingsError(
            f"sets.{name}.settings: {', '.join(shared)} cannot differ between sets; "
            f"{', '.join(sorted(_SECTIONS_OF_A_SET))} can"
        )
    paths = {f"paths.{key}": path for key in ("events", "data_dir") if (path := getattr(own, key))}
    try:
        return load_settings(settings.model_copy(update={"sets": {}}), own.settings | paths)
    except SettingsError as error:
        raise SettingsError(f"sets.{name}.settings: {error}") from None


def with_flags(config: Config, flags: Mapping[str, Any]) -> Settings:
    """Settings with a function's own arguments applied, by dotted key; None and False are unset."""
    given = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in flags.items()
        if value is not None and value is not False
    }
    return load_settings(config, given)


def _resolve(name: str, chain: tuple[str, ...]) -> dict[str, Any]:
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
    if is_stored_config(layer):
        layer = as_it_was_meant(layer)
    parent = layer.pop("extends", None)
    values = _resolve(str(parent), (*chain, path)) if parent else Settings().model_dump()
    nested: dict[str, Any] = {}
    for key, value in layer.items():
        _assign(nested, str(key).split("."), value)
    _merge(values, nested, Settings, replace_mappings=True)
    return values


def _split(override: str) -> tuple[str, Any]:
    key, equals, value = override.partition("=")
    if not equals or not key.strip():
        raise SettingsError(f"--set takes dotted.key=value, got {override!r}")
    if value.strip() == ",":  # A decimal mark, and not valid YAML.
        return key.strip(), ","
    return key.strip(), parse(value, f"--set {key}")


def _assign(values: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    if isinstance(value, dict) and isinstance(values.get(keys[-1]), dict):
        value = values[keys[-1]] | value
    values[keys[-1]] = value


def _merge(base: dict[str, Any], layer: dict[str, Any], kind: Any, replace_mappings: bool) -> None:
    """Lay `layer` over `base`. Sections merge; in a file, a mapping of free names is replaced."""
    section = _section(kind)
    for pair in section.alternatives if section else ():
        if any(layer.get(key) is not None for key in pair):
            base.update(dict.fromkeys(pair))
    if (
        section is ProcessingSettings
        and base.get("normalize_method") == "adaptive"
        and isinstance(given := layer.get("normalize_args"), dict)
    ):
        # These were given for the spline, which was the default, and they would do nothing without it.
        base["normalize_method"] = "spline" if given.keys() & SPLINE_ARGUMENTS else "adaptive"
    for key, value in layer.items():
        child = _child(kind, key)
        if value is None and section and _section(child):
            continue  # A heading with nothing under it.
        mergeable = _section(child) or not replace_mappings
        if mergeable and isinstance(value, dict) and isinstance(base.get(key), dict):
            _merge(base[key], value, child, replace_mappings)
        else:
            base[key] = value


def _section(kind: Any) -> type[Section] | None:
    if get_origin(kind) is dict:
        return None
    options = (kind, *get_args(kind))
    return next((x for x in options if isinstance(x, type) and issubclass(x, Section)), None)


def _child(kind: Any, key: Any) -> Any:
    if section := _section(kind):
        return section.model_fields[key].annotation if key in section.model_fields else None
    return get_args(kind)[1] if get_origin(kind) is dict else None


def _dotted_keys(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        if child := _section(field.annotation):
            yield from _dotted_keys(child, f"{prefix}{name}.")


def _describe(error: Any) -> str:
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
    """The nearest key in the same section, or else a key of that name anywhere."""
    kind: Any = Settings
    for part in location[:-1]:
        kind = _child(kind, part)
    section = _section(kind)
    prefix = "".join(f"{part}." for part in location[:-1])
    everywhere = list(_dotted_keys(Settings))
    if same_name := [key for key in everywhere if key.rpartition(".")[2] == location[-1]]:
        return f" Did you mean {' or '.join(same_name)}?"
    if section and (nearest := did_you_mean(location[-1], section.model_fields)):
        return nearest.replace("mean ", f"mean {prefix}")
    return did_you_mean(".".join(location), everywhere)
