"""Small models for the tests of the command line and of the Python package."""

import itertools

import onnx
import pytest
from onnx import helper


@pytest.fixture
def save(tmp_path):
    """Writes a ModelProto, or a graph in Graft's text form, and returns its path."""
    numbers = itertools.count()

    def save(model):
        is_text = isinstance(model, str)
        path = tmp_path / f"model-{next(numbers)}.{'graft' if is_text else 'onnx'}"
        path.write_bytes(model.encode() if is_text else model.SerializeToString())
        return path

    return save


@pytest.fixture
def identity(save):
    """A model that returns its input "x", of a TypeProto or a NumPy type, under each name."""

    def identity(of, names=("y",)):
        if not isinstance(of, onnx.TypeProto):
            of = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(of), None)
        graph = helper.make_graph(
            [helper.make_node("Identity", ["x"], [name]) for name in names],
            "identity",
            [helper.make_value_info("x", of)],
            [helper.make_value_info(name, of) for name in names],
        )
        return save(helper.make_model(graph))

    return identity


@pytest.fixture
def arithmetic(save):
    return save(
        onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["": 21], producer_name: "tests", model_version: 7,
             metadata_props: ["labels": "cat,dog"]>
            arithmetic (float[batch,3] left, float[batch,3] right)
                    => (float[batch,3] total, float[batch,3] product) {
                [adder] total = Add(left, right)
                [multiplier] product = Mul(left, right)
            }""")
    )


@pytest.fixture
def unknown_ops(save):
    return save(
        onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["": 21, "acme": 1]>
            exotic (float[2] x) => (float[2] y) {
                t = acme.Frobnicate(x)
                y = acme.Defenestrate(t)
            }""")
    )


@pytest.fixture
def damaged(arithmetic, tmp_path):
    path = tmp_path / "damaged.onnx"
    whole = arithmetic.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return path


@pytest.fixture
def misspelt_pipeline(tmp_path):
    path = tmp_path / "misspelt.json"
    path.write_text('{"extends": "default", "remove": ["constant-flod"]}')
    return path
