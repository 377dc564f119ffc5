"""OrtValue, I/O binding and `run_async`. A test with `ort` also checks itself on ONNX Runtime."""

import queue

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import graft

LEFT = np.float32([[1, 2, 3]])
RIGHT = np.float32([[10, 20, 30]])


@pytest.fixture(params=[graft, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


def test_a_value_shares_its_arrays_memory(ort):
    array = LEFT.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(RIGHT)

    np.testing.assert_array_equal([array, value.numpy(), np.from_dlpack(value)], [RIGHT] * 3)
    assert (value.shape(), value.data_type(), value.device_name()) == (
        [1, 3],
        "tensor(float)",
        "cpu",
    )
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, 12)
    assert (value.is_tensor(), value.has_value(), value.is_tensor_sequence()) == (True, True, False)


def test_running_on_values(ort, arithmetic):
    session = ort.InferenceSession(arithmetic)
    right = ort.OrtValue.ortvalue_from_numpy(RIGHT)
    (total,) = session.run_with_ort_values(["total"], {"left": right, "right": right})
    (product,) = session.run(["product"], {"left": LEFT, "right": total})
    np.testing.assert_array_equal(product, LEFT * 2 * RIGHT)


def test_a_binding_reads_its_inputs_at_each_run(ort, arithmetic):
    session = ort.InferenceSession(arithmetic)
    left, total = LEFT.copy(), np.zeros_like(LEFT)
    binding = session.io_binding()
    binding.bind_input("left", "cpu", 0, np.float32, left.shape, left.ctypes.data)
    binding.bind_cpu_input("right", RIGHT)
    binding.bind_output("product")
    binding.bind_output("total", "cpu", 0, onnx.TensorProto.FLOAT, total.shape, total.ctypes.data)

    for _ in range(2):
        left += 1
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        np.testing.assert_array_equal(total, left + RIGHT)
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [left * RIGHT, total])
    assert binding.get_outputs()[1].data_ptr() == total.ctypes.data


def test_a_binding_of_values(ort, arithmetic):
    session = ort.InferenceSession(arithmetic)
    total = ort.OrtValue.ortvalue_from_shape_and_type([1, 3], np.float32)
    binding = session.io_binding()
    for name in ("left", "right"):
        binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(LEFT))
    binding.bind_ortvalue_output("total", total)
    session.run_with_iobinding(binding, ort.RunOptions())
    np.testing.assert_array_equal(total.numpy(), 2 * LEFT)


def test_the_settings_that_packages_touch(ort, arithmetic):
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 1)
    session = ort.InferenceSession(arithmetic, options, disabled_optimizers=["NhwcTransformer"])
    session.disable_fallback()
    session.set_providers(["CPUExecutionProvider"])
    run_options = ort.RunOptions()
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")

    results = session.run(["total"], {"left": LEFT, "right": RIGHT}, run_options)

    np.testing.assert_array_equal(results, [LEFT + RIGHT])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize("wrong", [np.zeros((2, 3), "f"), np.zeros((1, 3), "d")])
def test_a_buffer_must_fit_its_output(arithmetic, wrong):
    session = graft.InferenceSession(arithmetic)
    binding = session.io_binding()
    for name in ("left", "right"):
        binding.bind_cpu_input(name, LEFT)
    binding.bind_ortvalue_output("total", graft.OrtValue.ortvalue_from_numpy(wrong))
    with pytest.raises(graft.Error, match=r'output "total": float32\[1, 3\] does not fit'):
        session.run_with_iobinding(binding)


def test_there_is_no_other_device():
    with pytest.raises(graft.Error, match='"cuda"'):
        graft.OrtValue.ortvalue_from_numpy(LEFT, "cuda")


def test_a_value_of_a_type_that_numpy_lacks(identity):
    value = graft.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.BFLOAT16)
    value.numpy()[:] = 1.5
    (y,) = graft.InferenceSession(identity(np.dtype(ml_dtypes.bfloat16))).run(None, {"x": value})
    np.testing.assert_array_equal(y, np.full(2, 1.5, ml_dtypes.bfloat16), strict=True)


def test_run_async_reports_results_and_errors(arithmetic):
    session = graft.InferenceSession(arithmetic)
    calls = queue.Queue()

    def outcome(feed):
        session.run_async(["total"], feed, lambda *arguments: calls.put(arguments), "mine")
        return calls.get(timeout=60)

    (total,), *rest = outcome({"left": LEFT, "right": RIGHT})
    assert (total.tolist(), rest) == ([[11, 22, 33]], ["mine", ""])
    assert outcome({"left": LEFT}) == ([], "mine", 'input "right" is missing')
