"""Each translation of a TensorFlow op converts to ONNX, and keeps its answer in ONNX Runtime."""

import numpy as np
import onnx
import pytest

import graft
from host.optimize.written import check, run_in_onnxruntime
from plugins.frontends import test_tensorflow_ops as ops
from plugins.frontends.frozen import freeze, functional, graph_of, tf

pytestmark = pytest.mark.full


def assert_converts(model, all_inputs, folder, tolerance=1e-5):
    (graph_def, outputs), source, target = model, folder / "model.pb", folder / "model.onnx"
    source.write_bytes(graph_def.SerializeToString())
    graft.optimize(source, target, outputs=outputs, verify=False)
    graph = onnx.load(target).graph
    if all(value.type.tensor_type.HasField("shape") for value in graph.output):
        check(target)
    original = graft.InferenceSession(source, pipeline="reference", outputs=outputs)
    for inputs in all_inputs:
        feeds = {value.name: np.asarray(inputs[int(value.name[1:])]) for value in graph.input}
        pairs = zip(run_in_onnxruntime(target, feeds), original.run(None, feeds), strict=True)
        for ours, theirs in pairs:
            limit = tolerance * np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0)
            np.testing.assert_allclose(ours, theirs, 0, limit, strict=True)


# ONNX has no CropAndResize. ONNX Runtime lacks these element types of OneHot and Unique.
OUT_OF_REACH = {"crop-bilinear", "crop-nearest", "one-hot", "unique"}


@pytest.mark.parametrize("name", [name for name in ops.CASES if name not in OUT_OF_REACH])
def test_op(name, tmp_path):
    function, inputs, tolerance = ops.CASES[name]
    specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs]
    specs[0] = tf.TensorSpec([None] * (inputs[0].ndim - 1) + [inputs[0].shape[-1]], specs[0].dtype)
    assert_converts(graph_of(function, *specs), [inputs], tmp_path, tolerance)


@pytest.mark.parametrize("form", [graph_of, functional, freeze])
@pytest.mark.parametrize(
    "function", [ops.branches, ops.growing_loop, ops.nested_calls, ops.ragged_array, ops.scans]
)
def test_control_flow(function, form, tmp_path):
    model = form(function, tf.TensorSpec([None, 6]), tf.TensorSpec([], tf.int32))
    assert_converts(model, [[ops.Y, np.int32(n)] for n in (0, 1, 4)], tmp_path)
