"""Compiles and runs neural networks. `import graft as ort` suits an ONNX Runtime script."""

from graft._binding import IOBinding
from graft._core import Error, RunStopped
from graft._core import version as __version__
from graft._optimize import ModelSummary, OptimizeReport, optimize
from graft._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    enable_telemetry_events,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from graft._session import InferenceSession, ModelMetadata, NodeArg
from graft._values import OrtValue

__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "ModelSummary",
    "NodeArg",
    "OptimizeReport",
    "OrtValue",
    "RunOptions",
    "RunStopped",
    "SessionOptions",
    "__version__",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_available_providers",
    "get_device",
    "optimize",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
