"""The sources, the build, and an installation of it."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Installation:
    prefix: Path

    def graft(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [self.prefix / "bin/graft", *map(str, arguments)]
        # No variable may lead back to the build tree.
        return subprocess.run(
            command, capture_output=True, text=True, env={}, timeout=60, check=False
        )


@pytest.fixture(scope="session")
def source_dir() -> Path:
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def build_dir(source_dir: Path) -> Path:
    return Path(os.environ.get("GRAFT_BUILD_DIR", source_dir / "build")).resolve()


@pytest.fixture
def installation(build_dir: Path, tmp_path: Path) -> Installation:
    """Moved after it is installed, since it must not depend on its place."""
    first = tmp_path / "first"
    subprocess.run(["cmake", "--install", build_dir, "--prefix", first], check=True)
    return Installation(first.rename(tmp_path / "graft"))
