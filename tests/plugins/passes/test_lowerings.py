"""`expand-functions.lower` and `widen-halves`, against `reference`, which has neither."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from plugins.frontends.onnx_models import load, model_of, parse, random

VOLUME = (2, 4, 7, 6, 5)


def check(op, shapes, constants=(), spoil=None, **attributes):
    """With the sizes known, and then with only their equalities known."""
    feeds = {f"x{i}": random(*shape) + np.float32(i / 4) for i, shape in enumerate(shapes)}
    feeds = {name: np.asarray(x) for name, x in feeds.items()}
    if spoil:
        spoil(feeds["x0"])
    weights = [numpy_helper.from_array(np.asarray(x), f"w{i}") for i, x in enumerate(constants)]
    node = helper.make_node(op, [*feeds, *(w.name for w in weights)], ["y"], **attributes)
    model = model_of([node], feeds, ["y"], initializer=weights)
    (expected,) = load(model, pipeline="reference").run(None, feeds)
    for _ in range(2):
        (actual,) = load(model).run(None, feeds)
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
        for value in model.graph.input:
            for dim in value.type.tensor_type.shape.dim:
                dim.dim_param = f"n{dim.dim_value}"


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bqhd,bkhd->bhqk", [(2, 5, 3, 4), (2, 6, 3, 4)]),
        ("bsd,dhk->khsb", [(2, 5, 7), (7, 3, 4)]),
        ("bsd,dhk->bshk", [(0, 5, 7), (7, 3, 4)]),
        ("abcd,cde->ae", [(2, 3, 4, 5), (4, 5, 6)]),
        ("...ij,...jk", [(1, 3, 4, 5), (2, 1, 5, 6)]),
        ("ij,j->i", [(3, 4), (4,)]),
        ("ij,jk->ik", [(3, 1), (4, 5)]),
        ("ij,jk->ik", [(3, 0), (0, 5)]),
        ("i,j->ji", [(3,), (4,)]),
        ("ij,ji->", [(3, 4), (4, 3)]),
        (",ij->j", [(), (3, 4)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ijk->ki", [(2, 3, 4)]),
        ("ii,ij->j", [(3, 3), (3, 4)]),
        ("ij->ij", [(3, 4)]),
    ],
)
def test_einsum(equation, shapes):
    check("Einsum", shapes, equation=equation)


@pytest.mark.parametrize("c", [(), (5,), (3, 1), (3, 5)])
@pytest.mark.parametrize("beta", [0.0, 1.0, -2.0])
def test_gemm(c, beta):
    check("Gemm", [(4, 3), (5, 4), c], transA=1, transB=1, alpha=0.5, beta=beta)
    check("Gemm", [(3, 4), (4, 5)], [random(*c)], beta=beta)


WINDOWS = [
    {},
    {"strides": [2, 1, 3], "pads": [1, 0, 1, 2, 1, 0]},
    {"dilations": [2, 2, 1], "strides": [3, 1, 1]},
    {"auto_pad": "SAME_UPPER", "strides": [2, 2, 2]},
]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("group", [1, 2, 4])
def test_convolutions_of_volumes(window, group):
    check("Conv", [VOLUME], [random(8, 4 // group, 3, 2, 2), random(8)], group=group, **window)


@pytest.mark.parametrize("window", [*WINDOWS, {"strides": [2, 3, 2], "output_padding": [1, 2, 0]}])
@pytest.mark.parametrize("group", [1, 2, 4])
def test_transposed_convolutions_of_volumes(window, group):
    weights = [random(4, 3, 3, 2, 2), random(3 * group)]
    check("ConvTranspose", [VOLUME], weights, group=group, **window)


@pytest.mark.parametrize("op", ["Sum", "Mean", "Min", "Max", "L1", "L2", "SumSquare", "LogSumExp"])
@pytest.mark.parametrize("axes", [[], [-1], [1], [0, 2, 3], [4, 0, 2]])
@pytest.mark.parametrize("keepdims", [0, 1])
def test_reductions(op, axes, keepdims):
    check(f"Reduce{op}", [VOLUME], [np.array(axes, np.int64)], keepdims=keepdims)


@pytest.mark.parametrize("op", ["ReduceMin", "ReduceMax", "ReduceLogSumExp"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan, 1e4])
def test_reductions_of_extreme_values(op, axis, special):
    def spoil(x):
        x[1] = x[5, 3] = x[:, 69] = special

    check(op, [(40, 70)], [[axis]], spoil)


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_normalisations_along_each_axis(axis):
    def spoil(x):
        x[0] = 0
        x[1, 2, 3] = 300

    for op in "Softmax", "LogSoftmax", "Hardmax":
        check(op, [(3, 4, 5, 70)], spoil=spoil, axis=axis)
    for p in 1, 2:
        check("LpNormalization", [(3, 4, 5, 70)], spoil=spoil, axis=axis, p=p)


@pytest.mark.parametrize("shape", [(2, 6), (2, 6, 5), (2, 6, 5, 3), (0, 6, 5)])
def test_group_normalization(shape):
    check("GroupNormalization", [shape], [random(6), random(6) + 1], num_groups=2)


def test_several_operands():
    for op in "Sum", "Mean", "Min", "Max":
        check(op, [(3, 1), (4,), (2, 1, 1), ()])
    check("Clip", [(3, 40), (), ()])


def test_halves_stay_wide_between_layers():
    model = parse("""g (float16[2,2] x) => (float16[2,2] y) {
        square = Mul(x, x)  turned = Transpose(square)  y = Sqrt(turned) }""")
    x = np.array([[300, 2], [1000, 3]], np.float16)
    np.testing.assert_array_equal(load(model).run(None, {"x": x})[0], x.T, strict=True)


def test_halves_are_rounded_for_casts_and_comparisons():
    model = parse("""g (float[1] x, float16[1] tiny) => (float[1] y, bool[1] same) {
        half = Cast <to = 10> (x)  negated = Neg(half)  y = Cast <to = 1> (negated)
        sum = Add(half, tiny)  same = Equal(sum, half) }""")
    y, same = load(model).run(None, {"x": np.float32([1.0001]), "tiny": np.float16([1e-4])})
    assert (y[0], same[0]) == (-1, True)
