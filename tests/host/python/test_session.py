"""InferenceSession, as a script written for ONNX Runtime uses it."""

import os
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graft

LEFT = np.float32([[1, 2, 3]])
RIGHT = np.float32([[10, 20, 30]])
FEED = {"left": LEFT, "right": RIGHT}


def test_an_onnx_runtime_script(arithmetic):
    options = graft.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = graft.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = graft.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = graft.get_available_providers()
    session = graft.InferenceSession(str(arithmetic), sess_options=options, providers=providers)

    results = session.run(output_names=None, input_feed=FEED, run_options=graft.RunOptions())

    np.testing.assert_array_equal(results, [LEFT + RIGHT, LEFT * RIGHT], strict=True)
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_a_model_in_memory(arithmetic, form):
    session = graft.InferenceSession(form(arithmetic.read_bytes()))
    np.testing.assert_array_equal(session.run(["total"], FEED), [LEFT + RIGHT])


def test_outputs_come_in_the_order_asked_for(arithmetic):
    results = graft.InferenceSession(arithmetic).run(("product", "total"), FEED)
    np.testing.assert_array_equal(results, [LEFT * RIGHT, LEFT + RIGHT])


def test_the_feed_may_be_any_mapping(arithmetic):
    results = graft.InferenceSession(arithmetic).run(["total"], types.MappingProxyType(FEED))
    np.testing.assert_array_equal(results, [LEFT + RIGHT])


def test_signature(save):
    model = save("graph(%x: f64[n,?,3], %flag: bool[]) { %y = Shape(%x) return %y }")
    session = graft.InferenceSession(model)

    assert session.get_inputs() == [
        graft.NodeArg("x", "tensor(double)", ["n", None, 3]),
        graft.NodeArg("flag", "tensor(bool)", []),
    ]
    assert session.get_outputs() == [graft.NodeArg("y", "tensor(int64)", [3])]


def test_metadata(arithmetic):
    meta = graft.InferenceSession(arithmetic).get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.version) == ("tests", "arithmetic", 7)
    assert meta.custom_metadata_map == {"labels": "cat,dog"}


def test_text_that_is_not_utf8_keeps_its_bytes(arithmetic):
    model = arithmetic.read_bytes()
    for word in (b"left", b"total", b"batch", b"labels", b"dog"):
        model = model.replace(word, word[:-1] + b"\xff")
    session = graft.InferenceSession(model, outputs=["tota\udcff"])

    left = session.get_inputs()[0]
    results = session.run([session.get_outputs()[0].name], {left.name: LEFT, "right": RIGHT})

    np.testing.assert_array_equal(results, [LEFT + RIGHT])
    assert (left.name, left.shape) == ("lef\udcff", ["batc\udcff", 3])
    assert session.get_modelmeta().custom_metadata_map == {"label\udcff": "cat,do\udcff"}


def test_outputs_keyword_chooses_what_to_compute(arithmetic):
    session = graft.InferenceSession(arithmetic, outputs=["product"])
    np.testing.assert_array_equal(session.run(None, FEED), [LEFT * RIGHT])


def test_settings_that_graft_cannot_honour_say_what_to_do(arithmetic):
    options = graft.SessionOptions(optimized_model_filepath="slim.onnx")
    with pytest.warns(UserWarning, match=r"graft\.optimize"):
        graft.InferenceSession(arithmetic, options)
    with pytest.raises(graft.Error, match="graft new op"):
        options.register_custom_ops_library("ops.so")
    with pytest.raises(TypeError, match="sess_options is a SessionOptions, not list"):
        graft.InferenceSession(arithmetic, ["CPUExecutionProvider"])


def test_another_provider_is_a_warning(arithmetic):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        graft.InferenceSession(arithmetic, providers=[("CUDAExecutionProvider", {})])


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("count", [1, 2])
def test_intra_op_num_threads_is_honoured(save, count):
    model = save("graph(%x: f32[512,512]) { %y = MatMul(%x, %x) return %y }")
    script = f"""
import os, graft, numpy
before = len(os.listdir("/proc/self/task"))
session = graft.InferenceSession("{model}", graft.SessionOptions(intra_op_num_threads={count}))
session.run(None, dict(x=numpy.ones((512, 512), "f")))
print(len(os.listdir("/proc/self/task")) - before)"""

    started = int(subprocess.check_output([sys.executable, "-c", script]))

    assert (started > 0) == (count > 1)


def test_threads_share_a_session(arithmetic):
    session = graft.InferenceSession(arithmetic)

    def is_right(rows):
        x = np.full((rows, 3), rows, np.float32)
        return np.array_equal(session.run(["total"], {"left": x, "right": x})[0], 2 * x)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, list(range(1, 50)) * 20))


def test_other_threads_go_on_during_a_run(save):
    model = save("""
        graph(%trips: i64[], %x: f32[256]) {
          %y = Loop(%trips, _, %x) {num_carried = 1} graph(%i, %go, %a) {
            %b = Tanh(%a)
            return %go, %b
          }
          return %y
        }""")
    session = graft.InferenceSession(model, pipeline="reference")
    feed = {"trips": np.array(200_000), "x": np.ones(256, np.float32)}
    runner = threading.Thread(target=session.run, args=(None, feed))

    runner.start()
    turns = 0
    while runner.is_alive():
        runner.join(0.001)
        turns += 1

    assert turns > 5


def test_the_package_runs_the_command():
    printed = subprocess.check_output([sys.executable, "-m", "graft", "--version"], text=True)
    assert printed == f"graft {graft.__version__}\n"
