"""A loaded model, with the interface of ONNX Runtime's."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graft import _core
from graft._options import SessionOptions, get_available_providers

FilePath = str | os.PathLike[str]
Provider = str | tuple[str, Mapping[str, Any]]


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dimension that varies is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession(_core.Session):
    """Compiles a model once; any number of threads may then call `run`.

    `pipeline` is the name of a shipped pipeline or a JSON file, and `plugins` are folders to search
    before all others. `threads` overrides `sess_options.intra_op_num_threads`. `outputs` names the
    tensors to fetch in place of the model's own.
    """

    # `run` is inherited as it is: a wrapper would add a measurable share to a small model's time.

    def __init__(
        self,
        path_or_bytes: FilePath | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        pipeline: FilePath = "default",
        plugins: FilePath | Sequence[FilePath] | None = None,
        threads: int | None = None,
        outputs: str | Sequence[str] | None = None,
    ) -> None:
        self._options = sess_options or SessionOptions()
        _warn_of_missing_providers(providers or [])
        if threads is None:
            threads = self._options.intra_op_num_threads
        if threads < 0:
            raise _core.Error(f"threads is {threads}; give a count, or 0 for one on each core")
        in_memory = (bytes, bytearray, memoryview)
        super().__init__(
            bytes(path_or_bytes)
            if isinstance(path_or_bytes, in_memory)
            else os.fspath(path_or_bytes),
            os.fspath(pipeline),
            [plugins] if isinstance(plugins, str | os.PathLike) else list(plugins or []),
            threads,
            [outputs] if isinstance(outputs, str) else list(outputs or []),
        )

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._inputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Inputs that have a default. The first run that feeds one compiles the model again."""
        return _node_args(self._optional_inputs())

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._outputs())

    def get_modelmeta(self) -> ModelMetadata:
        entries = self._metadata()
        return ModelMetadata(
            producer_name=entries.get("producer_name", ""),
            graph_name=entries.get("graph_name", ""),
            graph_description=entries.get("graph_description", ""),
            domain=entries.get("domain", ""),
            description=entries.get("description", ""),
            version=int(entries.get("version", 0)),
            custom_metadata_map={
                key.removeprefix("custom:"): value
                for key, value in entries.items()
                if key.startswith("custom:")
            },
        )

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_session_options(self) -> SessionOptions:
        return self._options


def _warn_of_missing_providers(providers: Sequence[Provider]) -> None:
    for provider in providers:
        name = provider if isinstance(provider, str) else provider[0]
        if name not in get_available_providers():
            message = f'Graft has no provider "{name}"; its pipeline chooses where a model runs'
            warnings.warn(message, stacklevel=3)


def _node_args(values: list[tuple[str, str, list[int | str | None]]]) -> list[NodeArg]:
    return [NodeArg(name, _onnx_type(dtype), shape) for name, dtype, shape in values]


def _onnx_type(dtype: str) -> str:
    """Turns "sequence of float32" into "seq(tensor(float))"."""
    for prefix, container in (("sequence of ", "seq"), ("optional ", "optional")):
        if dtype.startswith(prefix):
            return f"{container}({_onnx_type(dtype.removeprefix(prefix))})"
    if dtype.startswith("map from "):
        keys, values = dtype.removeprefix("map from ").split(" to ", 1)
        return f"map({keys},{_onnx_type(values)})"
    renamed = {
        "float32": "float",
        "float64": "double",
        "float4_e2m1fn": "float4e2m1",
        "float8_e8m0fnu": "float8e8m0",
    }
    return f"tensor({renamed.get(dtype, dtype.replace('_', ''))})"
