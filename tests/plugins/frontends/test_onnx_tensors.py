"""Every way that an ONNX file can spell a constant."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft
from plugins.frontends.onnx_models import load, model_of, run

ELEMENT_TYPES = sorted(
    set(TensorProto.DataType.keys()) - {"UNDEFINED", "STRING", "FLOAT6E2M3", "FLOAT6E3M2"}
)


def value_of(tensor):
    return run(model_of([], {}, ["w"], initializer=[tensor]))[0]


def sparse_value_of(indices, shape):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([5, 7]), "w"),
        numpy_helper.from_array(np.int64(indices)),
        shape,
    )
    return run(model_of([], {}, ["w"], sparse_initializer=[sparse]))[0]


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("name", ELEMENT_TYPES)
def test_element_types(name, raw):
    number = TensorProto.DataType.Value(name)
    values = np.array([[1, -2, 1, 3, -1]]).astype(helper.tensor_dtype_to_np_dtype(number))
    if name == "FLOAT8E8M0":  # It has only powers of two.
        values = np.array([[1, 2, 0.5, 8, 4]]).astype(values.dtype)
    tensor = (
        numpy_helper.from_array(values, "w")
        if raw
        else helper.make_tensor("w", number, values.shape, values.flatten())
    )
    actual = value_of(tensor)
    assert (actual.dtype, actual.tolist()) == (values.dtype, values.tolist())


def test_strings():
    texts = np.array([["a", ""], ["żółć", "b\0c"]], dtype=object)
    assert value_of(numpy_helper.from_array(texts, "w")).tolist() == texts.tolist()


def test_repeated_fields_packed_or_not():
    model = model_of([], {}, ["w"], initializer=[TensorProto(name="w", doc_string="#" * 16)])
    dims = b"\x0a\x02\x01\x02"  # Packed, where ONNX's writer would not pack them.
    floats = b"".join(b"\x25" + np.float32(x).tobytes() for x in (3, 4))  # The reverse.
    fields = dims + b"\x10\x01" + floats + b"\x62\x00"
    data = model.SerializeToString().replace(b"\x62\x10" + b"#" * 16, fields)
    assert graft.InferenceSession(data).run(None, {})[0].tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("attribute", "value", "dtype"),
    [
        ("value_float", 1.5, np.float32),
        ("value_floats", [1.5, -2.0], np.float32),
        ("value_int", -3, np.int64),
        ("value_ints", [2**40, 0], np.int64),
        ("value_string", "a", object),
        ("value_strings", ["a", "bc"], object),
    ],
)
def test_constant_nodes(attribute, value, dtype):
    (y,) = run(model_of([helper.make_node("Constant", [], ["y"], **{attribute: value})], {}, ["y"]))
    assert (y.dtype, y.tolist()) == (dtype, value)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["places", "coordinates"])
def test_sparse_initializers(indices):
    assert sparse_value_of(indices, [2, 3]).tolist() == [[0, 5, 0], [0, 0, 7]]


@pytest.mark.parametrize(
    ("indices", "shape", "message"),
    [
        ([1, 6], [2, 3], "index 6 is outside"),
        ([[0, 3], [0, 0]], [2, 3], "index 3 is outside"),
        ([1], [2, 3], "has 2 values"),
        ([1, 2], [2**20, 2**20], "too large"),
    ],
)
def test_bad_sparse_initializers(indices, shape, message):
    with pytest.raises(graft.Error, match=message):
        sparse_value_of(indices, shape)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "has 8 bytes of data"),
        ({"dims": [1], "float_data": [1, 2]}, "has 8 bytes of data"),
        ({"dims": [2**40]}, "has 0 bytes of data"),
        ({"dims": [2**40, 2**40]}, "overflows"),
        ({"dims": [-1]}, "negative"),
        ({"data_type": TensorProto.FLOAT6E2M3}, "float6e2m3 is not supported"),
        ({"data_type": 99}, "no element type 99"),
        ({"data_type": TensorProto.STRING, "raw_data": bytes(16)}, "raw bytes"),
    ],
)
def test_bad_tensors(fields, message):
    with pytest.raises(graft.Error, match=f'tensor "w": .*{message}'):
        value_of(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields}))


def test_an_input_with_an_initializer_is_a_constant():
    inputs = {"x": np.float32([1]), "w": np.float32([2])}
    weights = [numpy_helper.from_array(inputs["w"], "w")]
    model = model_of([helper.make_node("Add", ["x", "w"], ["y"])], inputs, "y", initializer=weights)
    assert [item.name for item in load(model).get_inputs()] == ["x"]
    assert run(model, x=inputs["x"]) == [3]
