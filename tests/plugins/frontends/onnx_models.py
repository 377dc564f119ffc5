"""Builds small ONNX models, and runs them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

import graft


def parse(text, opset=21):
    """A model from ONNX's text form. Functions belong to the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(header + text)


def model_of(nodes, inputs, outputs, opset=21, **graph_fields):
    """`inputs` maps names to example arrays. The outputs' types are left undeclared."""
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        **graph_fields,
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(dtype)


def load(model, **options):
    return graft.InferenceSession(model.SerializeToString(), **options)


def run(model, **feeds):
    return load(model).run(None, feeds)


def assert_close(actual, expected, atol=1e-6):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=atol, strict=True)


def run_in_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_agrees_with_onnxruntime(model, **feeds):
    expected = run_in_onnxruntime(model, feeds)
    for pipeline in ("default", "reference"):
        assert_close(load(model, pipeline=pipeline).run(None, feeds), expected)
