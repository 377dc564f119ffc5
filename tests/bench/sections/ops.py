"""Times single ops beside ONNX Runtime, at a small and a large size, and checks their answers."""

import re
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.check import check_outputs
from bench.engines import GRAFT, Run, load_graft, load_onnxruntime
from bench.feeds import Array, Feeds
from bench.options import Options
from bench.report import SPEED_UP, Cell, Failure, Table, with_threads
from bench.single_ops import Case, Random, Several, all_cases

OPSET = 23
OLDER_OPSETS = {"RoiAlign": 21}  # ONNX Runtime lacks the later versions.
DOMAIN_VERSIONS = {"ai.onnx.ml": 3}
SECONDS = 0.003  # For each engine, case and round.
ROUNDS = 3
SLOW = 1.5


def _type_of(x: Array | list[Array]) -> onnx.TypeProto:
    if isinstance(x, list):
        return helper.make_sequence_type_proto(_type_of(x[0]))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def save_model(case: Case, path: Path) -> Feeds:
    rng = np.random.default_rng(0)
    feeds: dict[str, Any] = {}
    constants, names = [], []
    for index, operand in enumerate(case.operands):
        names.append(name := "" if operand is None else f"x{index}")
        if isinstance(operand, Random) and not operand.weight:
            feeds[name] = operand.draw(rng)
        elif isinstance(operand, Several):
            feeds[name] = [operand.item.draw(rng) for _ in range(operand.count)]
        elif isinstance(operand, Random):
            constants.append(numpy_helper.from_array(operand.draw(rng), name))
        elif operand is not None:
            dtype = np.float32 if np.asarray(operand).dtype == float else None
            constants.append(numpy_helper.from_array(np.asarray(operand, dtype), name))
    outputs = [f"y{index}" for index in range(case.outputs)]
    domain, _, op = case.op.rpartition(".")
    attributes = {
        name: value.draw(rng).tolist() if isinstance(value, Random) else value
        for name, value in case.attributes.items()
    }
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        case.op,
        [helper.make_value_info(name, _type_of(x)) for name, x in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        constants,
    )
    versions = {domain: DOMAIN_VERSIONS.get(domain, 1)} | {"": OLDER_OPSETS.get(op, OPSET)}
    opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)
    return feeds


def _microseconds(run: Run, feeds: Feeds) -> float:
    calls: list[float] = []
    deadline = time.perf_counter() + SECONDS
    while len(calls) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(feeds)
        calls.append(time.perf_counter() - start)
    return 1e6 * median(calls)


def _measure(case: Case, path: Path, threads: int) -> tuple[float, float]:
    feeds = save_model(case, path)
    check_outputs(load_graft(path, threads)(feeds), load_onnxruntime(path, threads)(feeds))
    # One session at a time, because ONNX Runtime's workers spin for as long as theirs lives.
    rounds = [
        [_microseconds(load(path, threads), feeds) for load in (load_graft, load_onnxruntime)]
        for _ in range(ROUNDS)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return ours, theirs


def _table(cases: list[Case], path: Path, threads: int) -> Table:
    """The slowest cases come first."""
    timed, failures = [], []
    for case in cases:
        try:
            ours, theirs = _measure(case, path, threads)
            timed.append((theirs / ours, str(case), ours, theirs))
        except Exception as error:  # noqa: BLE001 - the engines share no exception type.
            failures.append(Failure(GRAFT.name, str(case), str(error)))
    ratios = [ratio for ratio, *_ in timed]
    slow = sum(ratio < 1 / SLOW for ratio in ratios)
    summary = f"**Geometric mean of {len(ratios)}; {slow} take over {SLOW} times as long**"
    rows: list[list[Cell]] = [[name, *times, ratio] for ratio, name, *times in sorted(timed)]
    rows.append([summary, "", "", geometric_mean(ratios) if ratios else None])
    header = ["Case", "Graft, \N{MICRO SIGN}s", "ONNX Runtime, \N{MICRO SIGN}s", SPEED_UP]
    return Table(with_threads("Single ops", threads), header, rows, failures)


def run(options: Options) -> list[Table]:
    cases = [case for case in all_cases() if re.search(options.match, str(case))]
    with tempfile.TemporaryDirectory() as folder:
        return [_table(cases, Path(folder, "case.onnx"), threads) for threads in options.threads]
