"""Freezes TensorFlow functions, and compares Graft's results with TensorFlow's."""

import numpy as np
import pytest

import graft

tf = pytest.importorskip("tensorflow")


def trace(function, *specs):
    named = [tf.TensorSpec(spec.shape, spec.dtype, f"x{i}") for i, spec in enumerate(specs)]
    flat = tf.function(lambda *xs: tf.nest.flatten(function(*xs)), autograph=False)
    return flat.get_concrete_function(*named)


def written(traced):
    return traced.graph.as_graph_def(), [output.name for output in traced.outputs]


# Each of these three gives a GraphDef with inputs x0, x1..., and the names of its outputs.


def functional(function, *specs):
    """With If, Case, While and calls."""
    return written(trace(function, *specs))


def freeze(function, *specs):
    """Freezing inlines calls, and lowers branches and loops to Switch and Merge."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return written(convert_variables_to_constants_v2(trace(function, *specs)))


def graph_of(function, *specs):
    """With TensorFlow 1's own control flow, and TensorArrays."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            xs = [tf.compat.v1.placeholder(s.dtype, s.shape, f"x{i}") for i, s in enumerate(specs)]
            outputs = [output.name for output in tf.nest.flatten(function(*xs))]
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return graph.as_graph_def(), outputs


def assert_agrees(graph_def, outputs, inputs, tolerance, pipelines=("default", "reference")):
    """`tolerance` is a fraction of each output's largest value."""
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        expected = session.run(outputs, {f"{name}:0": x for name, x in feeds.items()})
    model = graph_def.SerializeToString()
    for pipeline in pipelines:
        ours = graft.InferenceSession(model, pipeline=pipeline, outputs=outputs)
        actual = ours.run(None, {x.name: feeds[x.name] for x in ours.get_inputs()})
        for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
            is_float = wanted.dtype.kind == "f"
            limit = (
                tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if is_float else 0
            )
            np.testing.assert_allclose(got, wanted, 0, limit, err_msg=pipeline, strict=True)
