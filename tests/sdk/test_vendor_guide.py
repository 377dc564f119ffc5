"""The code of docs/vendor-guide.md builds, and does what the guide says."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest

import graft
from plugins.frontends.onnx_models import load, random


def build_guide(source_dir, build_dir, folder, edit=lambda code: code):
    guide = (source_dir / "docs/vendor-guide.md").read_text()
    for name, code in re.findall(r"^`(\S+)`\n```\w*\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
        with (folder / name).open("a") as file:
            file.write(edit(code))
    options = [f"-Dgraft_DIR={build_dir}/lib/cmake/graft", "-DCMAKE_CXX_FLAGS=-Wall -Werror"]
    subprocess.run(["cmake", "-G", "Ninja", "-B", "build", *options], cwd=folder, check=True)
    subprocess.run(["cmake", "--build", "build"], cwd=folder, check=True)
    return folder


def command(project, *arguments, status=0):
    line = ["graft", *arguments, "--pipeline", "pipeline.json", "--json"]
    process = subprocess.run(line, cwd=project, capture_output=True, text=True, check=False)
    assert process.returncode == status, process.stdout + process.stderr
    return json.loads(process.stdout)


@pytest.fixture(scope="module")
def project(source_dir, build_dir, tmp_path_factory):
    return build_guide(source_dir, build_dir, tmp_path_factory.mktemp("acme"))


def decimating(step):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "com.acme": 1]>
        model (float[n, 3, h, w] x) => (float[n, 3, h, columns] y) {{
            positive = Relu(x)
            few = com.acme.Decimate<step = {step}>(positive)
            y = Neg(few)
        }}""")


def test_the_layout_is_carried_between_the_nodes(project):
    nodes = command(project, "inspect", "model.graft")["nodes"]
    assert [(node["op"], node["executor"]) for node in nodes] == [
        ("ConvertLayout", "generic"),
        ("Relu", "acme"),
        ("com.acme.Decimate", "acme"),
        ("ConvertLayout", "generic"),
    ]


def test_an_onnx_model_uses_the_plugins_op(project):
    session = load(decimating(3), pipeline=str(project / "pipeline.json"))
    for shape in [(1, 3, 5, 11), (2, 3, 1, 25), (1, 3, 2, 0)]:
        x = random(*shape)
        (y,) = session.run(None, {"x": x})
        np.testing.assert_array_equal(y, -np.maximum(x, 0)[..., ::3], strict=True)


def test_the_shape_rule_guards_the_kernel(project):
    with pytest.raises(graft.Error, match="step is 0"):
        load(decimating(0), pipeline=str(project / "pipeline.json"))


def test_the_op_is_unknown_without_the_plugin():
    with pytest.raises(graft.Error, match="Decimate"):
        load(decimating(3))


def test_the_executor_passes_the_check(project):
    report = command(project, "plugins", "--check", "acme")
    assert report["failed"] == 0
    assert "Relu" in [op["op"] for op in report["ops"]]


def test_the_check_catches_a_kernel_that_ignores_the_padding(source_dir, build_dir, tmp_path):
    def unpadded(code):
        return code.replace("call.output().count()", "product(call.output().shape())")

    project = build_guide(source_dir, build_dir, tmp_path, unpadded)
    (relu,) = command(project, "plugins", "--check", "acme", "--op", "Relu", status=1)["ops"]
    assert 'output "y" differs' in relu["failure"]["error"]
    assert "Relu(%x)" in relu["failure"]["graph"]
