"""`./dev` on a system whose compiler or CMake is too old."""

import os
import shutil
import subprocess

import pytest


@pytest.mark.parametrize(
    ("tool", "script", "message"),
    [
        ("c++", "echo 12", "needs GCC 16, and c++ is 12."),
        ("c++", "echo 9.5.0", "needs GCC 16, and c++ is 9.5.0."),
        ("c++", "exit 127", "needs GCC 16, and c++ is missing."),
        ("cmake", "echo cmake version 3.25.1", "needs CMake 4.4, and cmake is 3.25.1."),
        ("cmake", "exit 127", "needs CMake 4.4, and cmake is missing."),
    ],
)
def test_it_refuses_before_any_work(tool, script, message, source_dir, tmp_path, monkeypatch):
    dev = shutil.copy(source_dir / "dev", tmp_path)
    (tmp_path / tool).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / tool).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    if tool == "c++":
        monkeypatch.delenv("CXX", raising=False)

    process = subprocess.run([dev, "build"], capture_output=True, text=True, check=False)
    assert process.returncode == 1
    [line] = process.stderr.splitlines()
    assert message in line
    assert {file.name for file in tmp_path.iterdir()} == {"dev", tool}
