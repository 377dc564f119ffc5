"""The benchmark's single ops give the right answers. The large ones are shared among threads."""

import numpy as np
import pytest

import graft
from bench.check import check_outputs, expected_outputs
from bench.engines import load_graft
from bench.sections.ops import save_model
from bench.single_ops import all_cases
from plugins.frontends.onnx_models import load, parse, random, run


@pytest.mark.parametrize("case", list(all_cases()), ids=str)
def test_agrees_with_onnxruntime(case, tmp_path):
    path = tmp_path / "case.onnx"
    feeds = save_model(case, path)
    check_outputs(load_graft(path, threads=2)(feeds), *expected_outputs(path, [feeds]))


@pytest.mark.parametrize(
    ("op", "message"), [("Div", "divided by zero"), ("Gather", "outside an axis")]
)
def test_an_error_on_another_thread_reaches_the_caller(op, message):
    session = load(parse(f"g (int64[n] x, int64[n] z) => (y) {{ y = {op}(x, z) }}"), threads=2)
    z = np.ones(200_000, np.int64)
    z[-2:] = 0, 10**6
    with pytest.raises(graft.Error, match=message):
        session.run(None, {"x": z, "z": z})


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("last", [0, 1])
def test_the_first_nan_or_the_first_of_equals_is_the_extreme(axis, last):
    x = np.round(3 * random(70, 300))
    x[0, 0] = x[40, 7] = x[50, 7] = x[40, 290] = np.nan
    for op, find in ("ArgMax", np.argmax), ("ArgMin", np.argmin):
        node = f"{op} <axis = {axis}, keepdims = 0, select_last_index = {last}> (x)"
        expected = x.shape[axis] - 1 - find(np.flip(x, axis), axis) if last else find(x, axis)
        (actual,) = run(parse(f"g (float[m,n] x) => (y) {{ y = {node} }}"), x=x)
        np.testing.assert_array_equal(actual, expected)


def test_float_remainders_are_exact():
    bits = np.random.default_rng(0).integers(2**32, size=(2, 100_000), dtype=np.uint32)
    a, b = np.hstack([bits.view(np.float32), np.float32([[1, np.inf, 1, -4], [np.inf, 1, 0, 2]])])
    (actual,) = run(
        parse("g (float[n] a, float[n] b) => (y) { y = Mod <fmod = 1> (a, b) }"), a=a, b=b
    )
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(actual, np.fmod(a, b))


def test_int32_quotients_are_exact():
    rng = np.random.default_rng(0)
    a = np.append(rng.integers(-(2**31), 2**31, 9999), -(2**31))
    b = np.append(rng.integers(-(2**31), 2**31, 9999) >> rng.integers(32, size=9999) | 1, -1)
    model = parse("g (int32[n] a, int32[n] b) => (y) { y = Div(a, b) }")
    (actual,) = run(model, a=a.astype(np.int32), b=b.astype(np.int32))
    np.testing.assert_array_equal(actual, ((a - np.fmod(a, b)) // b).astype(np.int32))


@pytest.mark.parametrize("op", ["Tanh", "Sin", "Cos"])
def test_float64_functions_keep_their_precision(op):
    sizes = np.concatenate([[0, np.inf, np.nan], np.geomspace(1e-300, 1e9, 50_000)])
    x = np.concatenate([sizes, -sizes])
    (actual,) = run(parse(f"g (double[n] x) => (y) {{ y = {op}(x) }}"), x=x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(actual, getattr(np, op.lower())(x), rtol=1e-14)


@pytest.mark.parametrize("length", [-1, 4])
def test_a_sequence_must_lie_within_the_input(length):
    model = parse(
        "g (float[3,1,1] x, int32[1] n) => (y) <float[1,1,1] w = {0.5}>"
        ' { y = RNN <hidden_size = 1> (x, w, w, "", n) }'
    )
    with pytest.raises(graft.Error, match=f"has length {length}; the input has 3 steps"):
        run(model, x=random(3, 1, 1), n=np.int32([length]))
