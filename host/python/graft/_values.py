"""ONNX Runtime's `OrtValue`. Here it is a thin cover for what `run` takes and returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graft import _core
from graft._types import numpy_type, onnx_type


class OrtValue:
    """Shares the memory of the array that it is made from."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.zeros(shape, numpy_type(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._value, np.ndarray):
            raise _core.Error(f"this OrtValue holds a {type(self._value).__name__}, not a tensor")
        return self._value

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        source, target = np.asarray(data), self.numpy()
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            raise _core.Error(
                f"{source.dtype}{list(source.shape)} does not fit"
                f" a buffer of {target.dtype}{list(target.shape)}"
            )
        target[...] = source

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        dtype = self.numpy().dtype
        return onnx_type("string" if dtype.kind in "OSUT" else dtype.name)

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.asarray(self.numpy(), dtype)
        return array.copy() if copy else array

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def unwrap(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise _core.Error(f'values cannot lie on the device "{device_type}"; give "cpu"')
