"""Our TFRecord, tf.Example and RecordIO bytes agree with TensorFlow's and SageMaker's."""

import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from exobeam.errors import DatasetError, InputError
from exobeam.text import to_csv
from exobeam.transforms.records import recordio
from exobeam.transforms.records.example import decode_example, encode_example
from exobeam.transforms.records.tfrecord import frame, unframe

MAGIC = struct.pack("<I", 0xCED7230A)


def written(write, *arguments):
    write(buffer := io.BytesIO(), *arguments)
    return buffer.getvalue()


@given(arrays.arrays(np.float32, st.integers(0, 300)), st.integers(-(2**63), 2**63 - 1), st.text())
def test_examples_round_trip(view, number, text):
    decoded = decode_example(encode_example({"view": view, "number": number, "text": text}))
    np.testing.assert_array_equal(decoded["view"], view)
    assert (decoded["number"].tolist(), decoded["text"][0].decode()) == ([number], text)


@given(st.lists(st.binary(max_size=30), min_size=1, max_size=4), st.data())
def test_any_changed_byte_of_a_tfrecord_is_noticed(records, data):
    framed = bytearray(b"".join(map(frame, records)))
    assert list(unframe(io.BytesIO(framed), "x")) == records
    framed[data.draw(st.integers(0, len(framed) - 1))] ^= 1
    with pytest.raises(DatasetError, match="at byte"):
        list(unframe(io.BytesIO(framed), "x"))


def test_recordio_equals_the_sagemaker_sdks(real):
    stored = np.load(real / "recordio/arrays.npz")
    paths = sorted(real.glob("recordio/*.rec"))
    assert len(paths) == 4
    for path in paths:
        matrix, labels = stored[path.stem], stored.get(f"{path.stem}_labels")
        is_sparse = path.stem.startswith("sparse")
        assert (
            written(
                recordio.write_sparse if is_sparse else recordio.write_dense,
                sparse.csr_matrix(matrix) if is_sparse else matrix,
                labels,
            )
            == path.read_bytes()
        )
        records = recordio.parse_reply(path.read_bytes())
        np.testing.assert_array_equal([record.features["values"].dense() for record in records], matrix)


@given(
    arrays.arrays(
        st.sampled_from([np.int32, np.float32, np.float64]),
        arrays.array_shapes(min_dims=2, max_dims=2),
        elements=st.integers(-1, 2),
    )
)
def test_recordio_round_trips(matrix):
    for body in (recordio.serialize_request(matrix), recordio.serialize_request(sparse.coo_array(matrix))):
        rows = np.array([record.features["values"].dense() for record in recordio.parse_reply(body)])
        np.testing.assert_array_equal(rows, matrix, strict=True)


def test_recordio_errors_give_the_offset():
    one = written(recordio.write_dense, [[1.0, 2.0]])
    with pytest.raises(InputError, match=f"wrong magic number at offset {len(one)}"):
        recordio.parse_reply(one + b"junkjunk")
    with pytest.raises(InputError, match=f"offset {len(one)} is cut off"):
        recordio.parse_reply(one + one[:-3])
    with pytest.raises(InputError, match="at offset 3 does not fit in 32 bits"):
        written(recordio.write_dense, [[1, 2], [3, 2**31]])
    with pytest.raises(InputError, match="one label for each of the 2 rows"):
        written(recordio.write_dense, [[1], [2]], [1, 2, 3])


def test_a_record_that_mxnet_split_at_the_magic_number():
    value = np.frombuffer(MAGIC, "<f4")
    whole = written(recordio.write_dense, [value])
    parts = whole[8 : 8 + struct.unpack("<I", whole[4:8])[0]].split(MAGIC)
    body = b"".join(
        MAGIC + struct.pack("<I", flag << 29 | len(x)) + x + bytes(-len(x) % 4)
        for flag, x in zip((1, 3), parts, strict=True)
    )
    assert recordio.parse_reply(body)[0].features["values"].values == value


def test_csv_text_is_never_a_formula():
    assert to_csv(["a", "b", "c"], [["=1+1", "@x", -1.5]]) == b"a,b,c\n'=1+1,'@x,-1.5\n"
