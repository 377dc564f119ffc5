"""Every case of ONNX's backend suite gives its expected outputs, or a listed refusal."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import graft
from conformance import suite
from host.optimize.written import run_in_onnxruntime

PIPELINES = ["default", "reference"]
REFUSED = [case for case in suite.CASES if suite.refusal_of(case)]
RANDOM = [case for case in suite.CASES if suite.is_random(case)]
DISPUTED = [case for case in suite.CASES if suite.dispute_of(case)]
EXACT = sorted(set(suite.CASES) - {*REFUSED, *RANDOM, *DISPUTED})


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def results(case, pipeline):
    """The actual and the expected outputs of each data set."""
    session = graft.InferenceSession(case / "model.onnx", pipeline=pipeline)
    pairs = [(session.run(None, feeds), outputs) for feeds, outputs in suite.data_sets(case)]
    assert pairs
    return pairs


def test_the_suite_is_whole_and_few_cases_are_refused():
    assert onnx.__version__ == "1.24.0"
    assert len(suite.CASES) == 2254
    assert len(EXACT) >= 0.98 * len(suite.CASES)
    assert {suite.refusal_of(case) for case in REFUSED} == set(suite.REFUSALS)
    assert {suite.dispute_of(case) for case in DISPUTED} == set(suite.DISPUTES)


@pytest.mark.parametrize("pipeline", PIPELINES)
@each(EXACT + DISPUTED)
def test_right(case, pipeline):
    for actual, expected in results(case, pipeline):
        suite.assert_matches(actual, expected, **suite.tolerances(case))


@each([case for case in DISPUTED if suite.dispute_of(case) is suite.OVERHANG])
def test_onnxruntime_leaves_out_the_overhang_too(case):
    ((feeds, expected),) = suite.data_sets(case)
    suite.assert_matches(run_in_onnxruntime(case / "model.onnx", feeds), expected)


@each([case for case in DISPUTED if suite.dispute_of(case) is suite.OLD_LOG_SOFTMAX])
def test_onnx_itself_rounds_the_old_log_softmax_to_zero(case):
    ((feeds, (expected,)),) = suite.data_sets(case)
    (actual,) = ReferenceEvaluator(str(case / "model.onnx")).run(None, feeds)
    assert expected.all()
    assert not actual.all()


@pytest.mark.parametrize("pipeline", PIPELINES)
@each(RANDOM)
def test_random(case, pipeline):
    for (actual,), (expected,) in results(case, pipeline):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert np.isin(actual, [0, 1]).all()


@pytest.mark.parametrize("pipeline", PIPELINES)
@each(REFUSED)
def test_refused(case, pipeline):
    with pytest.raises(graft.Error, match=suite.refusal_of(case).message):
        results(case, pipeline)
