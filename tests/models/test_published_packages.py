"""Packages written for ONNX Runtime give the same answers on Graft."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]


def agreed_answers(package, folder):
    def results_on(engine):
        script = Path(__file__).with_name("published_packages.py")
        output = subprocess.check_output(
            [sys.executable, "-P", script, engine, package, folder],
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        )
        return json.loads(output.splitlines()[-1])

    actual, expected = results_on("graft"), results_on("onnxruntime")
    assert actual["answers"] == expected["answers"]
    np.testing.assert_allclose(actual["scores"], expected["scores"], atol=1e-4)
    return actual["answers"]


def test_silero_vad_finds_two_sentences(tmp_path):
    speech = 'Graft compiles neural networks <break time="2s"/> and then it runs them quickly'
    subprocess.run(["espeak-ng", "-m", "-w", tmp_path / "speech.wav", speech], check=True)
    assert [len(stretches) for stretches in agreed_answers("silero_vad", tmp_path)] == [2] * 4


def test_rapidocr_reads_text(tmp_path):
    from PIL import Image, ImageDraw, ImageFont

    lines = ["Invoice 20417", "The quick brown fox jumps over the lazy dog"]
    page = Image.new("RGB", (800, 200), "ivory")
    font = ImageFont.load_default(32)
    ImageDraw.Draw(page).text((30, 30), "\n".join(lines), "navy", font, spacing=40)
    page.save(tmp_path / "1-upright.png")
    page.rotate(183, Image.Resampling.BICUBIC, fillcolor="ivory").save(tmp_path / "2-turned.jpg")
    shutil.copy(ROOT / "docs/view.png", tmp_path / "3-screenshot.png")

    upright, turned, screenshot = agreed_answers("rapidocr", tmp_path)

    assert upright["lines"] == turned["lines"][::-1] == lines
    assert any("fuse-attention" in line for line in screenshot["lines"])


def test_magika_names_files(tmp_path):
    files = {
        "cpp": ROOT / "host/session/session.cpp",
        "elf": Path(sys.executable),
        "javascript": ROOT / "host/cli/view/controls.js",
        "markdown": ROOT / "README.md",
        "png": ROOT / "docs/view.png",
        "python": Path(__file__),
        "shell": ROOT / "dev",
    }
    for number, file in enumerate(files.values()):
        shutil.copy(file, tmp_path / str(number))
    with zipfile.ZipFile(tmp_path / "last", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(ROOT / "README.md", "README.md")

    assert agreed_answers("magika", tmp_path) == [*files, "zip"]
