"""Prints docs/reference/python-api.md from the docstrings of the public names. Run it with `make docs`."""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any, cast, get_args

import exobeam
from exobeam import errors, notebook, pipelines, plug_ins
from exobeam.configs.missions import ArchiveTree
from exobeam.trainer.exporters import Exporter
from exobeam.trainer.saved_model import Exportable
from exobeam.transforms import beam
from exobeam.transforms.records import recordio

INTRODUCTION = """# Python API

<!-- Written by `make docs`. Edit the docstrings instead. -->

Every name on this page keeps working in later releases. Anything else in the package is internal.
"""
RECORDIO = ("write_dense", "write_sparse", "read_records", "serialize_request", "parse_reply")
METHODS = (
    "select",
    "finite",
    "features",
    "with_features",
    "failures",
    "id",
    "says",
    "phase_days",
    "plot",
    "to_lightkurve",
    "dense",
)
SECTION_TITLES = {"Args": "Arguments", "Attributes": "Fields"}


def exported(module: ModuleType) -> list[Any]:
    return [getattr(module, name) for name in module.__all__]


def result_classes(annotation: Any) -> Iterator[type]:
    """Yields the dataclasses that an annotation names, and those of their public fields."""
    if inspect.isclass(annotation) and dataclasses.is_dataclass(annotation):
        yield annotation
        for field in dataclasses.fields(annotation):
            if not field.name.startswith("_"):
                yield from result_classes(field.type)
    for inner in get_args(annotation):
        yield from result_classes(inner)


def opening_of(module: ModuleType, package: str) -> str:
    """Returns a chapter's opening words, with the arguments and errors that its module's docstring shares."""
    return f"These are in `{package}`. {as_markdown(inspect.getdoc(module) or '')}"


def chapters() -> Iterator[tuple[str, str, list[Any]]]:
    """Yields each chapter's title, its opening words, and the functions and classes in it."""
    functions = [item for item in exported(exobeam) if inspect.isfunction(item)]
    for_notebooks = [item for item in functions if item.__module__.startswith(notebook.__name__)]
    jobs = [item for item in functions if item not in for_notebooks]
    elements = [item for item in exported(beam) if dataclasses.is_dataclass(item)]
    results = [kind for item in functions for kind in result_classes(item.__annotations__["return"])]
    yield "One light curve", opening_of(notebook, "exobeam"), for_notebooks
    yield "Jobs", opening_of(pipelines, "exobeam"), [*jobs, exobeam.Settings]
    yield "Results", "The functions above return these.", [x for x in results if x not in elements]
    transforms = [item for item in exported(beam) if item not in elements]
    yield "Beam transforms", opening_of(beam, beam.__name__), transforms
    fields = [kind for element in elements for kind in result_classes(element)]
    yield "Beam elements", "These are in `exobeam.transforms.beam`. They pass between its transforms.", fields
    yield (
        "Plug-ins",
        "All but the last of these are in `exobeam.plug_ins`.",
        [*exported(plug_ins), ArchiveTree],
    )
    exporting = [Exporter, Exporter.export, Exportable.save]
    yield "Exporters", "These describe what an exporter of your own is given.", exporting
    records = [*(getattr(recordio, name) for name in RECORDIO), recordio.Tensor]
    yield "RecordIO", "These are in `exobeam.transforms.records.recordio`.", records
    classes = [item for item in vars(errors).values() if inspect.isclass(item)]
    yield "Errors", "These are in `exobeam.errors`.", [x for x in classes if issubclass(x, Exception)]


def call_of(item: Any) -> str:
    """Returns how a function or a transform is called, without its annotations. Other classes give ""."""
    if inspect.isclass(item) and (dataclasses.is_dataclass(item) or item.__name__ not in beam.__all__):
        return ""
    signature = inspect.signature(item)
    parameters = [x.replace(annotation=x.empty) for x in signature.parameters.values() if x.name != "self"]
    call = f"{item.__name__}{inspect.Signature(parameters)}"
    return "```python\n" + textwrap.fill(call, 100, subsequent_indent="    ") + "\n```\n\n"


def methods_of(item: Any) -> str:
    """Returns a list of a class's public methods and properties, each with its docstring's summary."""
    lines = []
    for name, member in vars(item).items():
        if name in METHODS and (inspect.isfunction(member) or isinstance(member, property | cached_property)):
            arguments = ""
            if inspect.isfunction(member):
                parameters = list(inspect.signature(member).parameters.values())[1:]
                arguments = str(inspect.Signature([x.replace(annotation=x.empty) for x in parameters]))
            summary = (inspect.getdoc(member) or "").partition("\n\n")[0].replace("\n", " ")
            lines.append(f"- `{name}{arguments}`: {summary}")
    return "\n\n**Methods**\n\n" + "\n".join(lines) if lines else ""


def described_in(docstring: str) -> dict[str, str]:
    """Returns the lines on each argument or field in a docstring, by its name."""
    return {entry[1]: entry[0] for entry in re.finditer(r"(?m)^    (\w+): .*(\n        .*)*", docstring)}


def docstring_of(item: Any, title: str, opening: str) -> str:
    """Returns an item's docstring, with its inherited fields and a link for its shared arguments."""
    docstring = re.sub(r"\n+`help\(.*", "", inspect.getdoc(item) or "")
    own = described_in(docstring)
    if dataclasses.is_dataclass(item):
        inherited: dict[str, str] = {}
        for base in reversed(inspect.getmro(cast(type, item))[1:]):
            inherited |= described_in(inspect.getdoc(base) or "")
        lines = "".join(f"{line}\n" for name, line in inherited.items() if name not in own)
        return docstring.replace("Attributes:\n", f"Attributes:\n{lines}")
    names = inspect.signature(item).parameters if call_of(item) else ()
    undescribed = (
        name for name in names if name not in own and f"`{name}`" not in docstring.partition("Args:")[0]
    )
    if shared := [f"`{name}`" for name in undescribed if f"- `{name}`:" in opening]:
        return f"{docstring}\n\nSee [{title}](#{anchor_of(title)}) for {', '.join(shared)}."
    return docstring


def anchor_of(title: str) -> str:
    return title.lower().replace(" ", "-")


def as_markdown(docstring: str) -> str:
    """Converts the sections of a docstring in Google's style."""

    def convert(section: re.Match[str]) -> str:
        title, body = section[1], textwrap.dedent(section[2]).strip()
        if title == "Example":
            return f"```pycon\n{body}\n```\n\n"
        if title == "Returns":
            return f"**Returns:** {' '.join(body.split())}\n\n"
        entries = re.sub(r"(?m)^([\w, *]+): ", r"- `\1`: ", re.sub(r"\n +", " ", body))
        return f"**{SECTION_TITLES.get(title, title)}**\n\n{entries}\n\n"

    sections = r"(?m)^(Args|Attributes|Returns|Yields|Raises|Example):\n((?:    .*\n|\n)+)"
    return re.sub(sections, convert, f"{docstring}\n").strip()


if __name__ == "__main__":
    print(INTRODUCTION)
    print(" | ".join(f"[{title}](#{anchor_of(title)})" for title, _, _ in chapters()))
    described = set()
    for title, opening, items in chapters():
        print(f"\n## {title}\n\n{opening}")
        for item in items:
            if item not in described:
                described.add(item)
                text = as_markdown(docstring_of(item, title, opening))
                print(f"\n### {item.__qualname__}\n\n{call_of(item)}{text}{methods_of(item)}")
