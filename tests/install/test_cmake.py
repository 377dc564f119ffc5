"""A build with CMake alone, and `cmake --install` to a prefix that is then moved."""

import re
import subprocess


def test_a_moved_installation_runs_a_model(installation, user):
    user.check_command(installation.prefix / "bin/graft")
    user.check_example(installation.prefix / "lib/cmake/graft")


def test_the_manual_shows_the_example(source_dir):
    manual = (source_dir / "docs/install.md").read_text()
    for name in "CMakeLists.txt", "speech.cpp":
        assert (source_dir / "examples/embed" / name).read_text() in manual


def packages_asked_for(source_dir, folder, *options):
    command = ["cmake", "-G", "Ninja", "-S", source_dir, "-B", folder, *options]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 1
    assert process.stderr.count("CMake Error") == 1
    return re.search("sudo apt install (.*)", process.stderr)[1].split()


def test_a_missing_library_is_named(source_dir, tmp_path):
    without_tbb = "-DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON"
    assert packages_asked_for(source_dir, tmp_path, without_tbb) == ["libtbb-dev"]


def test_the_manual_names_every_library(source_dir, tmp_path):
    nothing_installed = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}/empty"] + [
        f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("PACKAGE", "INCLUDE", "LIBRARY")
    ]
    packages = packages_asked_for(source_dir, tmp_path, *nothing_installed)

    assert {"libtbb-dev", "libre2-dev", "libprotozero-dev"} <= set(packages)
    assert set(packages) <= set((source_dir / "docs/install.md").read_text().split())
