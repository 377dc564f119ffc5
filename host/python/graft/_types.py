"""Element types, as ONNX Runtime names and numbers them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graft import _core


def numpy_type(element_type: DTypeLike | int) -> np.dtype[Any]:
    """An integer is one of `onnx.TensorProto`'s."""
    if isinstance(element_type, int):
        return _core.numpy_type(element_type)
    return np.dtype(element_type)


def onnx_type(dtype: str) -> str:
    """Turns "sequence of float32" into "seq(tensor(float))"."""
    for prefix, container in (("sequence of ", "seq"), ("optional ", "optional")):
        if dtype.startswith(prefix):
            return f"{container}({onnx_type(dtype.removeprefix(prefix))})"
    if dtype.startswith("map from "):
        keys, values = dtype.removeprefix("map from ").split(" to ", 1)
        return f"map({keys},{onnx_type(values)})"
    renamed = {
        "float32": "float",
        "float64": "double",
        "float4_e2m1fn": "float4e2m1",
        "float8_e8m0fnu": "float8e8m0",
    }
    return f"tensor({renamed.get(dtype, dtype.replace('_', ''))})"
