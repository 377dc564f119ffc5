"""Attributes and types that ONNX's node tests leave out, against ONNX Runtime and NumPy."""

from itertools import product

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import graft


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def run(op, inputs, outputs=1, *, on_graft=True, **attributes):
    """Runs one node. An input of None is omitted."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    if on_graft:
        session = graft.InferenceSession(model.SerializeToString(), pipeline="reference")
    else:
        session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, feeds)


def assert_close(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def check(*node, **attributes):
    expected = run(*node, on_graft=False, **attributes)
    for pair in zip(run(*node, **attributes), expected, strict=True):
        assert_close(*pair)


def windows(rank):
    return [
        {},
        {"strides": [2, 3, 1][:rank], "pads": [1, 0, 1, 1, 0, 1][: 2 * rank]},
        {"dilations": [2, 1, 2][:rank], "strides": [2] * rank, "pads": [1] * 2 * rank},
        {"auto_pad": "SAME_UPPER", "strides": [2] * rank},
        {"auto_pad": "SAME_LOWER", "strides": [2] * rank},
        {"auto_pad": "VALID", "strides": [3] * rank},
    ]


# The planes have more than one tile of outputs.
WINDOWS = [
    (plane, [3, 2, 2][: len(plane)], window)
    for plane in [(301,), (18, 21), (7, 8, 9)]
    for window in windows(len(plane))
]


@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize(("plane", "kernel", "window"), WINDOWS)
def test_convolutions(plane, kernel, window, group):
    x, bias = normal(2, 4, *plane), normal(8)
    check("Conv", [x, normal(8, 4 // group, *kernel), bias], group=group, **window)
    check("ConvTranspose", [x, normal(4, 8 // group, *kernel), bias], group=group, **window)


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(("plane", "kernel", "window"), WINDOWS)
def test_pools(plane, kernel, window, ceil_mode):
    x = [normal(2, 3, *plane)]
    window = {**window, "kernel_shape": kernel, "ceil_mode": ceil_mode}
    for flag in (0, 1):
        check("MaxPool", x, 2, storage_order=flag, **window)
        check("AveragePool", x, count_include_pad=flag, **window)
    check("LpPool", x, p=3, **window)


CELLS = [
    ("RNN", 1, {}, []),
    ("RNN", 1, {"activation_alpha": [0.3, 0.3]}, ["LeakyRelu"]),
    ("GRU", 3, {"clip": 0.7}, []),
    ("GRU", 3, {"linear_before_reset": 1}, ["Sigmoid", "Softsign"]),
    ("LSTM", 4, {"clip": 0.7}, []),
    ("LSTM", 4, {"input_forget": 1}, []),
    (
        "LSTM",
        4,
        {"activation_alpha": [0.3, 0.8] * 2, "activation_beta": [0.4] * 2},
        ["HardSigmoid", "Elu", "Softplus"],
    ),
]


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("op", "gates", "attributes", "activations"), CELLS)
def test_recurrent_ops(op, gates, attributes, activations, direction):
    ways, hidden = 2 if direction == "bidirectional" else 1, 5
    inputs = [
        normal(4, 3, 2),
        normal(ways, gates * hidden, 2),
        normal(ways, gates * hidden, hidden),
        normal(ways, 2 * gates * hidden),
        np.array([4, 0, 2], np.int32),
        normal(ways, 3, hidden),
    ]
    if op == "LSTM":
        inputs += [-inputs[-1], normal(ways, 3 * hidden)]
    if activations:
        attributes = {**attributes, "activations": activations * ways}
    outputs = 3 if op == "LSTM" else 2
    check(op, inputs, outputs, hidden_size=hidden, direction=direction, **attributes)


TRANSFORMS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize(
    ("mode", "transform"), [*product(["nearest", "linear", "cubic"], TRANSFORMS)]
)
@pytest.mark.parametrize("sizes", [(16, 4), (1, 25)])
def test_resize(mode, transform, sizes):
    inputs = [normal(2, 3, 7, 9), None, None, np.array([2, 3, *sizes])]
    check("Resize", inputs, mode=mode, coordinate_transformation_mode=transform)


def test_resized_integers_round_and_saturate():
    x = np.array([[0, 0, 255, 255, 7]], np.uint8)
    rest = [None, np.array([1, 3], np.float32)]
    (exact,) = run("Resize", [x.astype(np.float32), *rest], on_graft=False, mode="cubic")
    assert exact.max() > 256
    (actual,) = run("Resize", [x, *rest], mode="cubic")
    assert_close(actual, exact.round().clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("...qd,...kd", [(2, 1, 3, 4), (5, 6, 4)]),
        ("iij,j->i", [(3, 3, 2), (2,)]),
        ("ab,cd->ca", [(2, 3), (4, 5)]),
        ("ba,,aC", [(2, 0), (), (0, 3)]),
    ],
)
def test_einsum(equation, shapes, dtype):
    inputs = [np.asarray(5 * normal(*shape), dtype) for shape in shapes]
    assert_close(*run("Einsum", inputs, equation=equation), np.einsum(equation, *inputs))


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("shapes", [((70,), (2, 70, 9)), ((2, 1, 3, 4), (5, 4, 1)), ((3, 0), (0,))])
def test_matmul(shapes, dtype):
    a, b = ((3 * normal(*shape)).round().astype(dtype) for shape in shapes)
    assert_close(*run("MatMul", [a, b]), a @ b)


def test_unique_orders_strings_and_signed_zeros():
    (words,) = run("Unique", [np.array(["b", "", "ab", "b"], object)])
    assert words.tolist() == ["", "ab", "b"]
    (numbers,) = run("Unique", [np.array([0.0, -1, -0.0, -np.inf, 2], np.float16)])
    assert numbers.tolist() == [-np.inf, -1, 0, 2]
