"""Models of one ai.onnx.ml op, and a comparison with ONNX Runtime that knows maps and strings."""

import numpy as np
import onnxruntime
import pytest
from onnx import TypeProto, helper

from plugins.frontends.onnx_models import load


def type_of(example):
    if isinstance(example, TypeProto):
        return example
    element = helper.np_dtype_to_tensor_dtype(example.dtype)
    return helper.make_tensor_type_proto(element, [None] * example.ndim)


def ml_model(op, *inputs, outputs=1, version=3, **attributes):
    """`inputs` are example arrays or TypeProtos, and get the names x0, x1..."""
    xs = [f"x{i}" for i in range(len(inputs))]
    ys = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, xs, ys, domain="ai.onnx.ml", **attributes)],
        op,
        [helper.make_value_info(x, type_of(given)) for x, given in zip(xs, inputs, strict=True)],
        [helper.make_empty_tensor_value_info(y) for y in ys],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def feeds_of(*inputs):
    return {f"x{i}": x for i, x in enumerate(inputs)}


def assert_same(ours, theirs, tolerance):
    assert type(ours) is type(theirs)
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(theirs, dict):
        assert ours == pytest.approx(theirs, rel=tolerance, abs=tolerance)
    elif theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_agrees(model, *all_feeds, tolerance=1e-5):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for ours in (load(model, threads=2), load(model, pipeline="reference", threads=1)):
        for feeds in all_feeds:
            assert_same(ours.run(None, feeds), theirs.run(None, feeds), tolerance)


def check_op(op, *inputs, **settings):
    assert_agrees(ml_model(op, *inputs, **settings), feeds_of(*inputs))
