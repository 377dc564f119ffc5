"""Graft is C++23, but the headers that it installs stay C++20, for its users' toolchains."""

import subprocess

import pytest


@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_the_installed_headers_are_cpp20(compiler, installation):
    include = installation.prefix / "include"
    headers = sorted(include.rglob("*.h"))
    assert {"pass.h", "session.h", "window.h"} <= {header.name for header in headers}

    program = "".join(f'#include "{header}"\n' for header in headers)
    flags = ["-std=c++20", "-pedantic-errors", "-I", include, "-I", include / "graft-common"]
    command = [compiler, *flags, "-fsyntax-only", "-x", "c++", "-"]
    subprocess.run(command, input=program, text=True, check=True)
