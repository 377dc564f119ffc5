"""`graft bench`, `inspect` and `plugins`."""

import json
import re
from pathlib import Path

import pytest

LOOP = """
    graph(%x: f32[64,64]) {
      %trips = const i64[] [20]
      %y = Loop(%trips, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %b = MatMul(%a, %a)
        %c = Tanh(%b)
        return %go, %c
      }
      return %y
    }"""


def test_bench_reports_latency_and_memory(graft, arithmetic):
    report = graft.json("bench", arithmetic, "--runs", 50, "--threads", 1)

    latency = report["latency_ms"]
    assert report["runs"] == 50
    assert (
        0 < latency["min"] <= latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
    )
    assert report["first_result_ms"] > report["load_ms"] > 0
    assert 1e6 < report["peak_memory_bytes"] < 1e9


def test_a_profile_charges_a_loop_only_for_its_own_time(graft, save):
    command = "bench", save(LOOP), "--pipeline", "reference", "--runs", 5, "--profile"

    rows = {row["op"]: row for row in graft.json(*command)["profile"]}

    assert {op: row["calls"] for op, row in rows.items()} == {"Loop": 1, "MatMul": 20, "Tanh": 20}
    assert 0 <= rows["Loop"]["ms"] < rows["MatMul"]["ms"]
    assert re.search(r"% +20 +MatMul +generic", graft(*command).stdout)


def test_a_trace_nests_a_body_in_its_loop(graft, save, tmp_path):
    trace = tmp_path / "trace.json"

    graft("bench", save(LOOP), "--pipeline", "reference", "--runs", 1, "--trace", trace)

    events = [e for e in json.loads(trace.read_text())["traceEvents"] if e["cat"] == "kernel"]
    (loop,) = [event for event in events if event["name"] == "Loop"]
    starts = [event["ts"] for event in events if event["name"] == "Tanh"]
    assert len(starts) == 20
    assert loop["ts"] <= min(starts) < max(starts) <= loop["ts"] + loop["dur"]


def test_inspect_says_where_each_node_runs(graft, arithmetic):
    report = graft.json("inspect", arithmetic, "--pipeline", "reference")

    assert report["inputs"][0] == {"name": "left", "dtype": "float32", "shape": ["batch", 3]}
    assert report["nodes"] == [
        {"name": "adder", "op": "Add", "executor": "generic", "from": ["adder"]},
        {"name": "multiplier", "op": "Mul", "executor": "generic", "from": ["multiplier"]},
    ]


def test_inspect_stops_after_a_pass(graft, arithmetic):
    report = graft.json("inspect", arithmetic, "--after", "format-refiner")

    assert report["passes"][-1]["name"] == "format-refiner"
    assert '"format-refiner"' in graft.error("inspect", arithmetic, "--after", "format-refine")


def test_what_inspect_prints_is_a_model(graft, arithmetic, save):
    printed = save(graft("inspect", arithmetic).stdout)
    assert graft("run", printed).stdout == graft("run", arithmetic).stdout


def test_plugins_lists_parts_with_their_origin(graft):
    parts = {part["name"]: part for part in graft.json("plugins")}

    assert parts["onnx"]["kind"] == "frontend"
    assert "Conv" in parts["standard-ops"]["ops"]
    assert "default_format" in parts["format-refiner"]["options"]
    assert Path(parts["generic"]["library"]).is_file()
    assert "executor generic: " in graft("plugins").stdout


def test_plugins_reports_a_library_that_does_not_load(graft, tmp_path):
    (tmp_path / "broken.so").write_text("no library")

    process = graft("plugins", "--plugins", tmp_path, status=1)

    assert re.match(r"error: .*broken\.so", process.stderr)
    assert "executor generic: " in process.stdout


def test_cmake_dir_holds_the_package(graft):
    assert list(Path(graft("--cmake-dir").stdout.strip()).glob("graft*onfig.cmake"))


def test_version(graft):
    assert re.fullmatch(r"graft \d+\.\d+\.\d+\n", graft("--version").stdout)


@pytest.mark.parametrize("command", ["run", "bench", "test", "inspect", "plugins"])
def test_help(graft, command):
    assert command in graft("--help").stdout
    assert "--json" in graft(command, "--help").stdout
