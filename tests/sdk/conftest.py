"""A plugin that a test rebuilds, and processes that go on meanwhile."""

import json
import queue
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Workbench:
    """A model, and a pipeline that uses the acme.so beside it, which is built from plain.c."""

    folder: Path
    model: Path
    pipeline: Path
    library: Path

    def built(self, *flags: object, compiler: str = "cc", **macros: object) -> bytes:
        here = Path(__file__).parent
        output = self.folder / "built"
        definitions = [f"-D{name}={value}" for name, value in macros.items()]
        command = [compiler, "-shared", "-fPIC", here / "plain.c", "-o", output, *definitions]
        subprocess.run([*command, *flags, "-I", here.parents[1] / "sdk/include"], check=True)
        return output.read_bytes()

    def build(self, *flags: object, **keywords: object) -> None:
        """Overwrites the library in place, which is the most dangerous way."""
        self.library.write_bytes(self.built(*flags, **keywords))

    def write_pipeline(self, after: str = "fold-affine", has_kernels: bool = True) -> None:
        insertions = [{"pass": "acme", "after": after}]
        if has_kernels:
            insertions.append({"executor": "acme.kernels", "before": "simd"})
        description = {"extends": "default", "plugin_paths": ["."], "insert": insertions}
        self.pipeline.write_text(json.dumps(description))


@pytest.fixture
def workbench(tmp_path: Path) -> Workbench:
    folder = tmp_path / "workbench"
    folder.mkdir()
    bench = Workbench(folder, folder / "model.graft", folder / "pipeline.json", folder / "acme.so")
    bench.model.write_text("""
        graph(%x: f32[n]) {
          %s = Sign(%x)
          %y = Floor(%s)
          return %y
        }""")
    bench.write_pipeline()
    bench.build()
    return bench


class Lines:
    """A process that goes on, and the lines of both its streams as they come."""

    def __init__(self, command: list[object], **keywords: object) -> None:
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **keywords
        )
        self._lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self.process.stdout:
            print(line, end="")
            self._lines.put(line)
        self._lines.put("")

    def next(self) -> str:
        line = self._lines.get(timeout=120)
        assert line, "the process has ended"
        return line


@pytest.fixture
def start():
    started = []

    def start(command, **keywords):
        started.append(Lines(command, **keywords))
        return started[-1]

    yield start
    for lines in started:
        lines.process.kill()
        lines.process.wait()
