"""ONNX's backend interface. The module itself can stand for the backend; it needs `onnx`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from graft import Error, InferenceSession


class GraftRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._input_names = [value.name for value in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [v.name for v in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, in a list, or the only one alone."""
        feeds = _by_name(self._input_names, inputs)
        return self._outputs(*self.session.run(None, feeds))


class GraftBackend(base.Backend):
    """Passes on the keywords `pipeline`, `plugins` and `threads` to `InferenceSession`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto | str | bytes, device: str = "CPU", **kwargs: Any
    ) -> GraftRep:
        if not cls.supports_device(device):
            raise Error(f'there is no device "{device}"; give "CPU", and choose a `pipeline`')
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        # ONNX's test runner also passes settings of its own.
        options = {key: kwargs[key] for key in kwargs.keys() & {"pipeline", "plugins", "threads"}}
        return GraftRep(InferenceSession(source, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on tensors, in the opset `opset_version` or else the newest."""
        feeds = _by_name([name for name in node.input if name], inputs)
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_describe(name, np.asarray(value)) for name, value in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        newest = max(
            (s.since_version for s in onnx.defs.get_all_schemas() if s.domain == node.domain),
            default=1,
        )
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), feeds, device, **kwargs
        )


def _by_name(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    if isinstance(inputs, Mapping):
        return dict(inputs)
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise Error(f"got {len(values)} inputs for {list(names)}")
    return dict(zip(names, values, strict=True))


def _describe(name: str, array: np.ndarray[Any, Any]) -> onnx.ValueInfoProto:
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, dtype, array.shape)


is_compatible = GraftBackend.is_compatible
prepare = GraftBackend.prepare
run = run_model = GraftBackend.run_model
run_node = GraftBackend.run_node
supports_device = GraftBackend.supports_device
