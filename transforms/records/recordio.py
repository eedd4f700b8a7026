"""Reads and writes SageMaker's RecordIO-protobuf format (`application/x-recordio-protobuf`)."""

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


def _tensor_fields(kind: str) -> list[Field]:
    return [
        Field("values", 1, kind, "repeated"),
        Field("keys", 2, "uint64", "repeated"),
        Field("shape", 3, "uint64", "repeated"),
    ]


_Record = message_classes(
    "aialgs.data",
    "proto2",
    {
        "Float32Tensor": _tensor_fields("float"),
        "Float64Tensor": _tensor_fields("double"),
        "Int32Tensor": _tensor_fields("int32"),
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
    """A dense or sparse array in a record.

    It is dense if it has no `keys` and holds all of its values, as it does whenever it has no `shape`.

    Attributes:
        values: the stored values, as a flat array of float32, float64 or int32, or of objects for bytes.
        keys: for a sparse tensor, the index of each of `values` in the flattened array.
        shape: the shape of the whole array; empty if the record gives none.
    """

    values: NDArray[Any]
    keys: tuple[int, ...] = ()
    shape: tuple[int, ...] = ()

    def dense(self) -> NDArray[Any]:
        """Returns all the values as a flat array, with zeros where a sparse tensor stores none.

        Raises:
            InputError: if a sparse tensor's keys do not fit its values or its shape.
        """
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
    """One RecordIO-protobuf record: a row of data, or an endpoint's prediction for one.

    Attributes:
        features: the input tensors, by name. A row of a matrix is named `values`.
        label: the label tensors, by name; empty if there are none. A training label is named `values`, and
            an endpoint's reply holds its predictions here.
        uid: the record's id; empty if it has none.
        metadata: free text about the record; empty if it has none.
    """

    features: Mapping[str, Tensor]
    label: Mapping[str, Tensor]
    uid: str = ""
    metadata: str = ""


def write_dense(file: BinaryIO, matrix: ArrayLike, labels: ArrayLike | None = None) -> None:
    """Writes each row of a matrix as one record. Everything is checked before anything is written.

    Args:
        file: a file that is open for writing bytes.
        matrix: a two-dimensional array. float64 is stored as it is, narrower floats as float32, and integers
            and booleans as int32.
        labels: one number for each row. By default the records have no label.

    Raises:
        InputError: if the matrix is not two-dimensional, there is not one label for each row, or a value is
            not a number of those types or is an integer that does not fit in 32 bits.

    Example:
        >>> with open("train.rec", "wb") as file:
        ...     write_dense(file, [[0.5, 1.0], [2.0, 0.0]], labels=[1, 0])
    """
    rows = np.asarray(matrix)
    if rows.ndim != 2:
        raise InputError(f"expected a matrix, got {rows.ndim} dimensions")
    rows = _storable(rows, "the matrix")
    for row, label in zip(rows, _label_tensors(labels, len(rows)), strict=True):
        write_record(file, Record({"values": Tensor(row)}, label))


def write_sparse(file: BinaryIO, matrix: Any, labels: ArrayLike | None = None) -> None:
    """Writes each row of a SciPy sparse matrix as one record, which holds only the row's stored values.

    Args:
        file: a file that is open for writing bytes.
        matrix: a two-dimensional SciPy sparse matrix or array, in any format. float64 is stored as it is,
            narrower floats as float32, and integers and booleans as int32.
        labels: one number for each row. By default the records have no label.

    Raises:
        InputError: if the matrix is not sparse and two-dimensional, there is not one label for each row, or
            a value is not a number of those types or is an integer that does not fit in 32 bits.
    """
    if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
        raise InputError(f"expected a two-dimensional SciPy sparse matrix, got {type(matrix).__name__}")
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    values = _storable(rows.data, "the matrix's stored values")
    for index, label in enumerate(_label_tensors(labels, rows.shape[0])):
        part = slice(rows.indptr[index], rows.indptr[index + 1])
        row = Tensor(values[part], tuple(rows.indices[part].tolist()), (rows.shape[1],))
        write_record(file, Record({"values": row}, label))


def write_record(file: BinaryIO, record: Record) -> None:
    """Writes one record.

    Args:
        file: a file that is open for writing bytes.
        record: the record, whose tensors must hold integers, booleans or floats of up to 64 bits.

    Raises:
        InputError: if a tensor has another type or an integer that does not fit in 32 bits, or the record
            takes 512 MiB or more.
    """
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
    """Reads the records of a file, holding only one in memory at a time.

    Args:
        file: a file or stream that is open for reading bytes.

    Returns:
        An iterator over the records, in file order.

    Raises:
        InputError: while iterating, if the data are cut off or are not RecordIO-protobuf.

    Example:
        >>> with open("train.rec", "rb") as file:
        ...     rows = [record.features["values"].dense() for record in read_records(file)]
    """
    for offset, payload in read_payloads(file):
        try:
            message = _Record.FromString(payload)
        except DecodeError:
            raise InputError(f"the record at offset {offset} is not a Record message") from None
        yield Record(
            _decode_tensors(message.features), _decode_tensors(message.label), message.uid, message.metadata
        )


def serialize_request(rows: Any) -> bytes:
    """Serialises rows as the body of a request to a SageMaker endpoint.

    Args:
        rows: a vector, which is one row, or a matrix or a SciPy sparse matrix.

    Returns:
        One record for each row, to be sent with the content type `application/x-recordio-protobuf`.

    Raises:
        InputError: if `rows` has more than two dimensions, or a value is not an integer that fits in 32
            bits, a boolean or a float of up to 64 bits.
    """
    body = io.BytesIO()
    if hasattr(rows, "tocsr"):
        write_sparse(body, rows)
    else:
        write_dense(body, np.atleast_2d(rows))
    return body.getvalue()


def parse_reply(body: bytes) -> list[Record]:
    """Parses the body of a SageMaker endpoint's reply.

    Args:
        body: the reply's bytes, in RecordIO-protobuf.

    Returns:
        The records, in order.

    Raises:
        InputError: if the body is cut off or is not RecordIO-protobuf.

    Example:
        >>> records = parse_reply(serialize_request([0.5, 1.0]))
        >>> records[0].features["values"].dense().tolist()
        [0.5, 1.0]
    """
    return list(read_records(io.BytesIO(body)))


def _storable(values: NDArray[Any], what: str) -> NDArray[Any]:
    """Returns the values as float32, float64 or int32, the only types that the format has."""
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


def _label_tensors(labels: ArrayLike | None, rows: int) -> list[dict[str, Tensor]]:
    if labels is None:
        return [{}] * rows
    values = np.asarray(labels)
    if values.shape != (rows,):
        raise InputError(
            f"expected one label for each of the {rows} rows, got labels of shape {values.shape}"
        )
    return [{"values": Tensor(label)} for label in _storable(values, "the labels")[:, None]]


def _decode_tensors(values: Any) -> dict[str, Tensor]:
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
