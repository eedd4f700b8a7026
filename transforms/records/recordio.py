"""SageMaker's RecordIO-protobuf (`application/x-recordio-protobuf`)."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, NDArray

from exobeam.errors import InputError
from exobeam.transforms.records.protos import Field, message_classes
from exobeam.transforms.records.recordio_framing import read_payloads, write_payload

CONTENT_TYPE = "application/x-recordio-protobuf"
_DTYPES = {"float32_tensor": np.float32, "float64_tensor": np.float64, "int32_tensor": np.int32}


def _tensor(kind: str) -> list[Field]:
    return [
        Field("values", 1, kind, "repeated"),
        Field("keys", 2, "uint64", "repeated"),
        Field("shape", 3, "uint64", "repeated"),
    ]


_Record = message_classes(
    "aialgs.data",
    "proto2",
    {
        "Float32Tensor": _tensor("float"),
        "Float64Tensor": _tensor("double"),
        "Int32Tensor": _tensor("int32"),
        "Bytes": [Field("value", 1, "bytes", "repeated"), Field("content_type", 2, "string")],
        "Value": [
            Field("float32_tensor", 2, "Float32Tensor", "oneof"),
            Field("float64_tensor", 3, "Float64Tensor", "oneof"),
            Field("int32_tensor", 7, "Int32Tensor", "oneof"),
            Field("bytes", 9, "Bytes", "oneof"),
        ],
        "Record": [
            Field("features", 1, "Value", "map"),
            Field("label", 2, "Value", "map"),
            Field("uid", 3, "string"),
            Field("metadata", 4, "string"),
            Field("configuration", 5, "string"),
        ],
    },
)["Record"]


@dataclass(frozen=True)
class Tensor:
    """Dense if it has no `shape`, or no `keys` and all its values."""

    values: NDArray[Any]
    keys: tuple[int, ...] = ()
    shape: tuple[int, ...] = ()

    def dense(self) -> NDArray[Any]:
        size = int(np.prod(self.shape)) if self.shape else self.values.size
        if not self.keys and self.values.size == size:
            return self.values
        if len(self.keys) != self.values.size or max(self.keys, default=0) >= max(size, 1):
            raise InputError("a sparse tensor's keys do not fit its values or its shape")
        dense = np.zeros(size, self.values.dtype)
        dense[list(self.keys)] = self.values
        return dense


@dataclass(frozen=True)
class Record:
    features: Mapping[str, Tensor]
    label: Mapping[str, Tensor]
    uid: str = ""
    metadata: str = ""


def write_dense(file: BinaryIO, matrix: ArrayLike, labels: ArrayLike | None = None) -> None:
    """Write each row of a 2-D array as a record. Everything is checked before anything is written."""
    rows = np.asarray(matrix)
    if rows.ndim != 2:
        raise InputError(f"expected a matrix, got {rows.ndim} dimensions")
    rows = _storable(rows, "the matrix")
    for row, label in zip(rows, _labels(labels, len(rows)), strict=True):
        write_record(file, Record({"values": Tensor(row)}, label))


def write_sparse(file: BinaryIO, matrix: Any, labels: ArrayLike | None = None) -> None:
    """Write each row of a SciPy sparse matrix as a record."""
    if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
        raise InputError(f"expected a two-dimensional SciPy sparse matrix, got {type(matrix).__name__}")
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    values = _storable(rows.data, "the matrix's stored values")
    for index, label in enumerate(_labels(labels, rows.shape[0])):
        part = slice(rows.indptr[index], rows.indptr[index + 1])
        row = Tensor(values[part], tuple(rows.indices[part].tolist()), (rows.shape[1],))
        write_record(file, Record({"values": row}, label))


def write_record(file: BinaryIO, record: Record) -> None:
    message = _Record()
    for target, tensors in ((message.features, record.features), (message.label, record.label)):
        for name, tensor in tensors.items():
            values = _storable(tensor.values, name)
            stored = getattr(target[name], f"{values.dtype.name}_tensor")
            stored.SetInParent()
            stored.values.extend(values.ravel().tolist())
            stored.keys.extend(tensor.keys)
            stored.shape.extend(tensor.shape)
    for name in ("uid", "metadata"):
        if value := getattr(record, name):
            setattr(message, name, value)
    write_payload(file, message.SerializeToString(deterministic=True))


def read_records(file: BinaryIO) -> Iterator[Record]:
    """Stream records, holding one at a time."""
    for offset, payload in read_payloads(file):
        try:
            message = _Record.FromString(payload)
        except DecodeError:
            raise InputError(f"the record at offset {offset} is not a Record message") from None
        yield Record(_tensors(message.features), _tensors(message.label), message.uid, message.metadata)


def serialize_request(rows: Any) -> bytes:
    """The body of a request to an endpoint, from a vector, a matrix or a sparse matrix."""
    body = io.BytesIO()
    if hasattr(rows, "tocsr"):
        write_sparse(body, rows)
    else:
        write_dense(body, np.atleast_2d(rows))
    return body.getvalue()


def parse_reply(body: bytes) -> list[Record]:
    return list(read_records(io.BytesIO(body)))


def _storable(values: NDArray[Any], what: str) -> NDArray[Any]:
    if values.dtype.kind == "f" and values.dtype.itemsize <= 8:
        return values.astype(np.float64 if values.dtype.itemsize == 8 else np.float32, copy=False)
    if values.dtype.kind not in "iub":
        raise InputError(f"{what}: expected integers, float32 or float64, got {values.dtype}")
    if values.dtype.kind != "b" and (outside := (values > 2**31 - 1) | (values < -(2**31))).any():
        offset = int(outside.argmax())
        raise InputError(
            f"{what}: the integer {values.flat[offset]} at offset {offset} does not fit in 32 bits"
        )
    return values.astype(np.int32, copy=False)


def _labels(labels: ArrayLike | None, rows: int) -> list[dict[str, Tensor]]:
    if labels is None:
        return [{}] * rows
    values = np.asarray(labels)
    if values.shape != (rows,):
        raise InputError(
            f"expected one label for each of the {rows} rows, got labels of shape {values.shape}"
        )
    return [{"values": Tensor(label)} for label in _storable(values, "the labels")[:, None]]


def _tensors(values: Any) -> dict[str, Tensor]:
    tensors = {}
    for name, value in sorted(values.items()):
        if (kind := value.WhichOneof("kind")) in _DTYPES:
            stored = getattr(value, kind)
            tensors[name] = Tensor(
                np.array(stored.values[:], _DTYPES[kind]), tuple(stored.keys), tuple(stored.shape)
            )
        else:
            tensors[name] = Tensor(np.array(value.bytes.value[:], object))
    return tensors
