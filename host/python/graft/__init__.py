"""Compiles and runs neural networks. `import graft as ort` suits an ONNX Runtime script."""

from graft._core import Error
from graft._core import version as __version__
from graft._optimize import ModelSummary, OptimizeReport, optimize
from graft._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from graft._session import InferenceSession, ModelMetadata, NodeArg

__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "ModelSummary",
    "NodeArg",
    "OptimizeReport",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "get_available_providers",
    "get_device",
    "optimize",
    "set_default_logger_severity",
]
