"""Every public name: commands, flags, presets, settings, functions, their results, and errors."""

import dataclasses
import inspect
from typing import get_args

from pydantic import BaseModel

import exobeam
from exobeam import errors, plug_ins
from exobeam.configs import preset_names
from exobeam.trainer.exporters import Exporter
from exobeam.trainer.saved_model import Exportable
from exobeam.transforms import beam
from exobeam.transforms.records import recordio
from support.commands import COMMANDS

PROMISED_METHODS = ("select", "finite", "features", "with_features", "failures", "id", "says", "phase_days")
EVIDENCE = ("stellar", "mission", "ephemeris", "time", "flux", "phase_days")
RECORDIO = ("write_dense", "write_sparse", "read_records", "serialize_request", "parse_reply")


def interface():
    """Pairs of an owner and one of its names."""
    for name, command in COMMANDS.items():
        yield from ((f"command {name}", flag) for parameter in command.params for flag in parameter.opts)
    yield from (("presets", name) for name in preset_names())
    yield from _fields(exobeam.Settings, "settings")
    for name, kind in vars(errors).items():
        if inspect.isclass(kind) and issubclass(kind, errors.ExobeamError):
            yield f"errors with status {kind.exit_status}", name
    functions = {name: getattr(exobeam, name) for name in exobeam.__all__ if name != "Settings"}
    functions |= {f"recordio.{name}": getattr(recordio, name) for name in RECORDIO}
    functions |= {"Exporter.export": Exporter.export, "Exportable.save": Exportable.save}
    for name, kind in [(x, getattr(module, x)) for module in (beam, plug_ins) for x in module.__all__]:
        if kind is plug_ins.Evidence:  # The rest of it is internal.
            yield from (("class Evidence", x) for x in EVIDENCE if x in (*vars(kind), *kind.__annotations__))
        elif dataclasses.is_dataclass(kind):
            yield from _element_fields(kind)
        else:
            functions[name] = kind
    for name, function in functions.items():
        signature = inspect.signature(function)
        for place, x in enumerate(signature.parameters.values()):
            yield f"function {name}", x.name if x.kind is x.KEYWORD_ONLY else f"{place}:{x.name}"
        yield from _fields(signature.return_annotation, f"result of {name}", nested=name == "prepare")


def _element_fields(kind):
    """The fields and methods of a dataclass, and of those inside it."""
    if inspect.isclass(kind) and dataclasses.is_dataclass(kind):
        methods = [name for name, x in vars(kind).items() if inspect.isroutine(x) or isinstance(x, property)]
        fields = [
            field for field in dataclasses.fields(kind) if field.init and not field.name.startswith("_")
        ]
        yield from ((f"class {kind.__name__}", x.name) for x in fields)
        yield from ((f"class {kind.__name__}", x) for x in methods if x in PROMISED_METHODS)
        for field in fields:
            yield from _element_fields(field.type)
    for inner in get_args(kind):
        yield from _element_fields(inner)


def _fields(kind, owner, nested=True):
    is_validator = dataclasses.is_dataclass(kind) and not inspect.isclass(kind)
    if is_validator or (kind is exobeam.Settings and owner != "settings"):
        return
    if inspect.isclass(kind) and issubclass(kind, BaseModel):
        fields = {name: field.annotation for name, field in kind.model_fields.items()}
    elif dataclasses.is_dataclass(kind):
        fields = {field.name: field.type for field in dataclasses.fields(kind) if field.name[0] != "_"}
    else:
        for inner in get_args(kind):
            yield from _fields(inner, owner, nested)
        return
    for name, inner in fields.items():
        yield owner, name
        if nested:
            yield from _fields(inner, f"{owner}.{name}")
