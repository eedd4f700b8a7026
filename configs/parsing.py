"""Parses YAML and JSON into plain values. It refuses repeated keys, and input that is too large or deep."""

import json
import re
from collections.abc import Iterable
from typing import Any

import yaml

from exobeam.errors import SettingsError

MAX_CONFIG_BYTES = 16 * 2**20
MAX_NESTING = 20
MAX_VALUES = 1_000_000

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Reads YAML's numbers as people mean them: `1e-3` is a float, and `000757450` is not octal."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return super().construct_mapping(node, deep)


# Of YAML's rules for guessing a value's type, keep only these three. Numbers get the rules below.
_Loader.yaml_implicit_resolvers = {
    first_character: [
        (tag, pattern) for tag, pattern in resolvers if tag.removeprefix(_TAG) in ("bool", "null", "merge")
    ]
    for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
# `757450_1` is an event id, so an underscore separates thousands only before a group of three digits.
_Loader.add_implicit_resolver(_TAG + "int", re.compile(r"[-+]?\d+(_\d{3})*$"), "-+0123456789")
_Loader.add_implicit_resolver(
    _TAG + "float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), "-+.0123456789"
)
_Loader.add_constructor(_TAG + "int", lambda loader, node: int(node.value))


def parse(text: str, source: str) -> Any:
    """Returns the value of YAML or JSON `text`. `source` names the text in error messages."""
    try:
        value = _parse_json_or_yaml(text)
        _check_size(value)
    except RecursionError:
        raise SettingsError(f"{source}: nested deeper than {MAX_NESTING} levels") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SettingsError(f"{source}{line}: not valid YAML or JSON: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{source}: {error}") from None
    return value


def _parse_json_or_yaml(text: str) -> Any:
    try:
        without_comments = re.sub(r"(?m)^\s*//.*", "", text)
        return json.loads(without_comments, object_pairs_hook=_unique_pairs)
    except json.JSONDecodeError:
        pass
    # Editors and web pages bring tabs and no-break spaces, which YAML forbids in indentation.
    text = text.replace("\xa0", " ")
    text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(8), text)
    text = re.sub(r"(?m)(?<=:)\t+|[ \t]+$", " ", text)  # Tabs after a colon or at the end of a line.
    return yaml.load(text, Loader=_Loader)


def _unique_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(key for key, _ in pairs)
    return dict(pairs)


def _refuse_repeats(keys: Iterable[str]) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise ValueError(f"the key {key} is given twice")
        seen.add(key)


def _check_size(value: Any) -> None:
    """Raises ValueError if a value is nested too deeply or holds too many values.

    It walks level by level, so that YAML aliases that multiply or loop are caught early.
    """
    level, total = [value], 0
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        total += sum(map(len, containers))
        if total > MAX_VALUES:
            raise ValueError(f"holds more than {MAX_VALUES:,} values")
        if not containers:
            return
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise ValueError(f"nested deeper than {MAX_NESTING} levels")
