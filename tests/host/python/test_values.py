"""Every kind of value makes its way into a model and out again."""

import gc
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import graft

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
REFUSED_TYPES = ["FLOAT6E2M3", "FLOAT6E3M2"]
NUMBER_TYPES = sorted(set(TensorProto.DataType.keys()) - {"UNDEFINED", "STRING", *REFUSED_TYPES})


@pytest.fixture
def echo(identity):
    def echo(of, value):
        model = identity(of if isinstance(of, onnx.TypeProto) else np.dtype(of))
        return graft.InferenceSession(model).run(None, {"x": value})[0]

    return echo


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("name", REFUSED_TYPES)
def test_an_input_of_a_missing_type_is_refused(identity, name):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    with pytest.raises(graft.Error, match=f"{name.lower()} is not supported"):
        graft.InferenceSession(identity(dtype))


@pytest.mark.parametrize("name", NUMBER_TYPES)
def test_element_types(identity, name):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    array = np.float32([1, 2, 4, -1]).astype(np.int8).astype(dtype)
    session = graft.InferenceSession(identity(dtype))

    (result,) = session.run(None, {"x": array})

    assert (result.dtype, result.tobytes()) == (dtype, array.tobytes())
    assert session.get_inputs()[0].type == f"tensor({name.lower()})"


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(CUBE.T, id="transposed"),
        pytest.param(CUBE[::-1, ::2], id="strided"),
        pytest.param(np.broadcast_to(CUBE[0, 0], (5, 4)), id="broadcast"),
        pytest.param(np.frombuffer(CUBE.tobytes(), np.float32), id="read-only"),
        pytest.param(misaligned(CUBE), id="misaligned"),
        pytest.param(CUBE.astype(">f4"), id="big-endian"),
        pytest.param(CUBE[:, :0], id="empty"),
        pytest.param(np.float32(2.5), id="scalar"),
        pytest.param(memoryview(CUBE), id="buffer"),
        pytest.param([[1, 2.5]], id="list"),
        pytest.param(3, id="int"),
    ],
)
def test_forms_of_a_tensor(echo, value):
    np.testing.assert_array_equal(echo("float32", value), np.array(value, "float32"), strict=True)


def test_long_long_is_int64(echo):
    assert echo("int64", np.array([7], np.longlong)).tolist() == [7]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", np.zeros(2)),
        ("float32", np.float64(1)),
        ("float32", [np.zeros(2)]),
        ("int64", np.zeros(2, np.int32)),
        ("int64", [1.5]),
        ("bool", np.zeros(2, np.uint8)),
        ("float32", np.array(["1"])),
        ("float32", np.zeros(2, "datetime64[s]")),
        ("float32", None),
        ("float32", np.zeros((1,) * 13, np.float32)),
        (object, np.array([1], object)),
        ("int8", [300]),
        ("float32", [[1, 2], [3]]),
    ],
)
def test_nothing_is_cast(echo, dtype, value):
    with pytest.raises(graft.Error, match='input "x"'):
        echo(dtype, value)


@pytest.mark.parametrize("dtype", ["int64", "bool", object])
def test_an_empty_list_has_any_type(echo, dtype):
    np.testing.assert_array_equal(echo(dtype, [[]]), np.zeros((1, 0), dtype), strict=True)


@pytest.mark.parametrize("form", [list, np.array, lambda words: np.array(words, object)])
def test_strings(echo, form):
    words = [["", "a\0b"], ["größe", "日本語"]]
    np.testing.assert_array_equal(echo(object, form(words)), np.array(words, object), strict=True)


def test_strings_that_are_not_text_come_back_as_bytes(echo):
    assert echo(object, [b"text", b"\xff"]).tolist() == ["text", b"\xff"]


@pytest.mark.parametrize("items", [[], [CUBE, CUBE.T[0]]])
def test_sequences_are_lists(echo, items):
    result = echo(helper.make_sequence_type_proto(FLOATS), items)
    assert isinstance(result, list)
    assert [item.tolist() for item in result] == [item.tolist() for item in items]


