"""Tiny graphs with known answers, each for a kind of fault that engines have shipped."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import graft
from bench.feeds import from_data_set

CASES = sorted((Path(__file__).parent / "cases").iterdir())


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, pipeline):
    command = ["graft", "test", "--pipeline", pipeline, case]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize(
    "case", [case for case in CASES if (case / "model.pb").exists()], ids=lambda case: case.name
)
def test_tensorflow_case_from_python(case, pipeline):
    names = list(from_data_set(case / "test_data_set_0", "output"))
    session = graft.InferenceSession(case / "model.pb", pipeline=pipeline, outputs=names)
    for data_set in sorted(case.glob("test_data_set_*")):
        actual = session.run(names, from_data_set(data_set, "input"))
        for ours, expected in zip(actual, from_data_set(data_set, "output").values(), strict=True):
            limit = 1e-5 * np.abs(expected).max(initial=0)
            np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=limit, strict=True)
