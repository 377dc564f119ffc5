"""`pip install .` gives the module and the command, and they need nothing from the source tree."""

import os
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.full
def test_pip_install(arithmetic, tmp_path):
    prefix = tmp_path / "venv"
    venv.create(prefix, with_pip=True)
    hidden = {"PYTHONPATH", "GRAFT_PLUGIN_PATH", "LD_LIBRARY_PATH"}
    environment = {key: value for key, value in os.environ.items() if key not in hidden}

    def output_of(program, *arguments):
        command = [prefix / "bin" / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    output_of("pip", "install", ROOT)

    script = f"""
import graft
session = graft.InferenceSession("{arithmetic}")
print(session.run(["total"], dict(left=[[1, 2, 3]], right=[[4, 5, 6]]))[0])"""
    assert output_of("python", "-c", script) == "[[5. 7. 9.]]"
    assert output_of("graft", "run", arithmetic).startswith("total    float32[1,3]")
    assert str(prefix) in output_of("graft", "plugins")
    cmake_dir = Path(output_of("graft", "--cmake-dir"))
    assert cmake_dir.is_relative_to(prefix)
    assert list(cmake_dir.glob("graft*onfig.cmake"))
    assert list(prefix.glob("lib/*/site-packages/graft/include/graft/pass.h"))

    output_of("graft", "new", "pass", "acme")
    build = tmp_path / "acme/build"
    for command in [
        ["cmake", "-S", build.parent, "-B", build, f"-Dgraft_DIR={cmake_dir}"],
        ["cmake", "--build", build],
        ["ctest", "--test-dir", build, "--no-tests=error"],
    ]:
        subprocess.run(command, env=environment, check=True)
