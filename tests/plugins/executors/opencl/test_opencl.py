"""The OpenCL back end and the host's handling of a device. PoCL is the device."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import graft
from bench.check import check_outputs, expected_outputs
from bench.engines import load_graft
from bench.models import HEADLINE, MODELS
from conformance import suite

CASES = sorted((Path(__file__).parents[3] / "models/cases").iterdir())
EAGER = {"pass": "partition", "options": {"least_work": 0, "work_per_element": 0}}
RELU = "graph(%x: f32[n]) { %y = Relu(%x)  return %y }"
LAYERS = """graph(%x: f32[n,256]) {
  %w = const f32[256,256] random  %b = const f32[256] random
  %p = MatMul(%x, %w)  %q = Add(%p, %b)  %r = Relu(%q)  %y = MatMul(%r, %w)  return %y
}"""


def command(*arguments, **variables):
    return subprocess.run(
        ["graft", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | variables,
        timeout=3000,
        check=False,
    )


def report(*arguments):
    process = command(*arguments, "--json")
    assert process.returncode == 0, process.stdout + process.stderr
    return json.loads(process.stdout)


def floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


class Bench:
    """Writes graphs, and pipelines that send all they can to the device."""

    def __init__(self, folder):
        self.folder = folder

    def model(self, text):
        (self.folder / "model.graft").write_text(text)
        return self.folder / "model.graft"

    def pipeline(self, **options):
        replace = {"partition": EAGER, "opencl": {"executor": "opencl", "options": options}}
        path = self.folder / "eager.json"
        path.write_text(json.dumps({"extends": "opencl", "replace": replace}))
        return path

    def load(self, text, **options):
        return graft.InferenceSession(self.model(text), pipeline=self.pipeline(**options))

    def nodes(self, text, pipeline=None):
        pipeline = pipeline or self.pipeline()
        return report("inspect", self.model(text), "--pipeline", pipeline)["nodes"]

    def places(self, text, pipeline=None):
        return [(node["op"], node["executor"]) for node in self.nodes(text, pipeline)]

    def events(self, model, *arguments):
        trace = self.folder / "trace.json"
        report("bench", model, "--runs", 1, "--trace", trace, *arguments)
        return json.loads(trace.read_text())["traceEvents"]

    def waits(self, text, *arguments):
        events = self.events(self.model(text), "--pipeline", self.pipeline(), *arguments)
        return sum(event.get("cat") == "wait" for event in events)

    def check(self, text, *feeds):
        reference = graft.InferenceSession(self.model(text), pipeline="reference")
        session = self.load(text)
        for feed in feeds:
            check_outputs(session.run(None, feed), reference.run(None, feed))


@pytest.fixture(scope="module", autouse=True)
def _needs_the_plugin():
    if "opencl" not in [part["name"] for part in report("plugins")]:
        pytest.skip("Graft was built without OpenCL or CLBlast")


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_intermediates_stay_on_the_device(bench):
    nodes = bench.nodes(LAYERS, "opencl")
    assert {node["executor"] for node in nodes} == {"opencl"}
    upload, download = (node["why"] for node in nodes if node["op"] == "Transfer")
    assert upload.startswith('the input "x" gives it on the host; node')
    assert download.endswith('gives it on opencl; the output "y" needs it on the host')
    assert upload in command("inspect", bench.model(LAYERS), "--pipeline", "opencl").stdout
    bench.check(LAYERS, *({"x": floats(rows, 256)} for rows in (3, 70, 0, 3)))


def test_a_fork_gets_an_error_and_does_not_hang(bench):
    script = f"""
