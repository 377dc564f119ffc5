"""A loaded model, with the interface of ONNX Runtime's."""

import copy
import copyreg
import operator
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graft import _core
from graft._arguments import FilePath, as_list
from graft._binding import IOBinding
from graft._options import SessionOptions, get_available_providers
from graft._types import onnx_type
from graft._values import OrtValue, unwrap

Provider = str | tuple[str, Mapping[str, Any]]


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dimension that varies is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None] = field(hash=False)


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
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
    ) -> None:
        self._options = sess_options or SessionOptions()
        if not hasattr(self._options, "intra_op_num_threads"):
            raise TypeError(f"sess_options is a SessionOptions, not {type(sess_options).__name__}")
        if getattr(self._options, "optimized_model_filepath", ""):
            message = "Graft does not write optimized_model_filepath; call graft.optimize"
            warnings.warn(message, stacklevel=2)
        _warn_of_missing_providers(providers)
        threads = operator.index(self._options.intra_op_num_threads if threads is None else threads)
        if threads < 0:
            raise _core.Error(f"threads is {threads}; give a count, or 0 for one on each core")
        in_memory = (bytes, bytearray, memoryview)
        super().__init__(
            bytes(path_or_bytes)
            if isinstance(path_or_bytes, in_memory)
            else os.fspath(path_or_bytes),
            os.fspath(pipeline),
            as_list(plugins),
            threads,
            as_list(outputs),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # What protocols from 2 on do unasked.
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        return self._pack(), vars(self)

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        package, attributes = state
        _core.Session.__init__(self, package)
        vars(self).update(attributes)

    def __copy__(self) -> "InferenceSession":
        twin = type(self).__new__(type(self))
        _core.Session.__init__(twin, self)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "InferenceSession":
        """The compiled model is immutable, so the copy shares it."""
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: _core.RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: unwrap(value) for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: _core.RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: _core.RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which ends with `callback(results, user_data, error_message)`."""
        names, feed = list(output_names or ()), dict(input_feed)

        def run() -> None:
            try:
                results, message = self.run(names, feed, run_options), ""
            except Exception as error:  # noqa: BLE001 - the callback is owed every failure.
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=run).start()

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

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        _warn_of_missing_providers(providers)

    def disable_fallback(self) -> None:
        """Has no effect: there is only one provider."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Names no file. `graft bench --profile` and `--trace` do this job."""
        return ""

    def get_session_options(self) -> SessionOptions:
        return self._options


def _warn_of_missing_providers(providers: Sequence[Provider] | None) -> None:
    for provider in as_list(providers):
        name = provider if isinstance(provider, str) else provider[0]
        if name not in get_available_providers():
            message = f'Graft has no provider "{name}"; its pipeline chooses where a model runs'
            warnings.warn(message, stacklevel=3)


def _node_args(values: list[tuple[str, str, list[int | str | None]]]) -> list[NodeArg]:
    return [NodeArg(name, onnx_type(dtype), shape) for name, dtype, shape in values]
