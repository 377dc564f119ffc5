"""ONNX's backend suite: its cases, how results are compared, and what Graft refuses."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch

import ml_dtypes
import numpy as np
import onnx

from conformance.case_files import all_cases, fed_inputs, read_values

CASES = all_cases()


@dataclass(frozen=True)
class Refusal:
    cases: tuple[str, ...]  # Patterns of names.
    message: str  # Part of the error.
    reason: str


REFUSALS = (
    Refusal(
        ("test_image_decoder_*",),
        "defines these ops: ImageDecoder",
        "`ImageDecoder` would bring several image libraries. Decode images before the model.",
    ),
    Refusal(
        ("test_gradient_*",),
        "defines these ops: ai.onnx.preview.training.",
        "`Gradient` differentiates a model; Graft only runs one.",
    ),
    Refusal(
        (
            "test_training_dropout",
            "test_training_dropout_default*",
            "test_training_dropout_mask",
        ),
        "training mode is not supported",
        "`Dropout` in training mode, with a ratio above 0, belongs to training.",
    ),
)


@dataclass(frozen=True)
class Dispute:
    """Cases whose expected outputs are at fault. They are checked, but do not count as right."""

    cases: tuple[str, ...]
    reason: str


OLD_LOG_SOFTMAX = Dispute(
    ("test_logsoftmax_small_*_expanded", "test_logsoftmax_small_*_expanded_ver18"),
    "They expect a result just below 0 from `Log(ReduceSum(Exp(x)))`, which gives 0, also in ONNX's"
    " reference. One rounding error is allowed.",
)
OVERHANG = Dispute(
    ("test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",),
    "It counts what `ceil_mode` adds as padding; ONNX Runtime and Graft do not. The expected"
    " averages are rescaled.",
)
DISPUTES = (
    OLD_LOG_SOFTMAX,
    OVERHANG,
    Dispute(
        ("test_attention_4d_causal_fp16_expanded",),
        "Its tolerance is less than two steps of float16, and NumPy rounds more often than Graft."
        " One rounding error is allowed.",
    ),
)


def _listing(entries, case):
    return next((e for e in entries if any(fnmatch(case.name, p) for p in e.cases)), None)


def refusal_of(case):
    return _listing(REFUSALS, case)


def dispute_of(case):
    return _listing(DISPUTES, case)


def is_random(case):
    """Whether its expected values come from NumPy's generator, which ONNX does not specify."""
    return case.name.startswith("test_bernoulli")


def tolerances(case):
    own = json.loads((case / "data.json").read_text())
    if not dispute_of(case):
        return own
    ((_, (expected,)),) = data_sets(case)
    return {**own, "atol": np.finfo(expected.dtype).eps}


def data_sets(case):
    """Each set's inputs by name, and its outputs in a list."""
    graph = onnx.load(case / "model.onnx").graph
    sets = [
        (
            read_values(folder, "input", fed_inputs(graph)),
            [*read_values(folder, "output", graph.output).values()],
        )
        for folder in sorted(case.glob("test_data_set_*"))
    ]
    if case.name.startswith("test_dft_inverse"):
        return [(feeds, [_exact_inverse_dft(feeds["x"], stored)]) for feeds, (stored,) in sets]
    if dispute_of(case) is OVERHANG:
        return [(feeds, [_without_overhang(stored)]) for feeds, (stored,) in sets]
    if fnmatch(case.name, "test_cast*_FLOAT*_to_*INT[24]*"):
        return [_within_range(feeds, stored) for feeds, (stored,) in sets]
    return sets


def _without_overhang(stored):
    """Along each axis, the last window has four of its five elements inside the input."""
    y = stored.copy()
    for axis in (2, 3, 4):
        np.moveaxis(y, axis, 0)[-1] *= 5 / 4
    return y


def _within_range(feeds, stored):
    """ONNX leaves the cast of a float beyond an integer's range undefined, so those become 0."""
    x, limits = feeds["input"], ml_dtypes.iinfo(stored.dtype)
    is_defined = (x >= limits.min) & (x <= limits.max)
    x, y = (np.where(is_defined, values, np.zeros_like(values)) for values in (x, stored))
    return {**feeds, "input": x}, [y]


def _exact_inverse_dft(x, stored):
    """The stored result has a rounding error of 1.9e-7, above the tolerance, where 0 is exact."""
    y = np.fft.ifft(x.astype(np.float64) @ [1, 1j], axis=1)
    exact = np.stack([y.real, y.imag], axis=-1).astype(np.float32)
    np.testing.assert_allclose(stored, exact, rtol=1e-5, atol=2e-7)
    return exact


def assert_matches(actual, expected, rtol=1e-3, atol=1e-7):
    """The defaults are ONNX's."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair, rtol, atol)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" in expected.dtype.name or expected.dtype.kind == "c":
            if expected.dtype == ml_dtypes.bfloat16:
                rtol = max(rtol, 2**-6)  # As in ONNX's runner.
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            actual, expected = actual.astype(wide), expected.astype(wide)
            np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(actual, expected)
