"""What a right answer is: unoptimised ONNX Runtime's, within a tolerance."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.engines import load_onnxruntime
from bench.feeds import Array, Feeds

# As a fraction of the largest magnitude in each output.
TOLERANCE = 1e-3


class MismatchError(AssertionError):
    pass


def expected_outputs(path: Path, all_feeds: Sequence[Feeds]) -> list[Sequence[Array]]:
    run = load_onnxruntime(path, threads=1, optimise=False)
    return [run(feeds) for feeds in all_feeds]


def _difference(actual: Array, expected: Array, tolerance: float) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return (
            f"is {actual.dtype}{list(actual.shape)}; "
            f"expected {expected.dtype}{list(expected.shape)}"
        )
    if not np.issubdtype(expected.dtype, np.floating):
        wrong = np.count_nonzero(actual != expected)
        return f"differs in {wrong} of {expected.size} values" if wrong else None
    error = np.abs(actual - expected).max(initial=0)
    limit = tolerance * np.abs(expected).max(initial=0)
    # This way round, a NaN fails.
    return None if error <= limit else f"is off by {error:.3g}; the limit is {limit:.3g}"


def check_outputs(
    actual: Sequence[Array], expected: Sequence[Array], tolerance: float = TOLERANCE
) -> None:
    if len(actual) != len(expected):
        raise MismatchError(f"got {len(actual)} outputs; expected {len(expected)}")
    for index, pair in enumerate(zip(actual, expected, strict=True)):
        if isinstance(pair[1], list):  # A sequence.
            check_outputs(list(pair[0]), pair[1], tolerance)
        elif difference := _difference(*pair, tolerance):
            raise MismatchError(f"output {index} {difference}")
