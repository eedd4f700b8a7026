"""Protocol buffer classes built in a private pool, where they cannot clash with TensorFlow's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Descriptor = descriptor_pb2.FieldDescriptorProto


class Field(NamedTuple):
    name: str
    number: int
    type: str  # A scalar type in lower case, or a message's name.
    form: str = "optional"  # Or repeated, map (from strings) or oneof.


def message_classes(package: str, syntax: str, messages: Mapping[str, Sequence[Field]]) -> dict[str, Any]:
    """Returns a protobuf class for each of the `messages`, by name, as if compiled from a .proto file."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax=syntax)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field in fields:
            if field.form == "map":
                entry = message.nested_type.add(name=f"{field.name.title()}Entry")
                entry.options.map_entry = True
                _add_field(entry, Field("key", 1, "string"), package)
                _add_field(entry, Field("value", 2, field.type), package)
                field = field._replace(type=f"{name}.{entry.name}", form="repeated")
            _add_field(message, field, package)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}"))
        for name in messages
    }


def _add_field(message: Any, field: Field, package: str) -> None:
    repeated = field.form == "repeated"
    label = _Descriptor.LABEL_REPEATED if repeated else _Descriptor.LABEL_OPTIONAL
    added = message.field.add(name=field.name, number=field.number, label=label)
    if field.type.islower():
        added.type = getattr(_Descriptor, f"TYPE_{field.type.upper()}")
        if repeated and field.type not in ("bytes", "string"):
            added.options.packed = True
    else:
        added.type = _Descriptor.TYPE_MESSAGE
        added.type_name = f".{package}.{field.type}"
    if field.form == "oneof":
        if not message.oneof_decl:
            message.oneof_decl.add(name="kind")
        added.oneof_index = 0
