"""The basic kernels against NumPy, where ONNX's node tests are thin."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import graft

LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
NARROW_FLOATS = [
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
]


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def load(op, dtypes, **attributes):
    """One node as a function, for inputs of any shape."""
    names = [f"x{index}" for index in range(len(dtypes))]
    inputs = [
        helper.make_tensor_value_info(name, number_of(dtype), None)
        for name, dtype in zip(names, dtypes, strict=True)
    ]
    node = helper.make_node(op, names, ["y"], **attributes)
    graph = helper.make_graph([node], op, inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph).SerializeToString()
    session = graft.InferenceSession(model, pipeline="reference")
    return lambda *values: session.run(
        None,
        {
            name: np.asarray(value, dtype)
            for name, value, dtype in zip(names, values, dtypes, strict=True)
        },
    )[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def counting(shape, dtype=np.float32):
    return (np.arange(np.prod(shape, dtype=int)) % 11 - 5).reshape(shape).astype(dtype)


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_cast_reads_every_code_and_rounds_every_tie(dtype):
    size = np.dtype(dtype).itemsize
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(f"u{size}").view(dtype)
    values = codes.astype(np.float32)
    assert_same(load("Cast", [dtype], to=number_of(np.float32))(codes), values)

    finite = np.unique(values[np.isfinite(values)])
    ties = finite[:-1] / 2 + finite[1:] / 2
    probes = np.concatenate([finite, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    narrowed = load("Cast", [np.float32], to=number_of(dtype))(probes)
    assert narrowed.tobytes() == probes.astype(dtype).tobytes()


def test_cast_prints_and_parses_strings():
    numbers = np.array([0.1, -2, 1e20, np.inf, -np.inf, np.nan], np.float32)
    texts = load("Cast", [np.float32], to=number_of(object))(numbers)
    assert list(texts) == ["0.1", "-2", "1e+20", "INF", "-INF", "NaN"]
    assert_same(load("Cast", [object], to=number_of(np.float32))(texts), numbers)

    parse = load("Cast", [object], to=number_of(np.int64))
    assert list(parse([str(HIGHEST - 1), "+100.5"])) == [HIGHEST - 1, 100]
    with pytest.raises(Exception, match="is no number"):
        parse(["12 monkeys"])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64, np.uint64])
def test_broadcasting(dtype):
    subtract = load("Sub", [dtype, dtype])
    shapes = [(), (600,), (3, 1), (2, 1, 600), (2, 3, 1), (0, 1, 1, 1)]
    for first, second in itertools.product(shapes, repeat=2):
        a, b = counting(first, dtype), counting(second, dtype)
        assert_same(subtract(a, b), np.subtract(a, b))


def test_the_lowest_integer_over_minus_one_wraps():
    assert load("Div", [np.int64] * 2)(LOWEST, -1) == LOWEST
    assert load("Mod", [np.int64] * 2)(LOWEST, -1) == 0


@pytest.mark.parametrize(("op", "count"), [("Relu", 1), ("Min", 2), ("Max", 2), ("Clip", 3)])
def test_nan_spreads(op, count):
    function = load(op, [np.float32] * count)
    for operands in np.where(np.eye(count), np.nan, 1):
        assert np.isnan(function(*operands))


def test_slice_at_every_bound():
    take = load("Slice", [np.float32] + [np.int64] * 4)
    x = counting((3, 4))
    bounds = [-3, -1, 0, 2, 9, HIGHEST]
    steps = [1, 2, -1, -3, LOWEST, HIGHEST]
    for start, end, axis, step in itertools.product(bounds, [LOWEST, *bounds], [0, 1], steps):
        index = (slice(None),) * axis + (slice(start, end, step),)
        assert_same(take(x, [start], [end], [axis], [step]), x[index])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_crops_and_repeats(mode):
    pad = load("Pad", [np.float32, np.int64], mode=mode)
    x = counting((3, 4))
    for top, left, bottom, right in itertools.product([-1, 0, 2, 13], repeat=4):
        kept = x[max(-top, 0) : 3 + min(bottom, 0), max(-left, 0) : 4 + min(right, 0)]
        margins = np.maximum([[top, bottom], [left, right]], 0)
        assert_same(pad(x, [top, left, bottom, right]), np.pad(kept, margins, mode))


def test_transpose_in_every_order():
    x = counting((2, 1, 3, 4), np.int16)
    for perm in itertools.permutations(range(4)):
        assert_same(load("Transpose", [np.int16], perm=perm)(x), x.transpose(perm))


@pytest.mark.parametrize(("op", "function"), [("ReduceSum", np.sum), ("ReduceMax", np.max)])
def test_reduce_over_every_set_of_axes(op, function):
    reduce = load(op, [np.int32, np.int64], keepdims=0, noop_with_empty_axes=1)
    x = counting((2, 3, 1, 300), np.int32) - 6
    for count in range(5):
        for axes in itertools.combinations(range(4), count):
            assert_same(reduce(x, axes), function(x, axes).astype(np.int32))
