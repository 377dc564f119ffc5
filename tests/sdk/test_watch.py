"""`graft watch` follows a plugin and a pipeline as they change, and outlives their faults."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest


class Watch:
    def __init__(self, lines):
        self.lines = lines

    def next(self, kind):
        while not (line := self.lines.next()).startswith("{"):
            pass
        event = json.loads(line)
        assert event["event"] == kind, event
        return event

    def round(self):
        return self.next("graph") | self.next("check")

    def error(self):
        return self.next("error")["message"]


@pytest.fixture
def watch(workbench, build_dir, start):
    workbench.write_pipeline(has_kernels=False)
    workbench.model.write_text("graph(%x: f32[n,8]) { %y = Floor(%x)  return %y }")

    def watch(*arguments, model=workbench.model):
        command = [build_dir / "bin/graft", "watch", model, "--pipeline", workbench.pipeline]
        return Watch(start([*command, "--json", *arguments]))

    return watch


def changes(diff):
    return [line for line in diff.splitlines() if line[0] in "+-"]


def test_resumes_from_a_rebuilt_pass(workbench, watch):
    watching = watch()
    first = watching.round()
    assert (first["first_pass"], first["diff"]) == ("structure-loops", None)
    assert first["difference"] is None
    assert first["run_ms"] > 0

    workbench.build(OP='"Ceil"')
    second = watching.round()
    assert [Path(file) for file in second["changed"]] == [workbench.library]
    assert second["first_pass"] == "acme"
    assert any(line[0] == "-" and "Floor" in line for line in changes(second["diff"]))
    assert any(line[0] == "+" and "Ceil" in line for line in changes(second["diff"]))
    assert 'output "y"' in second["difference"]

    workbench.library.touch()
    third = watching.round()
    assert (third["first_pass"], third["diff"]) == (None, "")
    assert third["difference"] == second["difference"]


def test_resumes_from_what_the_pipeline_changes(workbench, watch):
    watching = watch()
    watching.round()
    workbench.write_pipeline(after="fuse-norms", has_kernels=False)
    assert watching.round()["first_pass"] == "acme"
    workbench.write_pipeline(after="cse", has_kernels=False)
    assert watching.round()["first_pass"] == "infer-shapes", "a repeat starts over"

    workbench.write_pipeline(after="cse", has_kernels=True)
    other_executors = watching.round()
    assert other_executors["first_pass"] == "assign-layouts", "the first to ask them"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"IN_PASS": "raise(SIGSEGV)"}, 'pass "acme" crashed: Segmentation fault'),
        ({"IN_PASS": "exit(0)"}, 'pass "acme" crashed: it exited with status 0'),
        ({"IN_PASS": "pause()"}, 'pass "acme" hung'),
        ({"MAJOR": 2}, "built for plugin ABI 2.0"),
    ],
    ids=["crash", "exit", "hang", "other ABI"],
)
def test_outlives_a_faulty_library(fault, message, workbench, watch):
    watching = watch(*(["--timeout", "2"] if "hung" in message else []))
    watching.round()
    workbench.build(**fault)
    assert message in watching.error()
    workbench.build(OP='"Ceil"')
    assert any("Floor" in line for line in changes(watching.round()["diff"]))


def test_outlives_files_that_are_damaged_from_the_start(workbench, watch):
    pipeline, library = workbench.pipeline.read_text(), workbench.library.read_bytes()
    workbench.pipeline.write_text("{")
    workbench.library.write_bytes(library[:9000])
    watching = watch()
    assert "pipeline.json" in watching.error()
    workbench.pipeline.write_text(pipeline)
    assert "truncated" in watching.error()
    workbench.library.write_bytes(library)
    assert watching.round()["difference"] is None


def test_follows_a_models_file_that_is_cut_short(workbench, watch):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        g (float[1,256] x) => (float[1,256] y) { y = MatMul(x, w) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(256, dtype="f4"), "w"))
    path, weights = workbench.folder / "model.onnx", workbench.folder / "weights"
    onnx.save(model, path, save_as_external_data=True, location=weights.name)
    whole = weights.read_bytes()
    watching = watch(model=path)
    watching.round()

    os.truncate(weights, 100)
    message = watching.error()
    assert "weights" in message
    assert "crashed" not in message
    weights.write_bytes(whole)
    assert watching.round()["difference"] is None


def test_builds_when_a_source_changes(workbench, watch):
    source, staged = workbench.folder / "acme.c", workbench.folder / "staged"
    staged.write_bytes(workbench.built())
    workbench.library.unlink()
    source.touch()
    watching = watch("--build", shlex.join(["mv", str(staged), str(workbench.library)]))
    watching.round()

    source.write_text("edited")
    assert watching.error() == "the build failed"
    staged.write_bytes(workbench.built(OP='"Ceil"'))
    source.write_text("edited again")
    assert "Ceil" in watching.round()["diff"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_leaves_no_worker_behind(ending, watch):
    watching = watch()
    watching.round()
    watching.lines.process.send_signal(ending)
    assert watching.lines.process.wait() == (-ending if ending == signal.SIGKILL else 0)
    with pytest.raises(AssertionError, match="has ended"):  # The worker shares the stream.
        watching.lines.next()


@pytest.mark.parametrize("arguments", [["missing.onnx"], ["model.graft", "--sources", "."]])
def test_wrong_usage(arguments, workbench, build_dir):
    command = [build_dir / "bin/graft", "watch", *arguments]
    assert subprocess.run(command, cwd=workbench.folder, timeout=60, check=False).returncode == 2
