"""Paths with spaces and accents, and text files as editors on Windows save them."""

import numpy as np
import onnx
import pytest

import graft as module
from plugins.frontends.onnx_models import parse, random

X, WEIGHTS = random(2, 40), random(40, 40)


def save_as_on_windows(path, text):
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "mes modèles, 模型 (2)"
    folder.mkdir()
    model = parse("g (float[2,40] x) => (float[2,40] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, folder / "réseau 1.onnx", save_as_external_data=True, location="poids é")
    np.save(folder / "entrée 1.npy", X)
    save_as_on_windows(folder / "père 1.json", '/* Base */\n{"extends": "export"}\n')
    save_as_on_windows(folder / "fils é.json", '// Mine.\n{\n"extends": "père 1.json" // é\n}\n')
    return folder


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("run", "--output-dir"),
        ("bench", "--trace"),
        ("opt", "-o"),
        ("view", "-o"),
        ("verify", None),
        ("inspect", None),
    ],
)
def test_commands(graft, folder, command, option):
    arguments = ["--pipeline", folder / "fils é.json", "--plugins", folder]
    arguments += [option, folder / "sortie é"] if option else []
    arguments += [] if command == "inspect" else ["--input", f"x={folder}/entrée 1.npy"]
    arguments += ["--runs=1"] if command == "bench" else []
    graft(command, folder / "réseau 1.onnx", *arguments)
    assert (folder / "sortie é").exists() == bool(option)


def test_a_case_in_the_text_form(graft, folder):
    text = "// Négatif\ngraph(%x: f32[2,40]) {\n  %y = Neg(%x) // é\n  return %y\n}\n"
    save_as_on_windows(folder / "model.graft", text)
    (folder / "test_data_set_0").mkdir()
    np.save(folder / "test_data_set_0/input_0.npy", X)
    np.save(folder / "test_data_set_0/output_0.npy", -X)
    assert f"ok   {folder}" in graft("test", folder, "--pipeline", folder / "fils é.json").stdout


def test_python(folder):
    pipeline, slim = folder / "fils é.json", folder / "léger 2.onnx"
    module.optimize(folder / "réseau 1.onnx", slim, pipeline=pipeline)
    (y,) = module.InferenceSession(slim, pipeline=pipeline, plugins=folder).run(None, {"x": X})
    np.testing.assert_allclose(y, X @ WEIGHTS, atol=1e-5)
