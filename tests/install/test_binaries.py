"""What the built binaries ask of the dynamic loader."""

import re
import subprocess

import pytest

# The newest versions of symbols in GCC 12's libstdc++, libgcc_s and libgomp.
GCC_12 = {"GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0), "GOMP": (5, 1)}


@pytest.fixture(scope="module")
def binaries(build_dir):
    patterns = "bin/graft", "lib/libgraft.so", "python/graft/_core.*.so", "lib/graft/plugins/*.so"
    found = [list(build_dir.glob(pattern)) for pattern in patterns]
    assert all(found)
    return [file for files in found for file in files]


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_the_run_time_of_gcc_12_is_enough(binaries):
    symbols = output_of("nm", "--dynamic", "--demangle", "--print-file-name", *binaries)
    needs = re.findall(rf"^(.*)@({'|'.join(GCC_12)})_([\d.]+)$", symbols, re.MULTILINE)
    assert needs
    too_new = [
        symbol
        for symbol, family, version in needs
        if tuple(map(int, version.split("."))) > GCC_12[family]
    ]
    assert not too_new, "add these to cmake/runtime.cmake:\n" + "\n".join(too_new)


def test_no_library_is_sought_from_the_current_directory(binaries):
    paths = re.findall(r"\((?:RPATH|RUNPATH)\).*\[(.*)\]", output_of("readelf", "-d", *binaries))
    assert paths
    for path in paths:
        assert all(entry.startswith(("/", "$ORIGIN")) for entry in path.split(":")), path
