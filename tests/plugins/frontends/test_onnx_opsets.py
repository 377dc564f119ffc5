"""Ops of old opsets keep their meaning."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graft
from plugins.frontends.onnx_models import (
    assert_agrees_with_onnxruntime,
    assert_close,
    load,
    model_of,
    parse,
    random,
    run,
    run_in_onnxruntime,
)

X = random(2, 4, 3, 5)
CHANNELS = random(4)
ALIGNED = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
GEMM = random(5, 4), CHANNELS
NORM = np.float32([[1], [2], [3], [4]]).repeat(4, 1)


def one_node(opset, op, inputs, attributes, outputs=1):
    """The first input is fed, and the others are constants."""
    names = ["x", *(f"w{i}" for i in range(1, len(inputs)))]
    weights = [numpy_helper.from_array(w, name) for w, name in zip(inputs, names, strict=True)]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, **attributes)
    return model_of([node], {"x": inputs[0]}, results, opset, initializer=weights[1:])


@pytest.mark.parametrize(
    ("opset", "op", "inputs", "attributes", "outputs"),
    [
        (7, "BatchNormalization", [X, *[abs(CHANNELS)] * 4], {"spatial": 1}, 1),
        (7, "BatchNormalization", [X, *[abs(X[0])] * 4], {"spatial": 0, "epsilon": 0.1}, 1),
        (7, "Clip", [X], {"max": 0.5}, 1),
        (7, "Dropout", [X], {"ratio": 0.3}, 1),
        (7, "Pad", [X], {"pads": [0, 0, 1, 2, 0, 0, 2, 1], "value": 7.0}, 1),
        (7, "Pad", [X.astype(np.float64)], {"pads": [0, 1] * 4, "value": 7.0}, 1),
        (7, "Upsample", [X], {"scales": [1.0, 1.0, 2.0, 1.5]}, 1),
        (9, "Upsample", [X, np.float32([1, 1, 2, 3])], {"mode": "linear"}, 1),
        (9, "Slice", [X], {"starts": [1, -3], "ends": [3, 99], "axes": [1, 3]}, 1),
        (9, "Slice", [X], {"starts": [1], "ends": [2]}, 1),
        (9, "TopK", [X], {"k": 2}, 2),
        (9, "Scatter", [X[0, 0], np.int64([[2, 0]]), np.float32([[8, 9]])], {"axis": 1}, 1),
        (10, "Resize", [X, np.float32([1, 1, 2.5, 0.6])], {}, 1),
        (10, "Resize", [X, np.float32([1, 1, 2.5, 0.6])], {"mode": "linear"}, 1),
        (10, "RoiAlign", [X, np.float32([[0, 1, 3, 2]]), np.int64([1])], {"output_width": 2}, 1),
        (16, "GridSample", [X, random(2, 3, 3, 2)], {"mode": "bilinear"}, 1),
        (19, "Resize", [X, np.float32([]), np.float32([1, 1, 0.5, 0.7])], ALIGNED, 1),
        (17, "HammingWindow", [np.array(9)], {}, 1),
        (17, "DFT", [X[..., :2]], {}, 1),
        (11, "Resize", [X, np.float32([]), np.float32([]), np.int64([2, 4, 7, 4])], {}, 1),
        (11, "Squeeze", [X[:1, :1]], {"axes": [1]}, 1),
        (11, "Squeeze", [X[:1, :1]], {}, 1),
        (11, "Unsqueeze", [X], {"axes": [0, -1]}, 1),
        (11, "Split", [X], {"axis": 1, "split": [1, 3]}, 2),
        (13, "Split", [X], {"axis": 2}, 3),
        (11, "ReduceSum", [X], {"axes": [1, -1], "keepdims": 0}, 1),
        (17, "ReduceMean", [X], {"axes": [2]}, 1),
        (17, "ReduceMax", [X], {}, 1),
        (11, "Softmax", [X], {}, 1),
        (11, "Softmax", [X], {"axis": 3}, 1),
        (11, "Softmax", [X[:, :, :1, :1]], {}, 1),
        (11, "LogSoftmax", [X], {"axis": -2}, 1),
        (11, "Hardmax", [X], {"axis": 0}, 1),
        (18, "GroupNormalization", [X, random(2), np.float32([3, 4])], {"num_groups": 2}, 1),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_old_forms(opset, op, inputs, attributes, outputs, tmp_path):
    model = one_node(opset, op, inputs, attributes, outputs)
    assert_agrees_with_onnxruntime(model, x=inputs[0])

    source, target = tmp_path / "source.onnx", tmp_path / "target.onnx"
    onnx.save(model, source)
    graft.optimize(source, target, verify=False)
    feeds = {"x": inputs[0]}
    assert_close(run_in_onnxruntime(onnx.load(target), feeds), run_in_onnxruntime(model, feeds))


def test_the_newest_opset_is_known(capfd):
    assert run(one_node(onnx.defs.onnx_opset_version(), "Neg", [X], {}), x=X)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("opset", "op", "inputs", "attributes", "expected"),
    [
        (1, "Reshape", [X], {"shape": [0, -1], "consumed_inputs": [0]}, X.reshape(2, -1)),
        (1, "Concat", [X, X], {}, np.concatenate([X, X], 1)),
        (1, "Pad", [X], {"paddings": [1] * 8}, np.pad(X, 1)),
        (1, "Selu", [X], {}, 1.0507 * np.where(X < 0, 1.6732 * np.expm1(X), X)),
        (6, "Add", [X, CHANNELS], {"broadcast": 1, "axis": 1}, X + CHANNELS[:, None, None]),
        (6, "PRelu", [X, CHANNELS], {}, np.where(X < 0, X * CHANNELS[:, None, None], X)),
        (6, "Mul", [X, X[0, 0, 0]], {"broadcast": 1}, X * X[0, 0, 0]),
        (6, "Gemm", [X[0, 0], *GEMM], {"broadcast": 1}, X[0, 0] @ GEMM[0] + GEMM[1]),
        (6, "BatchNormalization", [X, *NORM], {"is_test": 1, "epsilon": 0.0}, (X - 3) / 2 + 2),
        (6, "Dropout", [X], {"is_test": 1}, X),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_forms_older_than_onnxruntime_reads(opset, op, inputs, attributes, expected):
    assert_close(run(one_node(opset, op, inputs, attributes), x=inputs[0]), [expected])


@pytest.mark.parametrize(("opset", "expected"), [(9, [0, 0]), (11, [0, 1])])
def test_a_negative_index_of_one_hot(opset, expected):
    inputs = [np.array(-1), np.array(2), np.int64([0, 1])]
    assert run(one_node(opset, "OneHot", inputs, {}), x=inputs[0])[0].tolist() == expected


@pytest.mark.parametrize(("opset", "dtype"), [(9, np.float32), (10, bool)])
def test_the_type_of_a_dropout_mask(opset, dtype):
    assert_close(run(one_node(opset, "Dropout", [X], {}, 2), x=X), [X, np.ones(X.shape, dtype)])


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Cast", {"to": onnx.TensorProto.FLOAT6E2M3}),
        ("QuantizeLinear", {"output_dtype": onnx.TensorProto.FLOAT6E3M2}),
    ],
)
def test_floats_of_six_bits_are_refused_by_name(op, attributes):
    with pytest.raises(graft.Error, match=r"float6e.m. is not supported"):
        load(one_node(28, op, [X] if op == "Cast" else [X, random()], attributes))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64, np.float16, np.float64])
def test_the_mean_of_a_scatter_does_not_overflow(dtype):
    limits = np.finfo(dtype) if np.dtype(dtype).kind == "f" else np.iinfo(dtype)
    x = np.array([limits.min, limits.max], dtype)
    inputs = [x, np.int32([0, 1, -2, -1]), np.tile(x, 2)]
    (y,) = run(one_node(29, "ScatterElements", inputs, {"reduction": "mean"}), x=x)
    assert y.tolist() == x.tolist()


def test_softmax_of_unknown_rank():
    model = one_node(11, "Softmax", [X], {"axis": 1})
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert_agrees_with_onnxruntime(model, x=X)


BATCHED_SCAN = """
  g (int64[2] lengths, float[2,5] start, float[2,3,5] x, float k)
      => (float[2,5] last, float[2,3,5] all) {
    last, all = Scan("", start, x) <
      num_scan_inputs = 1, directions = [1],
      body = b (float[5] state, float[5] item) => (float[5] next, float[5] out) {
        next = Add(state, item)
        out = Mul(next, k)
      }>
  }"""


def test_the_batched_scan():
    feeds = {"lengths": np.int64([3, 3]), "start": random(2, 5), "x": X[:, 0], "k": random()}
    assert_agrees_with_onnxruntime(parse(BATCHED_SCAN, opset=8), **feeds)


def test_the_batched_scan_refuses_lengths():
    with pytest.raises(graft.Error, match="sequence_lens is not supported"):
        load(parse(BATCHED_SCAN.replace('""', "lengths"), opset=8))
