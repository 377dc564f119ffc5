"""CMake projects outside the tree."""

import subprocess


def build(project, cmake_dir, *options):
    folder = project / "build"
    configure = ["cmake", "-G", "Ninja", "-S", project, "-B", folder, f"-Dgraft_DIR={cmake_dir}"]
    subprocess.run([*configure, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