@pytest.mark.parametrize("value", [CUBE, [CUBE, np.zeros(2)]])
def test_a_sequence_checks_its_items(echo, value):
    with pytest.raises(graft.Error, match=r'input "x".*sequence'):
        echo(helper.make_sequence_type_proto(FLOATS), value)


def test_an_optional_is_none_or_its_value(identity):
    of = helper.make_optional_type_proto(helper.make_sequence_type_proto(FLOATS))
    session = graft.InferenceSession(identity(of))

    assert session.get_inputs()[0].type == "optional(seq(tensor(float)))"
    assert session.run(None, {}) == session.run(None, {"x": None}) == [None]
    assert session.run(None, {"x": []}) == [[]]
    np.testing.assert_array_equal(session.run(None, {"x": [CUBE]}), [[CUBE]])


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize("size", [2, 100_000], ids=["small", "large"])
def test_results_belong_to_the_caller(save, pipeline, size):
    model = save(f"""
        graph(%x: f32[{size}]) {{
          %shape = const i64[1] [{size}]
          %five = const f32[] [5]
          %constant = ConstantOfShape(%shape, %five)
          %negated = Neg(%x)
          %same = Identity(%x)
          %view = Flatten(%negated)
          return %constant, %negated, %same, %view, %negated
        }}""")
    session = graft.InferenceSession(model, pipeline=pipeline)
    x = np.ones(size, np.float32)

    overwritten = session.run(None, {"x": x})
    for index, result in enumerate(overwritten):
        result[:] = index
    kept = session.run(None, {"x": x})
    session.run(None, {"x": 3 * x})
    del session
    gc.collect()

    assert [set(result.flat) for result in overwritten] == [{0}, {1}, {2}, {3}, {4}]
    assert [set(result.flat) for result in kept] == [{5}, {-1}, {1}, {-1}, {-1}]


def test_a_run_keeps_no_reference_to_its_inputs(identity):
    session = graft.InferenceSession(identity(CUBE.dtype))
    before = sys.getrefcount(CUBE)
    session.run(None, {"x": CUBE})
    with pytest.raises(graft.Error):
        session.run(None, {"x": CUBE, "extra": CUBE})
    after = sys.getrefcount(CUBE)
    assert after == before


def test_ml_dtypes_is_imported_only_when_needed(identity):
    script = f"""
import sys, graft
graft.InferenceSession("{identity(CUBE.dtype)}").run(None, dict(x=[1.0]))
print("ml_dtypes" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def map_type(keys, values):
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, None))


@pytest.mark.parametrize(
    ("keys", "values", "given"),
    [
        (TensorProto.STRING, TensorProto.FLOAT, {"b": 0.5, "a": 2, "": np.float64(3)}),
        (TensorProto.INT64, TensorProto.STRING, {7: "seven", -1: "é"}),
        (TensorProto.INT64, TensorProto.INT64, {}),
    ],
)
def test_maps_are_dicts(identity, keys, values, given):
    one = map_type(keys, values)
    assert graft.InferenceSession(identity(one)).run(None, {"x": given}) == [given]
    many = graft.InferenceSession(identity(helper.make_sequence_type_proto(one)))
    assert many.run(None, {"x": [given, {}, given]}) == [[given, {}, given]]


@pytest.mark.parametrize("given", [[1], {"a": 1}, {1: 0.5}, {1: [1, 2]}])
def test_a_wrong_map_is_refused(identity, given):
    session = graft.InferenceSession(identity(map_type(TensorProto.INT64, TensorProto.INT64)))
    with pytest.raises(graft.Error, match='input "x"'):
        session.run(None, {"x": given})


def test_large_results_keep_their_values_while_others_are_dropped():
    session = graft.InferenceSession(b"graph(%x: f32[n]) { %y = Neg(%x) return %y }")
    kept = {}
    for step in range(12):
        (result,) = session.run(None, {"x": np.full(50_000 + 1000 * step, step, np.float32)})
        if step % 3 == 0:
            kept[step] = result
    del session
    for step, result in kept.items():
        np.testing.assert_array_equal(result, np.full(50_000 + 1000 * step, -step))
