"""`graft.backend`, used directly and by ONNX's own test runner."""

import subprocess
import sys
import unittest

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

import graft
from graft import backend
from plugins.frontends.onnx_models import parse

MODEL = parse("g (float[2] a, float[2] b) => (float[2] d) { d = Sub(a, b) }")
A, B = np.float32([5, 7]), np.float32([1, 2])


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}])
def test_a_model_takes_its_inputs_in_order_or_by_name(inputs):
    outputs = backend.prepare(MODEL, pipeline="reference").run(inputs)
    assert outputs[0].tolist() == outputs["d"].tolist() == [4, 5]


def test_a_node_runs_in_the_given_opset():
    node = helper.make_node("Squeeze", ["x"], ["y"], axes=[0])
    assert backend.run_node(node, np.ones((1, 1, 3)), opset_version=11)[0].shape == (1, 3)
    assert backend.run_node(helper.make_node("Clip", ["x", "", "m"], ["y"]), [A, B[0]])[0][1] == 1


def test_what_cannot_run_is_reported():
    assert backend.is_compatible(MODEL)
    assert not backend.is_compatible(MODEL, "CUDA")
    assert not backend.is_compatible(parse("g (float a) => (float b) { b = Frobnicate(a) }"))
    with pytest.raises(graft.Error, match="got 1 inputs"):
        backend.run(MODEL, [A])


def test_onnx_runs_its_cases_through_it(monkeypatch):
    # Generating the node cases takes seconds, and test_backend_suite.py runs them.
    monkeypatch.setattr(onnx.backend.test.loader, "load_node_model_tests", list)
    runner = onnx.backend.test.BackendTest(backend, __name__)
    runner.include(
        "^test_(sequence_model1|single_relu_model|strnorm_model_monday_empty_output)_cpu$"
    )
    result = runner.test_suite.run(unittest.TestResult())
    assert result.wasSuccessful()
    assert result.testsRun - len(result.skipped) == 3


def test_importing_graft_does_not_import_onnx():
    script = "import graft, sys; sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
