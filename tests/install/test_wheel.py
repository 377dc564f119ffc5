"""The wheel of `./dev package`, in a virtual environment of its own."""

import json
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from bench.models import MODELS
from install.projects import build

pytestmark = pytest.mark.full

# What the manylinux standard promises of any system: glibc, GCC's run time and zlib.
RUNTIME = {"ld-linux-x86-64", "libc", "libm", "libstdc++", "libgcc_s", "libz"}

# Each computes something, so that its threads and the libraries that it loads late are there.
FRAMEWORKS = """
import numpy as np, tensorflow as tf, torch
from bench.engines import load_onnxruntime, load_openvino
from bench.models import MODELS
[page] = MODELS["ocr-cls"].feeds()
for load in load_onnxruntime, load_openvino:
    assert np.isclose(load(MODELS["ocr-cls"].fetch(), 2)(page)[0].sum(), 1)
assert (torch.ones(256, 256) @ torch.ones(256, 256) == 256).all()
assert tf.strings.regex_full_match("graft", "g.*t")
"""

# TensorFlow has another version of RE2, with the same symbols.
MATCH_A_PATTERN = """
import graft, numpy as np
text = b'graph(%x: string[n]) { %y = RegexFullMatch(%x) {pattern = "g.*t"} return %y }'
[matches] = graft.InferenceSession(text).run(None, {"x": np.array(["graft", "tree"], object)})
assert matches.tolist() == [True, False]
"""


@pytest.fixture(scope="module")
def prefix(dist, pip_install):
    [wheel] = dist.glob("graft-*-manylinux*.whl")
    return pip_install(wheel)


@pytest.fixture(scope="module")
def site(prefix):
    [folder] = prefix.glob("lib/*/site-packages")
    return folder


def libraries_loaded_by(process):
    """It ran with LD_DEBUG=libs."""
    return {Path(name) for name in re.findall("calling init: (.*)", process.stderr)}


def stems(libraries):
    return {library.name.split(".so")[0] for library in libraries}


def test_it_takes_only_the_runtime_from_the_system(prefix, site, user):
    python, graft = prefix / "bin/python", prefix / "bin/graft"
    without_graft = user.run(python, "-c", "import numpy, zipfile", LD_DEBUG="libs")
    of_python = libraries_loaded_by(without_graft)
    standard = Path(sysconfig.get_config_var("DESTSHARED"))
    module = user.check_module(python, LD_DEBUG="libs")
    command = user.check_command(graft, LD_DEBUG="libs")
    every_plugin = user.run(graft, "plugins", LD_DEBUG="libs")

    for process in module, command, every_plugin:
        loaded = libraries_loaded_by(process) - of_python
        own = {file for file in loaded if file.is_relative_to(site) or file.parent == standard}
        assert {"libgraft", "generic", "simd"} <= stems(own)
        assert any(name.startswith("libtbb-") for name in stems(own))
        assert stems(loaded - own) <= RUNTIME


@pytest.mark.parametrize("runtime", ["the compiler's", "Debian's"])
@pytest.mark.parametrize("first", ["graft", "frameworks"])
def test_it_runs_beside_the_frameworks(
    first, runtime, debian_runtime, prefix, site, user, source_dir
):
    script = {"before": FRAMEWORKS, "after": MATCH_A_PATTERN}
    if first == "graft":
        script = {"before": MATCH_A_PATTERN, "after": FRAMEWORKS + MATCH_A_PATTERN}
    path = f"{site}:{sysconfig.get_path('platlib')}:{source_dir / 'tests'}"
    variables = {"PYTHONPATH": path, "GRAFT_MODEL_CACHE": MODELS["ocr-cls"].fetch().parent}
    if runtime == "Debian's":
        variables |= debian_runtime
    user.check_module(prefix / "bin/python", **script, **variables, HOME=user.folder)


def test_the_command_starts_without_numpy(prefix, user):
    imports = user.run(prefix / "bin/graft", "--version", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "_graft_command" in imports
    assert "numpy" not in imports


def test_a_type_checker_sees_the_types(prefix, user):
    program = "import graft; reveal_type(graft.__version__)"
    mypy = Path(sysconfig.get_path("scripts"), "mypy")
    checked = user.run(mypy, "--python-executable", prefix / "bin/python", "-c", program)
    assert re.search(r'Revealed type is "(builtins\.)?str"', checked.stdout)


def test_each_bundled_library_has_its_notice(site):
    notices = {file.read_text() for file in site.glob("graft/share/doc/graft/licenses/*")}
    [bill] = site.glob("graft-*.dist-info/sboms/*.json")
    components = json.loads(bill.read_text())["components"]
    packages = {part["name"] for part in components if part["purl"].startswith("pkg:deb/")}

    assert len(packages) == len(list(site.glob("graft.libs/*")))
    for package in packages:
        assert Path("/usr/share/doc", package, "copyright").read_text() in notices, package


def test_a_new_plugin_and_a_program_build_against_it(prefix, site, user):
    cmake_dir = Path(user.run(prefix / "bin/graft", "--cmake-dir").stdout.strip())
    assert cmake_dir.is_relative_to(site)
    user.check_example(cmake_dir)

    user.run(prefix / "bin/graft", "new", "pass", "acme")
    project = user.folder / "acme"
    build(project, cmake_dir)
    subprocess.run(["ctest", "--test-dir", project / "build", "--no-tests=error"], check=True)
    user.check_command(prefix / "bin/graft", "--pipeline", project / "pipeline.json")
