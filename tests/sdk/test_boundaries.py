"""Plugins and the host know each other only through the SDK."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest


def is_project(folder):
    return (folder / "CMakeLists.txt").exists()


@pytest.fixture(scope="module")
def plugins(source_dir, build_dir):
    folders = [folder for folder in source_dir.glob("plugins/*/*") if folder.is_dir()]
    assert folders
    built = {folder: build_dir / "lib/graft/plugins" / f"{folder.name}.so" for folder in folders}
    # A project of its own is left out where its library is missing.
    return [so for folder, so in built.items() if so.exists() or not is_project(folder)]


def test_a_plugin_exports_one_symbol(plugins):
    for plugin in plugins:
        command = ["nm", "--dynamic", "--defined-only", "--just-symbols", plugin]
        assert subprocess.check_output(command, text=True).split() == ["graft_plugin"], plugin


def test_no_plugin_links_the_host(plugins):
    for plugin in plugins:
        assert "libgraft" not in subprocess.check_output(["readelf", "-d", plugin], text=True)


# The next two leave the compiler no way to find a header of the other side.
@pytest.mark.parametrize("side", ["host", "plugins"])
def test_include_paths_stay_on_their_side(side, source_dir, build_dir):
    commands = json.loads((build_dir / "compile_commands.json").read_text())
    ours = [entry for entry in commands if Path(entry["file"]).is_relative_to(source_dir / side)]
    assert ours
    for entry in ours:
        for flag in shlex.split(entry["command"]):
            if flag.startswith("-I") and Path(flag[2:]).is_relative_to(source_dir):
                top = Path(flag[2:]).relative_to(source_dir).parts[:1]
                assert top in [(side,), ("sdk",), (".venv",)], entry["file"]


def test_no_include_climbs_out_of_its_path(source_dir):
    climbing = re.compile(r'^\s*#\s*include\s*["<](/|[^">]*\.\./)', re.MULTILINE)
    files = [
        file
        for side in ("sdk", "host", "plugins")
        for file in (source_dir / side).rglob("*")
        if file.suffix in (".h", ".cpp")
    ]
    assert files
    assert [file for file in files if climbing.search(file.read_text())] == []
