"""ONNX's own node tests, for every case whose ops Graft implements."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graft

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
# The frontend turns these into constants or newer ops.
FRONTEND_OPS = {"Constant", "Scatter", "Upsample"}
# Their expected values come from NumPy's generator, which ONNX does not specify.
RANDOM = {
    "test_bernoulli_double_expanded",
    "test_bernoulli_expanded",
    "test_bernoulli_seed_expanded",
    "test_training_dropout",
    "test_training_dropout_default",
    "test_training_dropout_default_mask",
    "test_training_dropout_mask",
}


def implemented_ops():
    listing = subprocess.run(["graft", "plugins", "--json"], capture_output=True, check=True)
    parts = json.loads(listing.stdout)
    return FRONTEND_OPS.union(*(part.get("ops", []) for part in parts))


def ops_of(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            yield from ops_of(attribute.g)


def select(cases):
    implemented = implemented_ops()
    return [
        case
        for case in cases
        if case.name not in RANDOM
        and implemented.issuperset(ops_of(onnx.load(case / "model.onnx").graph))
    ]


SHIPPED = sorted(CASES.iterdir())
SELECTED = select(SHIPPED)


def read_value(file, info):
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[info.type.WhichOneof("value")]
    return convert(message.FromString(file.read_bytes()))


def read_values(data_set, stem, infos):
    return {
        info.name: read_value(data_set / f"{stem}_{index}.pb", info)
        for index, info in enumerate(infos)
    }


def assert_matches(actual, expected):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" in expected.dtype.name or expected.dtype.kind == "c":
            # ONNX's default tolerances, which no node case overrides.
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            actual, expected = actual.astype(wide), expected.astype(wide)
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7)
        else:
            np.testing.assert_array_equal(actual, expected)


def test_the_cases_are_those_expected():
    assert onnx.__version__ == "1.22.0"
    assert len(SHIPPED) == 1765
    assert not list(CASES.glob("*/data.json"))
    # It grows with each new op.
    assert len(SELECTED) == 1359


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize("case", SELECTED, ids=lambda case: case.name)
def test_node(case, pipeline):
    graph = onnx.load(case / "model.onnx").graph
    session = graft.InferenceSession(case / "model.onnx", pipeline=pipeline)
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        outputs = session.run(None, read_values(data_set, "input", graph.input))
        assert_matches(outputs, list(read_values(data_set, "output", graph.output).values()))
