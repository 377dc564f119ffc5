"""Projects outside the tree build against Graft, and the host takes them as it is."""

import json
import shutil
import subprocess

import pytest


def build(project, cmake_dir):
    folder = project / "build"
    configure = [
        "cmake",
        "-G",
        "Ninja",
        "-S",
        project,
        "-B",
        folder,
        f"-Dgraft_DIR={cmake_dir}",
    ]
    subprocess.run(configure, check=True)
    subprocess.run(["cmake", "--build", folder], check=True)


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("package", ["installed", "build tree"])
def test_a_pass_from_outside_acts(package, installation, source_dir, build_dir, tmp_path):
    project = tmp_path / "acme"
    shutil.copytree(source_dir / "examples/plugin", project, ignore=shutil.ignore_patterns("build"))
    installed = output_of(installation.graft("--cmake-dir")).strip()
    assert installed.startswith(str(installation.prefix))
    build(project, installed if package == "installed" else build_dir / "lib/cmake/graft")

    def ops(*arguments):
        process = installation.graft("inspect", project / "halves.graft", "--json", *arguments)
        return [node["op"] for node in json.loads(output_of(process))["nodes"]]

    assert "Sub" in ops("--after", "simplify")
    assert ops("--pipeline", project / "pipeline.json", "--after", "acme.join-halves") == ["Tanh"]


def test_a_program_links_the_host(installation, source_dir, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(app LANGUAGES CXX)
        find_package(graft REQUIRED)
        add_executable(app app.cpp)
        target_link_libraries(app PRIVATE graft::host)
    """)
    (tmp_path / "app.cpp").write_text("""
        #include <graft/session.h>
        #include <cstdio>
        int main(int, char** argv) { puts(graft::Session(argv[1]).outputs().at(0).name.c_str()); }
    """)
    build(tmp_path, installation.prefix / "lib/cmake/graft")

    command = [tmp_path / "build/app", source_dir / "examples/demo.graft"]
    assert subprocess.check_output(command, text=True) == "probabilities\n"


def test_a_host_with_no_plugins_says_so(installation, source_dir):
    shutil.rmtree(installation.prefix / "lib/graft/plugins")

    run = installation.graft("run", source_dir / "examples/demo.graft")
    assert run.returncode == 1
    assert "found no plugins" in run.stderr
    listing = installation.graft("plugins")
    assert "found no plugins" in listing.stdout + listing.stderr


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
