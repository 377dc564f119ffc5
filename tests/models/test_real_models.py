"""Real models give unoptimised ONNX Runtime's answers, from Python and the command line."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

import graft
from bench.check import check_outputs, expected_outputs
from bench.engines import load_graft
from bench.feeds import Array, Feeds
from bench.models import HEADLINE, MODELS
from models.inspection import conversions_between_convolutions


@dataclass(frozen=True)
class Case:
    path: Path
    feeds: list[Feeds]
    expected: list[Sequence[Array]]


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(model, id=model.name, marks=[pytest.mark.full] if model.needs_torch else [])
        for model in (*HEADLINE, MODELS["minilm-export"])
    ],
)
def case(request: pytest.FixtureRequest) -> Case:
    path, feeds = request.param.fetch(), request.param.feeds()
    return Case(path, feeds, expected_outputs(path, feeds))


@pytest.mark.parametrize("pipeline", ["default", "reference"])
def test_python(case: Case, pipeline: str) -> None:
    run = load_graft(case.path, threads=2, pipeline=pipeline)
    # Twice round, so that each shape is met both new and again. The reference kernels are slow.
    shapes = [*range(len(case.feeds))] * 2 if pipeline == "default" else [0]
    for shape in shapes:
        check_outputs(run(case.feeds[shape]), case.expected[shape])


@pytest.mark.parametrize("pipeline", ["default", "reference"])
def test_command_line(case: Case, pipeline: str, tmp_path: Path) -> None:
    command = ["graft", "run", str(case.path), "--pipeline", pipeline]
    for name, array in case.feeds[0].items():
        file = tmp_path / f"{name}.npy"
        np.save(file, array)
        command += ["--input", f"{name}={file}"]
    command += ["--output-dir", str(tmp_path / "outputs"), "--json"]

    process = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)

    assert process.returncode == 0, process.stderr
    outputs = json.loads(process.stdout)["outputs"]
    arrays = [np.load(output["file"]) for output in outputs]
    check_outputs(arrays, case.expected[0])
    assert [output["shape"] for output in outputs] == [list(array.shape) for array in arrays]
    names = [output.name for output in onnx.load(case.path).graph.output]
    assert [output["name"] for output in outputs] == names


def test_opt(case: Case, tmp_path: Path) -> None:
    written = tmp_path / "model.onnx"
    report = graft.optimize(case.path, written, verify=False)
    assert report.after.nodes <= report.before.nodes
    onnx.checker.check_model(written, full_check=True)
    for pair in zip(expected_outputs(written, case.feeds), case.expected, strict=True):
        check_outputs(*pair)


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_resnet_keeps_one_layout(name: str) -> None:
    assert conversions_between_convolutions(MODELS[name].fetch()) == []
