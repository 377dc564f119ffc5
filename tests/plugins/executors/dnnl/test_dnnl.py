"""The back end on oneDNN, through the command and the module."""

import json
import os
import re
import subprocess
import sys

import pytest

import graft
from bench.check import check_outputs, expected_outputs
from bench.engines import load_graft
from bench.models import HEADLINE
from plugins.frontends.onnx_models import assert_close, random


def command(*arguments, **variables):
    line = ["graft", *map(str, arguments)]
    process = subprocess.run(
        line, capture_output=True, text=True, env=os.environ | variables, check=False
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module", autouse=True)
def _built():
    if "dnnl" not in [part["name"] for part in json.loads(command("plugins", "--json"))]:
        pytest.skip("Graft was built without oneDNN")


# A residual block, a gate, and element-wise work before and after them.
NETWORK = """graph(%x: f32[n,3,h,w]) {
  %mean = const f32[3,1,1] random  %stem = const f32[20,3,3,3] random
  %inner = const f32[20,20,1,1] random  %bias = const f32[20] random
  %centred = Sub(%x, %mean)
  %a = Conv(%centred, %stem, %bias) {pads = [1,1,1,1]}  %b = Relu(%a)
  %m = MaxPool(%b) {kernel_shape = [1,1]}  %c = Conv(%m, %inner)  %d = Add(%c, %b)  %e = Relu(%d)
  %gate = GlobalAveragePool(%e)  %gated = Mul(%e, %gate)
  %pooled = MaxPool(%gated) {kernel_shape = [2,2]}
  %y = Tanh(%pooled)
  return %y
}"""


@pytest.fixture
def network(tmp_path):
    (tmp_path / "network.graft").write_text(NETWORK)
    return tmp_path / "network.graft"


def pipeline_of(folder, base, **edits):
    (folder / "pipeline.json").write_text(json.dumps({"extends": base, **edits}))
    return str(folder / "pipeline.json")


def with_block(folder, block):
    executor = {"executor": "dnnl", "options": {"block": block}}
    return pipeline_of(folder, "dnnl", replace={"dnnl": executor})


def executors(model, pipeline):
    nodes = json.loads(command("inspect", model, "--pipeline", pipeline, "--json"))["nodes"]
    return [(node["op"], node["executor"]) for node in nodes]


def assert_right(model, pipeline):
    ours = graft.InferenceSession(model, pipeline=pipeline, threads=2)
    reference = graft.InferenceSession(model, pipeline="reference")
    for shape in [(1, 3, 9, 7), (2, 3, 2, 19), (0, 3, 4, 4), (1, 3, 9, 7)]:
        feeds = {"x": random(*shape)}
        assert_close(ours.run(None, feeds), reference.run(None, feeds), atol=1e-5)


def primitives(model, *arguments):
    """oneDNN's own account of what it runs."""
    arguments = ("--pipeline", "dnnl", "--shape", "x=1x3x8x8", *arguments)
    return command("bench", model, "--runs", 3, *arguments, DNNL_VERBOSE="1", OMP_NUM_THREADS="5")


@pytest.mark.parametrize("block", [8, 16])
def test_it_passes_the_check(block, tmp_path):
    pipeline = with_block(tmp_path, block)
    output = command("plugins", "--check", "--pipeline", pipeline, "--threads", 1, "--graphs", 6)
    assert {"Conv", "ConvTranspose", "Gemm", "MatMul", "MaxPool"} <= set(
        re.findall(r"^ok +(\w+)", output, re.MULTILINE)
    )


def test_known_answers(pytestconfig):
    cases = pytestconfig.rootpath / "tests/models/cases"
    assert ", 0 failed" in command("test", "--pipeline", "dnnl", cases)


@pytest.mark.parametrize("refiner", ["format-refiner", "dnnl.format-refiner"])
@pytest.mark.parametrize("back_end", ["simd", "dnnl"])
def test_either_refiner_works_with_either_back_end(refiner, back_end, network, tmp_path):
    pipeline = pipeline_of(
        tmp_path,
        "default",
        replace={"format-refiner": refiner},
        executors=[back_end, "generic", "control"],
    )
    assert ("Conv", back_end) in executors(network, pipeline)
    assert_right(network, pipeline)


def test_its_refiner_leaves_the_ends_to_simd(network, tmp_path):
    ours = executors(network, "dnnl")
    assert {("Sub", "simd"), ("Mul", "dnnl"), ("Tanh", "simd")} <= set(ours)
    stock = pipeline_of(tmp_path, "dnnl", replace={"dnnl.format-refiner": "format-refiner"})
    assert {("Sub", "dnnl"), ("Mul", "dnnl"), ("Tanh", "dnnl")} <= set(executors(network, stock))


def test_images_stay_blocked(network):
    # One for the gate, which broadcasts, and one for the result.
    assert [op for op, _ in executors(network, "dnnl")].count("ConvertLayout") == 2


@pytest.mark.parametrize("block", [8, 16])
def test_the_layouts_own_conversions_agree_with_onednn(block, tmp_path):
    layout = f"dnnl.blocked{block}"
    (tmp_path / "model.graft").write_text(f"""graph(%x: f32[n,3,h,w]) {{
      %a = ConvertLayout(%x) {{format = "NCHW", to = "{layout}"}} on "generic"
      %b = MaxPool(%a) {{kernel_shape = [1,1]}}
      %y = ConvertLayout(%b) {{format = "NCHW", from = "{layout}"}} on "generic"
      return %y
    }}""")
    pipeline = with_block(tmp_path, block)
    assert [name for _, name in executors(tmp_path / "model.graft", pipeline)] == [
        "generic",
        "dnnl",
        "generic",
    ]
    x = random(2, 3, 5, 7)
    session = graft.InferenceSession(tmp_path / "model.graft", pipeline=pipeline)
    assert_close(session.run(None, {"x": x}), [x])


def test_groups_become_post_ops(network):
    assert re.search(r"convolution,.*post-ops:sum\S*eltwise_relu", primitives(network))


def test_nothing_falls_to_reference_code(network):
    assert ",ref:" not in primitives(network)


def test_weights_are_converted_once(network):
    reorders = re.findall(r",reorder,.*,(20x20x1x1),", primitives(network))
    assert len(reorders) == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_it_honours_the_thread_count(threads, network):
    used = min(threads, len(os.sched_getaffinity(0)))
    assert f"nthr:{used}\n" in primitives(network, "--threads", threads)


def test_a_wrong_block_is_refused(network, tmp_path):
    with pytest.raises(graft.Error, match="block is 4"):
        graft.InferenceSession(network, pipeline=with_block(tmp_path, 4))


def test_the_library_outlives_its_last_model(network):
    script = f"""
import graft, numpy
session = graft.InferenceSession({str(network)!r}, pipeline="dnnl", threads=2)
session.run(None, {{"x": numpy.ones((1, 3, 64, 64), "float32")}})
del session
print(open("/proc/self/maps").read())"""
    assert "plugins/dnnl.so" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.full
@pytest.mark.parametrize("model", HEADLINE, ids=lambda model: model.name)
def test_real_models(model):
    path, feeds = model.fetch(), model.feeds()
    run = load_graft(path, threads=1, pipeline="dnnl")
    for feed, expected in zip(feeds, expected_outputs(path, feeds), strict=True):
        check_outputs(run(feed), expected)
