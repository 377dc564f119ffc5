"""Graft in one process with other frameworks, and on their tensors."""

import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest

import graft

NUMBERS = np.arange(24, dtype="f").reshape(2, 3, 4)


class Foreign:
    """Offers an array through DLPack alone."""

    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.device


@pytest.mark.parametrize(
    "array",
    [
        NUMBERS,
        NUMBERS.T,
        NUMBERS[1, ::-1, 1::2],
        NUMBERS[:0],
        NUMBERS > 5,
        NUMBERS.astype("u2"),
        NUMBERS.astype("c8"),
        np.array(7),
        np.broadcast_to(NUMBERS, (2, 2, 3, 4)),  # And read-only.
    ],
)
def test_dlpack(identity, array):
    (y,) = graft.InferenceSession(identity(array.dtype)).run(None, {"x": Foreign(array)})
    np.testing.assert_array_equal(y, array, strict=True)


def test_a_tensor_on_another_device_is_refused(identity):
    session = graft.InferenceSession(identity(NUMBERS.dtype))
    with pytest.raises(graft.Error, match=r'input "x": .* another device .* copy it to the CPU'):
        session.run(None, {"x": Foreign(NUMBERS, device=(2, 0))})


def test_a_contiguous_tensor_is_read_in_place(save):
    session = graft.InferenceSession(save("graph(%x: u8[n,n]) { %y = Shape(%x) return %y }"))
    tracemalloc.start()
    session.run(None, {"x": Foreign(array := np.zeros((1000, 1000), "u1"))})
    _, in_place = tracemalloc.get_traced_memory()
    session.run(None, {"x": Foreign(array.T)})
    _, copied = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert in_place < 1.5 * array.nbytes < copied


def test_outputs_outlast_later_runs_and_their_inputs(save):
    session = graft.InferenceSession(save("graph(%x: f32[n]) { %y = Neg(%x) return %y, %x }"))
    kept = []
    for number, size in enumerate([3, 100_000] * 3):
        x = np.full(size, number, "f")
        kept.append(session.run(None, {"x": Foreign(x)}))
        x[:] = np.nan
    assert [(set(y), set(x)) for y, x in kept] == [({-n}, {n}) for n in range(6)]


@pytest.mark.full
def test_pytorchs_tensors(identity):
    import torch

    def through(tensor, dtype="f"):
        return graft.InferenceSession(identity(np.dtype(dtype))).run(None, {"x": tensor})[0]

    x = torch.from_numpy(NUMBERS)
    np.testing.assert_array_equal(through(x[1].T), NUMBERS[1].T)
    np.testing.assert_array_equal(through(x.clone().requires_grad_()), NUMBERS)
    np.testing.assert_array_equal(through(x.bfloat16(), ml_dtypes.bfloat16), NUMBERS)
    np.testing.assert_array_equal(through((x * 1j).conj(), "c8"), NUMBERS * -1j)
    np.testing.assert_array_equal(through((x * 1j).conj().imag), -NUMBERS)
    narrow = through(x.to(torch.float8_e5m2), ml_dtypes.float8_e5m2)
    np.testing.assert_array_equal(narrow, NUMBERS.astype(ml_dtypes.float8_e5m2))


@pytest.mark.full
def test_tensorflows_tensors(identity):
    import tensorflow as tf

    narrow = [NUMBERS.astype(dtype) for dtype in (ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, bool)]
    for array in (NUMBERS, *narrow, np.array(["a", "bc"], object)):
        (y,) = graft.InferenceSession(identity(array.dtype)).run(None, {"x": tf.constant(array)})
        np.testing.assert_array_equal(y, array, strict=True)


# Each computes x @ x, on several threads where it can.
USES = {
    "graft": "graft.InferenceSession(model).run(None, dict(x=x))[0]",
    "onnx": "importlib.import_module('onnx.reference').ReferenceEvaluator(model)"
    ".run(None, dict(x=x))[0]",
    "onnxruntime": "onnxruntime.InferenceSession(model).run(None, dict(x=x))[0]",
    "torch": "(torch.from_numpy(x) @ torch.from_numpy(x)).numpy()",
    "tensorflow": "tensorflow.matmul(x, x).numpy()",
}


@pytest.mark.parametrize(
    "order",
    [
        "graft onnx onnxruntime",
        "onnxruntime onnx graft",
        pytest.param("graft onnx onnxruntime torch tensorflow", marks=pytest.mark.full),
        pytest.param("tensorflow torch onnxruntime onnx graft", marks=pytest.mark.full),
        pytest.param("torch onnx graft tensorflow onnxruntime", marks=pytest.mark.full),
        pytest.param("onnxruntime tensorflow graft torch onnx", marks=pytest.mark.full),
    ],
)
def test_frameworks_load_and_run_in_any_order(save, order):
    model = save(
        onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["": 21]>
            square (float[256,256] x) => (float[256,256] y) { y = MatMul(x, x) }""")
    )
    lines = ["import importlib, numpy", f"model, x = '{model}', numpy.ones((256, 256), 'f')"]
    for name in order.split() * 2:
        lines += [f"import {name}", f"assert ({USES[name]} == 256).all()"]
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)
