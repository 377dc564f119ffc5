"""What a user does with any kind of installation, on Silero VAD."""

import json
import os
import re
import shutil
import subprocess
import venv
from pathlib import Path

import numpy as np
import pytest

from bench.check import check_outputs, expected_outputs
from bench.engines import load_onnxruntime
from bench.models import MODELS
from install.projects import build

_RUN_MODEL = """
import sys, graft, numpy as np
model, inputs, outputs = sys.argv[1:]
np.savez(outputs, *graft.InferenceSession(model).run(None, dict(np.load(inputs))))
"""


class User:
    """Works in a folder outside the sources. No variable leads back to them or to the build."""

    def __init__(self, folder, source_dir):
        self.folder = folder
        self.source_dir = source_dir
        self.model = MODELS["silero-vad"].fetch()
        [self.feeds] = MODELS["silero-vad"].feeds()
        [self.expected] = expected_outputs(self.model, [self.feeds])

    def run(self, *command, **variables):
        process = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process

    def check_command(self, graft, *options, **variables):
        arguments = ["run", self.model, "--output-dir", self.folder / "out", "--json", *options]
        for name, array in self.feeds.items():
            np.save(self.folder / name, array)
            arguments += ["--input", f"{name}={name}.npy"]
        process = self.run(graft, *arguments, **variables)
        outputs = json.loads(process.stdout)["outputs"]
        check_outputs([np.load(output["file"]) for output in outputs], self.expected)
        return process

    def check_module(self, python, before="", after="", **variables):
        np.savez(self.folder / "inputs", **self.feeds)
        script = before + _RUN_MODEL + after
        process = self.run(python, "-c", script, self.model, "inputs.npz", "outputs", **variables)
        with np.load(self.folder / "outputs.npz") as outputs:
            check_outputs(list(outputs.values()), self.expected)
        return process

    def check_example(self, cmake_dir):
        project = shutil.copytree(self.source_dir / "examples/embed", self.folder / "embed")
        build(project, cmake_dir)

        vowel = np.tile(self.feeds["input"][0, :512], (5, 1))
        chunks = np.concatenate([vowel, np.zeros_like(vowel)])
        command = [project / "build/speech", self.model]
        printed = subprocess.check_output(command, input=chunks.tobytes(), env={})
        check_outputs([np.array(printed.split(), np.float32)], [self._speech_in(chunks)])

    def _speech_in(self, chunks):
        run = load_onnxruntime(self.model, threads=1, optimise=False)
        sound = np.pad(chunks.ravel(), (64, 0))
        state = np.zeros_like(self.feeds["state"])
        probabilities = []
        for start in range(0, chunks.size, 512):
            window = sound[None, start : start + 576]
            probability, state = run(self.feeds | {"input": window, "state": state})
            probabilities.append(probability.item())
        return np.array(probabilities, np.float32)


@pytest.fixture
def user(tmp_path, source_dir):
    folder = tmp_path / "home"
    folder.mkdir()
    return User(folder, source_dir)


@pytest.fixture(scope="session")
def debian_runtime(tmp_path_factory):
    """The variables that choose Debian's own GCC libraries over those of a newer compiler."""
    folder = tmp_path_factory.mktemp("runtime")
    listing = ["dpkg-query", "--listfiles", "libstdc++6", "libgcc-s1", "libgomp1"]
    for file in map(Path, subprocess.check_output(listing, text=True).splitlines()):
        if (soname := re.fullmatch(r"(.*\.so\.\d+)[\d.]*", file.name)) and not file.is_symlink():
            (folder / soname[1]).symlink_to(file)
    assert (folder / "libstdc++.so.6").exists()
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(scope="session")
def dist(source_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([source_dir / "dev", "package", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def pip_install(tmp_path_factory):
    """Installs into a new virtual environment, and returns its prefix."""

    def pip_install(*arguments, **variables):
        prefix = tmp_path_factory.mktemp("a venv ")
        venv.create(prefix, with_pip=True, symlinks=True)
        environment = os.environ | {"PYTHONPATH": ""} | variables
        command = [prefix / "bin/pip", "install", "--no-compile", *arguments]
        subprocess.run(command, cwd=prefix, env=environment, check=True)
        return prefix

    return pip_install
