"""Tiny graphs with known answers, each for a kind of fault that engines have shipped."""

import subprocess
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "cases").iterdir())


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, pipeline):
    command = ["graft", "test", "--pipeline", pipeline, case]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
