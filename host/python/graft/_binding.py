"""ONNX Runtime's I/O binding, on the CPU. It is no faster than `run`."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graft import _core
from graft._types import numpy_type
from graft._values import OrtValue, require_cpu, unwrap


class IOBinding:
    """Inputs are read when the session runs, and results are copied into any buffers given."""

    def __init__(self, session: _core.Session) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = unwrap(ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_ortvalue_input(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise _core.Error(f'output "{name}": a buffer_ptr needs an element_type and a shape')
        else:
            self._buffers[name] = _value_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order of their binding."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [np.array(value) if value.is_tensor() else unwrap(value) for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """There is never anything to wait for."""

    synchronize_outputs = synchronize_inputs

    def _run(self, session: _core.Session, run_options: _core.RunOptions | None) -> None:
        if not self._buffers:
            raise _core.Error("no output is bound; call bind_output")
        results = session.run(list(self._buffers), self._inputs, run_options)
        self._results = []
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer:
                try:
                    buffer.update_inplace(result)
                except _core.Error as error:
                    raise _core.Error(f'output "{name}": {error}') from None
            self._results.append(buffer or OrtValue(result))


def _value_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> OrtValue:
    dtype = numpy_type(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size > 0 and not address:
        raise _core.Error("buffer_ptr is null")
    memory = memoryview((ctypes.c_byte * size).from_address(address)) if size else bytearray()
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))
