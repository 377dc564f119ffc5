"""Weights are read where they lie in the file, and are the model's own once it has loaded."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft

RANDOM = np.random.default_rng(0)
TABLE, WEIGHTS = (RANDOM.standard_normal((n, 400)).astype(np.float32) for n in (900, 400))
ROWS = np.array([3, 899, 0])


def save(path, shift, external):
    nodes = [
        helper.make_node("Gather", ["table", "rows"], ["picked"]),
        helper.make_node("Tanh", ["picked"], ["bounded"]),
        helper.make_node("MatMul", ["bounded", "weights"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "g" * (1 + shift),  # The name comes before the weights, and moves them.
        [helper.make_tensor_value_info("rows", TensorProto.INT64, ["n"])],
        [helper.make_empty_tensor_value_info(name) for name in ("y", "weights")],
        [numpy_helper.from_array(TABLE, "table"), numpy_helper.from_array(WEIGHTS, "weights")],
    )
    onnx.save(helper.make_model(graph), path, save_as_external_data=external, location="data")


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize(("shift", "external"), [*((n, False) for n in range(4)), (0, True)])
def test_emptying_the_files_changes_nothing(shift, external, pipeline, tmp_path):
    save(tmp_path / "model.onnx", shift, external)
    session = graft.InferenceSession(tmp_path / "model.onnx", pipeline=pipeline, threads=2)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    y, weights = session.run(None, {"rows": ROWS})
    np.testing.assert_allclose(y, np.tanh(TABLE[ROWS]) @ WEIGHTS, atol=1e-4)
    np.testing.assert_array_equal(weights, WEIGHTS)
