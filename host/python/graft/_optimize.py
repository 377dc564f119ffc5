"""`graft opt`, as a function."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graft import _core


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
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    verify: bool = True,
    inputs: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    pipeline: str | os.PathLike[str] = "export",
    plugins: Sequence[str | os.PathLike[str]] = (),
) -> OptimizeReport:
    """Simplifies an ONNX model or a GraphDef, and writes it as standard ONNX.

    `shapes` fixes the dimensions of inputs. With `verify`, both models run on `inputs`, and on
    random values for the rest; if they differ, it raises `graft.Error` and writes nothing.
    """
    before, after, written, compared_runs, why_not_compared = _core.optimize(
        model,
        output,
        os.fspath(pipeline),
        list(plugins),
        list(outputs),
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
