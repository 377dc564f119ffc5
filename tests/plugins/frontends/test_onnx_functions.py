"""A model's own functions are inlined."""

import numpy as np
import pytest

import graft
from plugins.frontends.onnx_models import assert_close, load, parse, random, run

X = random(2, 3)


def function(text, opset=21):
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]> {text}'


def model_calling(nodes, *functions):
    return parse(f"g (float[2,3] x) => (float[] y) {{ {nodes} }}" + "".join(functions))


def test_attributes_pass_through_calls_or_take_defaults():
    model = model_calling(
        "a = local.Outer <slope = 0.5> (x)  b = local.Outer(a)  y = local.Leak(b)",
        function(
            "Outer <slope: float = 0.25> (x) => (y) { y = local.Leak <k: float = @slope> (x) }"
        ),
        function("Leak <k> (x) => (y) { y = LeakyRelu <alpha: float = @k> (x) }"),
    )
    assert_close(run(model, x=X), [np.where(X < 0, X * 0.5 * 0.25 * 0.01, X)])


def test_references_reach_constants_and_subgraphs():
    model = model_calling(
        "y = local.F <k = 3.0> (x)",
        function("""F <k> (x) => (y) {
          yes = Constant <value = bool {1}> ()
          y = If(yes) <
            then_branch = t () => (float[] a) {
              k = Constant <value_float: float = @k> ()
              a = Mul(x, k)
            },
            else_branch = e () => (float[] b) { b = Neg(x) }>
        }"""),
    )
    assert_close(run(model, x=X), [X * 3])


def test_a_function_has_its_own_opset():
    model = model_calling(
        "y = local.F(x)", function("F (x) => (y) { y = Unsqueeze <axes = [1]> (x) }", opset=11)
    )
    assert_close(run(model, x=X), [X[:, None]])


def test_inputs_and_outputs_may_be_omitted():
    model = model_calling(
        "zero = Constant <value_float = 0.0> ()  y = local.F(x, zero)",
        function("F (x, low, high) => (y, z) { y = Clip(x, low, high)  z = Neg(y) }"),
    )
    assert_close(run(model, x=X), [np.maximum(X, 0)])


def test_overloads():
    model = model_calling(
        "y = local.F(x)",
        function("F (x) => (y) { y = Neg(x) }"),
        function("F (x) => (y) { y = Abs(x) }"),
    )
    model.functions[0].overload = model.graph.node[0].overload = "negate"
    assert_close(run(model, x=X), [-X])


def test_recursion_is_refused():
    model = model_calling(
        "y = local.F(x)",
        function("F (x) => (y) { y = local.G(x) }"),
        function("G (x) => (y) { y = local.F(x) }"),
    )
    with pytest.raises(graft.Error, match='function "F" is recursive'):
        load(model)
