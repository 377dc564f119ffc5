"""`graft verify` finds no fault in the default pipeline on the benchmark's models."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.models import MODELS


@pytest.mark.full
@pytest.mark.parametrize("name", MODELS)
def test_verify_agrees(name: str, tmp_path: Path) -> None:
    command = ["graft", "verify", str(MODELS[name].fetch()), "--json", "--timeout", "300"]
    for index, (input_name, array) in enumerate(MODELS[name].feeds()[0].items()):
        np.save(tmp_path / f"{index}.npy", array)
        command += ["--input", f"{input_name}={tmp_path / f'{index}.npy'}"]

    process = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)

    assert process.returncode == 0, process.stdout + process.stderr
    assert json.loads(process.stdout)["passes"][-1]["result"] == "agrees"
