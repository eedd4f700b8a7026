"""Prints docs/reference/settings.md from the settings' types. Run it with `make docs`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import get_args, get_origin

from pydantic_core import to_jsonable_python

from exobeam.configs import Settings
from exobeam.configs.fields import Section

INTRODUCTION = """# Settings

<!-- Written by `make docs`. Edit the types in configs/ instead. -->

Every command takes `--config PRESET_OR_FILE` (YAML or JSON) and any number of
`--set dotted.key=value`. All errors are reported together, before any work starts.

```yaml
extends: astronet        # a preset or another file; `default` if left out
training:
  num_steps: 5000        # clears the preset's num_epochs
  save_checkpoints_secs: 10m
```

- A duration is a number in the key's own unit, or text such as `90s`, `10m`, `1h30m` or `2d`.
- A relative path counts from the folder that the command runs in; `extends` counts from the file.
- Sections merge with the preset's. In a file, a mapping of free names (`model.views`, `exporters`,
  `sets`) replaces the preset's; `--set` changes one entry.
- A config may be 16 MB, 20 levels deep and hold a million values.

| preset | for |
|---|---|
| `default` | the values below: masked detrending, diagnostic views, and a model that reads them |
| `astronet` | Shallue & Vanderburg's recipe and network, exactly |
| `fast` | the default data, and a small network on the two main views |
| `built-in` | the built-in model's preprocessing and design, to fine-tune it |
| `tess` | the same, with a sound training set made from a TOI table |
| `star-classes` | classes of whole light curves, for `sequences` and `train` |
| `kepler-dr24`, `tess-triage`, `tess-vetting` | three [public sets of records](benchmarks.md#models) |
| `wavenet` | a [model of whole light curves](../how-to/train-a-model.md#model-whole-light-curves) |
"""


def meanings(section: type[Section]) -> dict[str, str]:
    """The string under each setting, its base classes' included."""
    found = {}
    for owner in reversed(section.__mro__[: section.__mro__.index(Section)]):
        definition = ast.parse(inspect.getsource(owner)).body[0]
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = text
    return found


def rows(section: type[Section], prefix: str, defaults: Section | None = None) -> Iterator[str]:
    for name in section.model_fields:
        yield from rows_of_field(section, name, prefix + name, defaults)


def rows_of_field(owner: type[Section], name: str, key: str, defaults: Section | None) -> Iterator[str]:
    """`defaults` is the owner's default instance, if it has one. Its values may differ from its class's."""
    field = owner.model_fields[name]
    kind = field.annotation
    value = getattr(defaults, name) if defaults else field.get_default(call_default_factory=True)
    if isinstance(kind, type) and issubclass(kind, Section):
        yield from rows(kind, f"{key}.", None if field.is_required() else value)
        return
    default = "required"
    if not field.is_required():
        value = to_jsonable_python(value)
        default = f"`{json.dumps(list(value) if value and isinstance(value, dict) else value)}`"
    yield f"| `{key}` | {default} | {' '.join(meanings(owner).get(name, '').split())} |"
    if get_origin(kind) is dict:
        for option in (get_args(kind)[1], *get_args(get_args(kind)[1])):
            if isinstance(option, type) and issubclass(option, Section):
                yield from rows(option, f"{key}.NAME.")


if __name__ == "__main__":
    print(INTRODUCTION, end="")
    for heading in Settings.model_fields:
        print(f"\n## {heading}\n\n| key | default | meaning |\n|---|---|---|")
        print("\n".join(rows_of_field(Settings, heading, heading, None)))
