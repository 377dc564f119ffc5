import json
import subprocess

import pytest


class Graft:
    """Runs the `graft` on the PATH, and checks its exit status."""

    def __call__(self, *arguments, status=0):
        process = subprocess.run(
            ["graft", *map(str, arguments)], capture_output=True, text=True, timeout=60, check=False
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def error(self, *arguments, status=1):
        process = self(*arguments, status=status)
        assert process.stdout == ""
        return process.stderr[process.stderr.index("error: ") :]


@pytest.fixture
def graft():
    return Graft()