import os, signal, sys, graft, numpy
load = lambda: graft.InferenceSession("{bench.model(RELU)}", pipeline="{bench.pipeline()}")
session = load()
run = lambda: session.run(None, dict(x=numpy.ones(8, "f")))
for action in (run, load):
    run()
    if os.fork() == 0:
        signal.alarm(60)
        action()
        sys.exit()
    assert os.WIFEXITED(os.wait()[1])"""
    errors = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stderr
    assert errors.count(b"OpenCL cannot be used in the fork") == 2


def test_a_lone_cheap_node_stays_on_the_host(bench):
    text = "graph(%x: f32[1000,1000]) { %y = Relu(%x)  return %y }"
    assert bench.places(text, "opencl") == [("Relu", "simd")]
    assert "too little work" in command("inspect", bench.model(text), "--pipeline", "opencl").stdout


def test_inspect_explains_a_layout_conversion(bench):
    text = """graph(%x: f32[1,16,8,8]) {
      %w = const f32[16,16,3,3] random  %y = Conv(%x, %w)  return %y }"""
    last = bench.nodes(text, "default")[-1]
    assert last["why"].endswith('simd gives it as channels-last; the output "y" needs it plain')


def test_shape_arithmetic_stays_on_the_host_and_costs_no_wait(bench):
    text = """graph(%x: f32[a,b], %z: f32[c,d]) {
      %r = Relu(%x)  %s = Relu(%z)  %rows = Shape(%s) {end = 1}  %rest = const i64[1] [-1]
      %shape = Concat(%rows, %rest) {axis = 0}  %t = Reshape(%r, %shape)  %y = Relu(%t)
      return %y, %s
    }"""
    places = dict(bench.places(text))
    assert (places["Shape"], places["Reshape"]) == ("generic", "opencl")
    assert places["Concat"] != "opencl"
    assert bench.waits(text, "--shape", "x=4x6", "--shape", "z=3x2") == 1
    bench.check(text, *({"x": floats(4, 6), "z": floats(rows, 2)} for rows in (3, 8)))


def loop(body):
    return f"""graph(%x: f32[n,8], %z: f32[n,8], %trips: i64[]) {{
      %y, %all = Loop(%trips, _, %x, %z) {{num_carried = 1}} graph(%i, %go, %a, %b) {{
        {body}  return %go, %next, %i
      }}
      return %y, %all
    }}"""


def loop_feeds(*trips):
    return [{"x": floats(3, 8), "z": floats(3, 8) / 2, "trips": np.array(n)} for n in trips]


def test_a_loop_carries_its_state_on_the_device(bench):
    text = loop("%next = Add(%a, %b)")
    assert [op for op, _ in bench.places(text)].count("Transfer") == 3
    np.save(bench.folder / "trips.npy", np.array(20))
    assert bench.waits(text, "--input", f"trips={bench.folder / 'trips.npy'}") == 1
    bench.check(text, *loop_feeds(5, 0, 1, 5000))


def test_a_loop_falls_back_for_an_op_that_the_device_lacks(bench):
    text = loop("%s = Add(%a, %b)  %t = Atan(%s)  %next = Relu(%t)")
    places = dict(bench.places(text))
    assert (places["Add"], places["Atan"], places["Relu"]) == ("opencl", "simd", "opencl")
    bench.check(text, *loop_feeds(4, 0))


def test_carried_values_may_grow_and_trade_places(bench):
    text = """graph(%x: f32[n,8], %z: f32[n,8], %trips: i64[]) {
      %p, %q = Loop(%trips, _, %x, %z) {num_carried = 2} graph(%i, %go, %a, %b) {
        %longer = Concat(%a, %b) {axis = 0}  return %go, %longer, %a
      }
      return %p, %q
    }"""
    assert ("Concat", "opencl") in bench.places(text)
    bench.check(text, *loop_feeds(6, 0, 2))


def test_branches_take_and_give_values_on_the_device(bench):
    text = """graph(%x: f32[n], %if: bool[]) {
      %r = Relu(%x)
      %t = If(%if, %r) graph(%a) { %b = Add(%a, %a)  return %b } graph(%a) { return %a }
      %y = Relu(%t)  return %y
    }"""
    assert [op for op, _ in bench.places(text)].count("Transfer") == 2
    bench.check(text, *({"x": floats(9), "if": np.array(way)} for way in (True, False, True)))


def test_non_zero_is_a_future(bench):
    text = """graph(%x: f32[a,b]) {
      %r = Relu(%x)  %places = NonZero(%r)  %y = Concat(%places, %places) {axis = 1}  return %y }"""
    assert {executor for _, executor in bench.places(text)} == {"opencl"}
    assert bench.waits(text, "--shape", "x=5x7") == 2
    inputs = [floats(5, 7), floats(130, 77), -np.abs(floats(5, 7)), floats(0, 3)]
    bench.check(text, *({"x": x} for x in inputs))


def test_each_concurrent_run_gets_its_own_results_and_errors(bench):
    session = bench.load("graph(%x: f32[n], %i: i64[k]) { %y = Gather(%x, %i)  return %y }")

    def work(size):
        x = floats(size)
        for _ in range(30):
            with pytest.raises(graft.Error, match=f"index {size} is outside an axis of size"):
                session.run(None, {"x": x, "i": np.array([0, size])})
            np.testing.assert_array_equal(
                session.run(None, {"x": x, "i": np.array([-1])})[0], x[-1:]
            )

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, (5, 50, 500)))


def test_a_trace_has_a_row_for_the_device(bench):
    events = bench.events(bench.model(LAYERS), "--pipeline", "opencl", "--shape", "x=40x256")
    rows = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert rows == {1: "host", 2: "opencl"}
    launches, work = ([e for e in events if e.get("cat") == cat] for cat in ("kernel", "device"))
    assert [event["name"] for event in work] == [event["name"] for event in launches]
    assert {event["tid"] for event in work} == {2}


def test_kernels_are_cached_on_disk(bench):
    cache = bench.folder / "kernels"
    arguments = ["run", bench.model(RELU), "--pipeline", bench.pipeline(cache=str(cache))]

    def compilations(size):
        process = command(*arguments, "--shape", f"x={size}", GRAFT_LOG="info")
        assert process.returncode == 0, process.stderr
        return process.stderr.count("compiling a kernel")

    assert (compilations(5), compilations(500)) == (1, 0)
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    assert (compilations(5), compilations(5)) == (1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"platform": "Acme"}, 'no platform whose name has "Acme" has a device; the platforms are'),
        ({"device": 99}, r"there is no device 99; the devices are: 0 \("),
        ({"build_flags": "-Dlarger=*"}, r"(?s)\(Relu\): a kernel failed to build on .*error"),
    ],
)
def test_errors_while_loading(bench, options, message):
    with pytest.raises(graft.Error, match=message):
        bench.load(RELU, **options)


def test_without_a_driver_another_pipeline_still_runs(bench):
    def run(pipeline):
        model = bench.model(RELU)
        return command("run", model, "--pipeline", pipeline, OCL_ICD_VENDORS=str(bench.folder))

    assert "no OpenCL driver is installed" in run("opencl").stderr
    assert run("default").returncode == 0


def test_exhausted_memory_fails_one_run_only(bench):
    session = bench.load(RELU, memory_megabytes=1)
    with pytest.raises(graft.Error, match="the device's memory is exhausted"):
        session.run(None, {"x": floats(1 << 20)})
    np.testing.assert_array_equal(session.run(None, {"x": floats(9)})[0], floats(9).clip(0))


@pytest.mark.parametrize("device", ["opencl", "npu"])
def test_an_input_cannot_be_on_a_device(bench, device):
    with pytest.raises(graft.Error, match=f"is on {device}; it must be on the host"):
        bench.load(f"graph(%x: f32[n]{{_, _, {device}}}) {{ %y = Relu(%x)  return %y }}")


def test_no_kernel_gets_an_address_that_it_cannot_read(bench):
    text = """graph(%x: f32[n]) {
      %y: {_, _, opencl} = Fused(%x) on "simd" graph(%a) { %b = Relu(%a)  %c = Neg(%b)  return %c }
      return %y
    }"""
    with pytest.raises(graft.Error, match="needs output 0 on the host, but that is on opencl"):
        bench.load(text)


def check(*arguments):
    result = command("plugins", "--check", "opencl", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("op", ["Conv", "LayerNormalization", "MaxPool", "Softmax", "Transpose"])
def test_kernels_agree_with_generic(op):
    check("--op", op, "--graphs", 3)


@pytest.mark.full
def test_all_kernels_agree_with_generic():
    check()


@pytest.mark.full
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(bench, case):
    process = command("test", "--pipeline", bench.pipeline(), case)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    "case",
    [case for case in suite.CASES if not suite.refusal_of(case) and not suite.is_random(case)],
    ids=lambda case: case.name,
)
def test_backend_suite(bench, case):
    session = graft.InferenceSession(case / "model.onnx", pipeline=bench.pipeline())
    for feeds, expected in suite.data_sets(case):
        suite.assert_matches(session.run(None, feeds), expected, **suite.tolerances(case))


@pytest.mark.full
@pytest.mark.parametrize("model", HEADLINE, ids=lambda model: model.name)
def test_benchmark_model(model):
    path, feeds = model.fetch(), model.feeds()
    run = load_graft(path, threads=2, pipeline="opencl")
    for feed, expected in zip(feeds, expected_outputs(path, feeds), strict=True):
        check_outputs(run(feed), expected)


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_the_device_does_all_the_arithmetic_and_the_host_waits_once(bench, name):
    arguments = ["--pipeline", "opencl"]
    for key, array in MODELS[name].feeds()[-1].items():
        np.save(bench.folder / f"{key}.npy", array)
        arguments += ["--input", f"{key}={bench.folder / key}.npy"]
    events = bench.events(MODELS[name].fetch(), *arguments)
    assert {e["args"]["executor"] for e in events if e.get("cat") == "kernel"} == {"opencl"}
    assert sum(event.get("cat") == "wait" for event in events) == 1
