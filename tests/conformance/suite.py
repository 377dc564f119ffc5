"""ONNX's backend suite: its cases, how results are compared, and what Graft refuses."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
GROUPS = ("node", "simple", "pytorch-converted", "pytorch-operator")
CASES = [case for group in GROUPS for case in sorted((DATA / group).iterdir())]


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


def refusal_of(case):
    return next((r for r in REFUSALS if any(fnmatch(case.name, p) for p in r.cases)), None)


def is_random(case):
    """Whether its expected values come from NumPy's generator, which ONNX does not specify."""
    return case.name.startswith("test_bernoulli")


def data_sets(case):
    """Each set's inputs by name, and its outputs in a list."""
    graph = onnx.load(case / "model.onnx").graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in weights]
    sets = [
        (_read_all(folder, "input", inputs), [*_read_all(folder, "output", graph.output).values()])
        for folder in sorted(case.glob("test_data_set_*"))
    ]
    if case.name.startswith("test_dft_inverse"):
        return [(feeds, [_exact_inverse_dft(feeds["x"], stored)]) for feeds, (stored,) in sets]
    return sets


def _exact_inverse_dft(x, stored):
    """The stored result has a rounding error of 1.9e-7, above the tolerance, where 0 is exact."""
    y = np.fft.ifft(x.astype(np.float64) @ [1, 1j], axis=1)
    exact = np.stack([y.real, y.imag], axis=-1).astype(np.float32)
    np.testing.assert_allclose(stored, exact, rtol=1e-5, atol=2e-7)
    return exact


def _read_all(folder, stem, infos):
    return {info.name: _read(folder / f"{stem}_{i}.pb", info) for i, info in enumerate(infos)}


def _read(file, info):
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[info.type.WhichOneof("value")]
    return convert(message.FromString(file.read_bytes()))


def assert_matches(actual, expected):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" in expected.dtype.name or expected.dtype.kind == "c":
            # ONNX's default tolerances, which no case overrides.
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            actual, expected = actual.astype(wide), expected.astype(wide)
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7)
        else:
            np.testing.assert_array_equal(actual, expected)
