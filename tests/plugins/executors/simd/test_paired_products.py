"""Paired products are as accurate as plain ones, however their operands are scaled."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft

ROWS, DEPTH, COLUMNS = 37, 1201, 150
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape)


def scales(*shape):
    return 10.0 ** RANDOM.uniform(-6, 6, shape)


def multiply(left, right, pairing, folder):
    pipeline = folder / "pipeline.json"
    simd = {"executor": "simd", "options": {"pair_products": pairing}}
    pipeline.write_text(json.dumps({"extends": "default", "executors": [simd, "generic"]}))
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, left.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(right, "w")],
    )
    model = helper.make_model(graph).SerializeToString()
    return graft.InferenceSession(model, pipeline=pipeline).run(None, {"x": left})[0]


A, B = normal(ROWS, DEPTH), normal(DEPTH, COLUMNS)
FEATURES = scales(DEPTH)
BAND = np.abs(np.arange(DEPTH)[:, None] - 8 * np.arange(COLUMNS)) < 8
OPERANDS = {
    "signed": (A, B),
    "positive": (np.abs(A), np.abs(B)),
    "rectified": (np.maximum(A - 1, 0), B),
    "rows and columns of any size": (A * scales(ROWS, 1), B * scales(COLUMNS)),
    "features of any size": (A * FEATURES, B / FEATURES[:, None]),
    "tiny": (A * 1e-25, B),
    "huge": (A * 1e25, B * 1e-30),
    "dead rows and columns": (A * (normal(ROWS, 1) > 0), B * (normal(COLUMNS) > 0)),
    "filter bank": (A**2 * np.logspace(6, -6, DEPTH), np.abs(B) * BAND),
}


@pytest.mark.parametrize("target", ["avx512", "avx2", "scalar"])
@pytest.mark.parametrize("name", OPERANDS)
def test_each_result_is_within_rounding_of_its_own_terms(name, target, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_SIMD", target)
    left, right = (operand.astype(np.float32) for operand in OPERANDS[name])
    exact = left.astype(np.float64) @ right
    magnitudes = np.abs(left).astype(np.float64) @ np.abs(right)
    for pairing in ("never", "always"):
        error = np.abs(multiply(left, right, pairing, tmp_path) - exact)
        assert np.all(error <= 3e-6 * magnitudes), pairing


def test_pairing_is_in_use(tmp_path):
    left, right = A.astype(np.float32), B.astype(np.float32)
    results = [multiply(left, right, pairing, tmp_path) for pairing in ("never", "always")]
    assert not np.array_equal(*results)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
@pytest.mark.parametrize("side", [0, 1])
def test_an_operand_that_is_not_finite_reaches_only_its_own_results(bad, side, tmp_path):
    operands = [A.astype(np.float32), B.astype(np.float32)]
    operands[side][5, 7] = bad
    expected = multiply(*operands, "never", tmp_path)
    np.testing.assert_allclose(multiply(*operands, "always", tmp_path), expected, atol=1e-3)
