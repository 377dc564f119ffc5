"""`graft opt`, as a function."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graft import _core
from graft._arguments import FilePath, as_list


@dataclass(frozen=True)
class ModelSummary:
    ops: dict[str, int]  # Nodes by op, in subgraphs too; constants do not count.
    bytes: int  # With any external data.

    @property
    def nodes(self) -> int:
        return sum(self.ops.values())


@dataclass(frozen=True)
class OptimizeReport:
    before: ModelSummary
    after: ModelSummary
    written: list[Path]  # The model first.
    compared_runs: int
    why_not_compared: str | None


def optimize(
    model: FilePath,
    output: FilePath,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    verify: bool = True,
    inputs: Mapping[str, Any] | None = None,
    outputs: str | Sequence[str] | None = None,
    pipeline: FilePath = "export",
    plugins: FilePath | Sequence[FilePath] | None = None,
) -> OptimizeReport:
    """Simplifies an ONNX model or a GraphDef, and writes it as standard ONNX.

    `shapes` fixes the dimensions of inputs. With `verify`, both models run on `inputs`, and on
    random values for the rest; if they differ, it raises `graft.Error` and writes nothing.
    """
    before, after, written, compared_runs, why_not_compared = _core.optimize(
        os.fspath(model),
        os.fspath(output),
        os.fspath(pipeline),
        as_list(plugins),
        as_list(outputs),
        {name: list(shape) for name, shape in (shapes or {}).items()},
        verify,
        {name: np.asarray(value) for name, value in (inputs or {}).items()},
    )
    return OptimizeReport(
        ModelSummary(*before),
        ModelSummary(*after),
        written,
        compared_runs,
        why_not_compared or None,
    )
