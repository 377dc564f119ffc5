"""Weights are read where they lie in the file, and are the model's own once it has loaded."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graft
from plugins.frontends import graphdefs as tf
from plugins.frontends.onnx_models import assert_close, parse, random, run_in_onnxruntime

PLUGINS = Path(os.environ["GRAFT_BUILD_DIR"]) / "lib/graft/plugins"
PIPELINES = ["default", "reference", "export", "verify", "dnnl", "opencl"]

# Each is large enough to be read in place.
WEIGHTS = {
    "table": random(900, 128),
    "matrix": random(128, 130),
    "late_matrix": random(130, 64),
    "filters": random(32, 32, 3, 3),
    "late_filters": random(24, 32, 3, 3),
    "scales": random(4096),
}
MODEL = """g (int64[n] rows, float[1,32,h,w] image, bool late)
        => (float[] y, float[] z, float[] matrix) {
    picked = Gather(table, rows)
    product = MatMul(picked, matrix)
    features = Conv<pads = [1,1,1,1]>(image, filters)
    y, z = If(late) <
        then_branch = t () => (float[] a, float[] b) {
            a = MatMul(product, late_matrix)
            deeper = Conv(features, late_filters)
            mean = GlobalAveragePool(deeper)
            b = Mul(mean, scales)
        },
        else_branch = e () => (float[] c, float[] d) { c = Neg(product)  d = Neg(features) }>
}"""


def save(path, shift, is_external):
    model = parse(MODEL)
    model.graph.name = "g" * (1 + shift)  # The name comes before the weights, and moves them.
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in WEIGHTS.items())
    path.write_bytes(model.SerializeToString())
    if is_external:
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="data")
    return model


def feeds(size, is_late):
    image = random(1, 32, size, size)
    return {"rows": np.arange(size) * 40, "image": image, "late": np.array(is_late)}


def ruin_files(folder):
    assert str(folder) not in Path("/proc/self/maps").read_text()
    for file in folder.iterdir():
        file.write_bytes(b"\xff" * 5000)


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize(("shift", "is_external"), [*((n, False) for n in range(4)), (0, True)])
def test_new_shapes_and_branches_need_no_file(shift, is_external, pipeline, tmp_path):
    if pipeline in ("dnnl", "opencl") and not (PLUGINS / f"{pipeline}.so").exists():
        pytest.skip(f"Graft was built without {pipeline}")
    model = save(tmp_path / "model.onnx", shift, is_external)
    session = graft.InferenceSession(tmp_path / "model.onnx", pipeline=pipeline, threads=2)
    ruin_files(tmp_path)
    for inputs in (feeds(3, False), feeds(20, False), feeds(9, True)):
        assert_close(session.run(None, inputs), run_in_onnxruntime(model, inputs), atol=2e-3)


def test_a_graphdef_needs_no_file(tmp_path):
    matrix, x = WEIGHTS["matrix"], random(2, 128)
    nodes = tf.placeholder("x"), tf.const("w", matrix), tf.node("y", "MatMul", "x", "w")
    (tmp_path / "model.pb").write_bytes(tf.graph(*nodes))
    session = graft.InferenceSession(tmp_path / "model.pb")
    ruin_files(tmp_path)
    assert_close(session.run(None, {"x": x}), [x @ matrix], atol=1e-4)
