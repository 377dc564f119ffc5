"""`graft opt` beside onnxslim: the nodes that each leaves, and its time from file to file."""

import importlib
import io
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from statistics import geometric_mean

import onnx

from bench.check import check_outputs, expected_outputs
from bench.engines import GRAFT
from bench.models import Model
from bench.options import Options
from bench.report import SPEED_UP, Cell, Failure, Table


def _count_nodes(graph: onnx.GraphProto) -> int:
    inner = (_count_nodes(attribute.g) for node in graph.node for attribute in node.attribute)
    return sum(node.op_type != "Constant" for node in graph.node) + sum(inner)


def _nodes(path: Path) -> int:
    return _count_nodes(onnx.load(path, load_external_data=False).graph)


def _best_time(write: Callable[[], object], target: Path, seconds: float) -> float:
    """In milliseconds. Each run makes a new file."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        target.unlink(missing_ok=True)
        start = time.perf_counter()
        write()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def _check(model: Model, written: Path) -> None:
    onnx.checker.check_model(written, full_check=True)
    feeds = model.feeds()
    for pair in zip(
        expected_outputs(written, feeds), expected_outputs(model.fetch(), feeds), strict=True
    ):
        check_outputs(*pair)


def _compare(model: Model, folder: Path, seconds: float) -> tuple[list[int], float, float]:
    optimize, slim = GRAFT.module().optimize, importlib.import_module("onnxslim").slim
    source, ours, theirs = model.fetch(), folder / "graft.onnx", folder / "onnxslim.onnx"
    our_time = _best_time(lambda: optimize(source, ours, verify=False), ours, seconds)
    with redirect_stdout(io.StringIO()):
        their_time = _best_time(lambda: slim(str(source), str(theirs)), theirs, seconds)
    _check(model, ours)
    return [_nodes(path) for path in (source, ours, theirs)], our_time, their_time


def run(options: Options) -> list[Table]:
    rows: list[list[Cell]] = []
    failures, speed_ups = [], []
    for model in options.models:
        try:
            with tempfile.TemporaryDirectory() as folder:
                nodes, ours, theirs = _compare(model, Path(folder), options.seconds)
        except (AssertionError, RuntimeError, onnx.checker.ValidationError) as error:
            failures.append(Failure(GRAFT.name, model.name, str(error)))
            continue
        if nodes[1] > nodes[2]:
            failures.append(Failure(GRAFT.name, model.name, "it leaves more nodes than onnxslim"))
        speed_ups.append(theirs / ours)
        rows.append([model.name, *nodes, ours, theirs, speed_ups[-1]])
    if len(speed_ups) == len(options.models) > 1:
        rows.append([f"**Geometric mean of {len(rows)}**", *[""] * 5, geometric_mean(speed_ups)])
    header = ["Model", "Nodes", "After Graft", "After onnxslim", "Graft, ms", "onnxslim, ms"]
    return [Table("Simplifying a file", [*header, SPEED_UP], rows, failures)]
