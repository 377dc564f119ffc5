from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, overload

import numpy as np

_Signature: TypeAlias = tuple[str, str, list[int | str | None]]
_Summary: TypeAlias = tuple[dict[str, int], int]

version: str

class Error(RuntimeError): ...
class RunStopped(Error): ...

class RunOptions:
    terminate: bool
    timeout: float | None

def numpy_type(number: int, /) -> np.dtype[Any]: ...
def optimize(
    model: str | PathLike[str],
    output: str | PathLike[str],
    pipeline: str,
    plugins: Sequence[str | PathLike[str]],
    outputs: list[str],
    shapes: dict[str, list[int]],
    verify: bool,
    inputs: dict[str, Any],
    /,
) -> tuple[_Summary, _Summary, list[Path], int, str]: ...

class Session:
    @overload
    def __init__(self, package_or_original: bytes | Session, /) -> None: ...
    @overload
    def __init__(
        self,
        model: str | bytes,
        pipeline: str,
        plugins: Sequence[str | PathLike[str]],
        threads: int,
        outputs: list[str],
        /,
    ) -> None: ...
    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]: ...
    def reload(self) -> None: ...
    def _pack(self) -> bytes: ...
    def _inputs(self) -> list[_Signature]: ...
    def _optional_inputs(self) -> list[_Signature]: ...
    def _outputs(self) -> list[_Signature]: ...
    def _metadata(self) -> dict[str, str]: ...
