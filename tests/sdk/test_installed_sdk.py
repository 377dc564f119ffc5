"""Projects outside the tree build against Graft, and the host takes them as it is."""

import shutil
import subprocess

import pytest

from install.projects import build


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


# The tutorial's test makes a pass.
@pytest.mark.parametrize(
    ("kind", "name", "package", "compiler"),
    [
        ("executor", "my-npu", "build tree", "g++"),
        ("op", "acme.ops", "installed", "clang++-22"),
        pytest.param("op", "cube", "installed", "g++", marks=pytest.mark.full),
        pytest.param("pass", "halves", "installed", "clang++-22", marks=pytest.mark.full),
    ],
)
def test_a_new_project_passes_its_tests(
    kind, name, package, compiler, installation, build_dir, tmp_path
):
    project = tmp_path / "my project"
    output_of(installation.graft("new", kind, name, "--dir", project))
    installed = output_of(installation.graft("--cmake-dir")).strip()
    assert installed.startswith(str(installation.prefix))
    cmake_dir = installed if package == "installed" else build_dir / "lib/cmake/graft"
    build(project, cmake_dir, f"-DCMAKE_CXX_COMPILER={compiler}")

    test = ["ctest", "--test-dir", project / "build", "--no-tests=error", "--output-on-failure"]
    subprocess.run(test, check=True)
    [library] = project.glob("build/*.so")
    symbols = ["nm", "--dynamic", "--defined-only", "--just-symbols", library]
    assert subprocess.check_output(symbols, text=True).split() == ["graft_plugin"]


def test_new_writes_a_short_pass_and_overwrites_nothing(installation, tmp_path):
    output_of(installation.graft("new", "pass", "acme", "--dir", tmp_path))
    source = (tmp_path / "plugin.cpp").read_text()
    assert len(source.splitlines()) < 30

    again = installation.graft("new", "op", "other", "--dir", tmp_path)
    assert again.returncode == 1
    assert "exists already" in again.stderr
    assert (tmp_path / "plugin.cpp").read_text() == source


def test_new_refuses_what_cannot_work(installation, tmp_path):
    for arguments in [("layout", "acme"), ("pass", "a/b"), ("pass", "cse"), ("op", "test")]:
        assert installation.graft("new", *arguments, "--dir", tmp_path / "new").returncode == 2
    assert not (tmp_path / "new").exists()


def test_a_host_with_no_plugins_says_so(installation, source_dir):
    shutil.rmtree(installation.prefix / "lib/graft/plugins")

    run = installation.graft("run", source_dir / "examples/demo.graft")
    assert run.returncode == 1
    assert "found no plugins" in run.stderr
    listing = installation.graft("plugins")
    assert "found no plugins" in listing.stdout + listing.stderr


@pytest.mark.parametrize("name", ["dnnl", "opencl"])
def test_a_back_end_that_was_left_out_is_no_misspelling(name, installation, source_dir):
    (installation.prefix / f"lib/graft/plugins/{name}.so").unlink(missing_ok=True)

    run = installation.graft("run", source_dir / "examples/demo.graft", "--pipeline", name)
    assert run.returncode == 1
    assert f"lacks that back end, and docs/{name}.md says" in run.stderr


@pytest.mark.full
@pytest.mark.parametrize("name", ["dnnl", "opencl"])
def test_a_back_end_builds_alone(name, installation, source_dir, tmp_path):
    shipped = installation.prefix / f"lib/graft/plugins/{name}.so"
    if not shipped.exists():
        pytest.skip(f"Graft was built without the library of {name}")
    shipped.unlink()
    project = shutil.copytree(source_dir / "plugins/executors" / name, tmp_path / name)
    build(project, installation.prefix / "lib/cmake/graft")

    arguments = ["--check", name, "--op", "MatMul", "--graphs", 2, "--plugins", project / "build"]
    command = [installation.prefix / "bin/graft", "plugins", *map(str, arguments)]
    assert "1 ops passed" in subprocess.check_output(command, text=True)
