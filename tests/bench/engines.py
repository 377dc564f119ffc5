"""Graft and its peers behind one interface, each called in its fastest ordinary way."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from bench.feeds import Array, Feeds

_PIPELINE_VARIABLE = "GRAFT_BENCH_PIPELINE"

# The outputs come in the model's order, and may be overwritten by the next call.
Run = Callable[[Feeds], Sequence[Array]]


@dataclass(frozen=True)
class Engine:
    name: str
    module: Callable[[], Any]
    load: Callable[[Path, int], Run]

    def version(self) -> str:
        try:
            return str(getattr(self.module(), "__version__", "unknown"))
        except ImportError:
            return "not installed"


def _graft() -> Any:
    return importlib.import_module("graft")


@cache
def _onnxruntime() -> Any:
    # Read once, as the library starts.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    module = importlib.import_module("onnxruntime")
    module.set_default_logger_severity(3)
    return module


@cache
def _openvino() -> Any:
    # The package imports its model converter if it can, and that import sends a usage event.
    # None in sys.modules makes an import fail.
    blocked: dict[str, Any] = dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"])
    sys.modules.update(blocked)
    return importlib.import_module("openvino")


@cache
def _openvino_core() -> Any:
    """Shared, so that loading OpenVINO's own libraries is not charged to each model."""
    return _openvino().Core()


def _tensorflow() -> Any:
    return importlib.import_module("tensorflow")


def _session_run(session: Any) -> Run:
    return lambda feeds: session.run(None, feeds)


def pipeline() -> str:
    return os.environ.get(_PIPELINE_VARIABLE, "default")


def use_pipeline(name: str) -> None:
    """For Graft, here and in the processes that this one starts."""
    os.environ[_PIPELINE_VARIABLE] = name


def load_graft(path: Path, threads: int, **options: Any) -> Run:
    options.setdefault("pipeline", pipeline())
    return _session_run(_graft().InferenceSession(str(path), threads=threads, **options))


def load_onnxruntime(path: Path, threads: int, optimise: bool = True) -> Run:
    ort = _onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return _session_run(ort.InferenceSession(str(path), options, ["CPUExecutionProvider"]))


def load_openvino(path: Path, threads: int) -> Run:
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Left alone, it computes in bfloat16 or float16 wherever the CPU can.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = _openvino_core().compile_model(str(path), "CPU", config).create_infer_request()
    return lambda feeds: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()


def load_tensorflow(path: Path, threads: int, outputs: list[str]) -> Run:
    tf = _tensorflow().compat.v1
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
    # With -1 the caller's thread schedules the ops, which is quickest for a single request.
    config = tf.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=-1)
    session = tf.Session(graph=graph, config=config)

    def tensors(names: Sequence[str]) -> list[str]:
        return [name if ":" in name else f"{name}:0" for name in names]

    callable_for = cache(lambda *inputs: session.make_callable(tensors(outputs), tensors(inputs)))
    return lambda feeds: callable_for(*feeds)(*feeds.values())


def for_graph_def(outputs: list[str]) -> tuple[Engine, Engine]:
    """Graft and TensorFlow, which both need to be told what to fetch."""
    return (
        Engine(GRAFT.name, _graft, partial(load_graft, outputs=outputs)),
        Engine("TensorFlow", _tensorflow, partial(load_tensorflow, outputs=outputs)),
    )


GRAFT = Engine("Graft", _graft, load_graft)
PEERS = (
    Engine("ONNX Runtime", _onnxruntime, load_onnxruntime),
    Engine("OpenVINO", _openvino, load_openvino),
)
ENGINES = (GRAFT, *PEERS)
