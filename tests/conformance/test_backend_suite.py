"""Every case of ONNX's backend suite gives its expected outputs, or a listed refusal."""

import numpy as np
import onnx
import pytest

import graft
from conformance import suite

PIPELINES = ["default", "reference"]
REFUSED = [case for case in suite.CASES if suite.refusal_of(case)]
RANDOM = [case for case in suite.CASES if suite.is_random(case)]
EXACT = sorted(set(suite.CASES) - {*REFUSED, *RANDOM})


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def results(case, pipeline):
    """The actual and the expected outputs of each data set."""
    session = graft.InferenceSession(case / "model.onnx", pipeline=pipeline)
    pairs = [(session.run(None, feeds), outputs) for feeds, outputs in suite.data_sets(case)]
    assert pairs
    return pairs


def test_the_suite_is_whole_and_few_cases_are_refused():
    assert onnx.__version__ == "1.22.0"
    assert len(suite.CASES) == 1905
    assert not any((case / "data.json").exists() for case in suite.CASES)
    assert len(EXACT) >= 0.98 * len(suite.CASES)
    assert {suite.refusal_of(case) for case in REFUSED} == set(suite.REFUSALS)


@pytest.mark.parametrize("pipeline", PIPELINES)
@each(EXACT)
def test_right(case, pipeline):
    for actual, expected in results(case, pipeline):
        suite.assert_matches(actual, expected)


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
