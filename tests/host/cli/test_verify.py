"""`graft verify` finds the faults that planted.cpp holds, and no others."""

import json
import os
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

CASES = Path(__file__).parents[2] / "models" / "cases"


@pytest.fixture
def planted(tmp_path):
    """The options for the default pipeline with one more pass, or with the sloppy executor."""

    def planted(name=None, base="default"):
        pipeline = {"extends": base, "insert": [{"op": "planted.ops"}]}
        if name:
            pipeline["insert"].append({"pass": f"planted.{name}", "after": "fold-affine"})
        else:
            vendor = [] if base == "default" else [base]
            pipeline["executors"] = ["planted.sloppy", *vendor, "simd", "generic", "control"]
        path = tmp_path / "pipeline.json"
        path.write_text(json.dumps(pipeline))
        folder = Path(os.environ["GRAFT_BUILD_DIR"]) / "tests" / "planted"
        return "--pipeline", path, "--plugins", folder

    return planted


def chain(call, bad, length):
    """Statements from %x to %end, with many nodes like the one named "bad"."""
    lines, last = [], "x"
    for i in range(length):
        name = "bad" if i == bad else f"n{i}"
        lines += [f"%{name} = {call.format(f'%{last}')}", f"%s{i} = Sinh(%{name})"]
        lines += [f"%t{i} = Asinh(%s{i})"]
        last = f"t{i}"
    return "\n".join([*lines, f"%end = Sinh(%{last})"])


def flat(body):
    return f"graph(%x: f32[n,4], %k: f32[4]) {{ {body} return %end }}"


def in_a_loop(body):
    return f"""graph(%start: f32[n,4], %k: f32[4]) {{
      %trips = const i64[] [2]  %true = const bool[] [1]
      %y = Loop(%trips, %true, %start, %k) {{num_carried = 1}} graph(%i, %go, %x, %k) {{
        {body}  %next = Atan(%end)  return %go, %next
      }}
      return %y
    }}"""


def check_replay(graft, reduced):
    assert reduced["nodes"] == 1
    assert "FAIL" in graft(*shlex.split(reduced["replay"])[1:], status=1).stdout
    assert "1 passed" in graft("test", reduced["folder"]).stdout


@pytest.mark.parametrize("wrap", [flat, in_a_loop])
def test_it_names_the_one_wrong_rewrite(graft, save, planted, tmp_path, wrap):
    model = save(wrap(chain("Sub({}, %k)", bad=5, length=8)))
    report = graft.json(
        "verify", model, *planted("expand"), "--reduce", tmp_path / "case", status=1
    )
    fault = report["fault"]
    assert (fault["pass"], fault["rule"], fault["rewrite"]) == ("planted.expand", "sub-as-add", 6)
    assert fault["nodes"] == ["bad"]
    assert fault["error"] > 0.01
    changes = [line for line in fault["text"].splitlines() if line[0] in "+-"]
    assert [(line[0], line.split("= ")[1][:3]) for line in changes] == [
        ("-", "Sub"),
        ("+", "Neg"),
        ("+", "Add"),
    ]
    check_replay(graft, report["reduced"])


@pytest.mark.parametrize("wrap", [flat, in_a_loop])
def test_it_names_the_one_wrong_kernel(graft, save, planted, tmp_path, wrap):
    body = chain("Abs({})", bad=7, length=8).replace("Sinh(%n", "Neg(%n")
    report = graft.json(
        "verify", save(wrap(body)), *planted(), "--reduce", tmp_path / "case", status=1
    )
    fault = report["fault"]
    assert (fault["executor"], fault["op"], fault["nodes"]) == ("planted.sloppy", "Abs", ["bad"])
    assert all(check["result"] == "agrees" for check in report["passes"])
    check_replay(graft, report["reduced"])


@pytest.mark.parametrize("base", ["default", "dnnl", "opencl"])
def test_a_kernel_is_found_among_groups_in_other_layouts_and_memories(graft, save, planted, base):
    model = save("""graph(%x: f32[1,32,24,24]) {
      %w = const f32[32,32,3,3] random  %v = const f32[32,32,1,1] random
      %a = Conv(%x, %w)  %b = Relu(%a)  %c = Conv(%b, %v)  %bad = Abs(%c)
      %d = Conv(%bad, %v)  %y = Relu(%d)  return %y, %c
    }""")
    report = graft.json("verify", model, *planted(base=base), status=1)
    assert report["fault"]["nodes"] == ["bad"]
    assert {check["result"] for check in report["passes"]} == {"agrees"}
    assert base in ["default", *(check["name"] for check in report["executors"])]


def test_a_reduced_case_keeps_the_names_of_its_nodes(graft, save, planted, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        named (float[n] x, float[n] k) => (float[n] y) {
            e = Sinh(x)  [bad] d = Sub(e, k)  y = Sinh(d)
        }""")
    options = (*planted("expand"), "--reduce", tmp_path / "case")
    check_replay(graft, graft.json("verify", save(model), *options, status=1)["reduced"])


def test_rounding_that_flips_a_step_is_no_fault(graft, save):
    model = save("""graph(%x: f32[64,256]) {
      %w = const f32[256,256] random  %large = const f32[] [1000]
      %product = MatMul(%x, %w)  %scaled = Mul(%product, %large)
      %whole = Floor(%scaled)  %y = Cast(%whole) {to = 6}
      return %y }""")
    assert "sensitive to rounding" in graft("verify", model).stdout


def test_the_text_says_it_all(graft, save, planted):
    model = save(flat(chain("Sub({}, %k)", bad=1, length=3)))
    text = graft("verify", model, *planted("expand"), status=1).stdout
    assert 'pass "planted.expand", rule "sub-as-add", in its rewrite number 2' in text
    assert 'output "end" differs in' in text
    assert "-   %bad: f32[n,4] = Sub(%t0, %k)" in text


def test_right_rewrites_and_kernels_agree(graft, save, planted):
    report = graft.json(
        "verify", save(in_a_loop(chain("Sub({}, %k)", None, 5))), *planted("expand")
    )
    assert report["fault"] is None
    assert len({inputs.split(", seed")[0] for inputs in report["inputs"]}) == 3
    assert {"name": "planted.expand", "rewrites": 5, "result": "agrees"} in report["passes"]
    assert [(row["name"], row["result"]) for row in report["executors"]] == [("simd", "agrees")]


def test_a_fault_may_need_a_shape_or_a_value(graft, save, planted, tmp_path):
    model = save("graph(%x: f32[n]) { %y = ReduceSum(%x)  return %y }")
    np.save(tmp_path / "x.npy", np.float32([0, 3, 0]))
    graft("verify", model, *planted("sum"), "--shape", "x=1")
    graft("verify", model, *planted("sum"), "--input", f"x={tmp_path / 'x.npy'}")
    assert graft.json("verify", model, *planted("sum"), status=1)["fault"]["nodes"] == ["y"]


def test_a_rewrite_after_which_the_model_fails(graft, save, planted, tmp_path):
    model = save("""graph(%x: f32[10], %i: i64[2]) {
      %e = Sinh(%x)  %g = Gather(%e, %i)  %y = Sinh(%g)  return %y }""")
    report = graft.json("verify", model, *planted("shift"), "--reduce", tmp_path / "case", status=1)
    assert (report["fault"]["pass"], report["fault"]["error"]) == ("planted.shift", None)
    assert "Gather" in report["fault"]["problem"]
    check_replay(graft, report["reduced"])


def test_a_crash_or_a_hang_is_named(graft, save, planted):
    model = save("graph(%x: f32[3]) { %crash = Abs(%x)  return %crash }")
    assert 'pass "planted.crash" crashed' in graft.error("verify", model, *planted("crash"))
    assert '"planted.sloppy" crashed' in graft.error("verify", model, *planted())
    assert 'pass "planted.hang" hung' in graft.error(
        "verify", model, *planted("hang"), "--timeout", 1
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("%i = const i64[1] [1000]  %y = Gather(%x, %i)", "--shape"),
        ("%e = Exp(%x)  %n = Neg(%e)  %y = Sqrt(%n)", "every output is empty or NaN"),
        ("%y = RandomNormalLike(%x)", "random"),
    ],
)
def test_it_fails_when_it_can_compare_nothing(graft, save, body, reason):
    error = graft.error("verify", save(f"graph(%x: f32[n]) {{ {body}  return %y }}"))
    assert "nothing was compared" in error
    assert reason in error


def test_an_op_without_a_reference_is_pointed_out(graft, save, planted):
    model = save("graph(%x: f32[3]) { %y = Same(%x)  return %y }")
    assert "no reference executor runs Same" in graft("verify", model, *planted()).stdout


def test_a_wide_tolerance_lets_a_fault_pass(graft, save, planted):
    model = save("""graph(%x: f32[4], %k: f32[4]) {
      %bad = Sub(%x, %k)  %large = const f32[] [200]  %y = Add(%bad, %large)  return %y }""")
    graft("verify", model, *planted("expand"), status=1)
    graft("verify", model, *planted("expand"), "--tolerance", 0.1)


def test_it_overwrites_no_case(graft, arithmetic):
    assert "new or empty" in graft.error("verify", arithmetic, "--reduce", arithmetic.parent)


@pytest.mark.parametrize(
    "case", ["layout_through_a_loop", "nested_loops_with_a_cond", "rnn_with_tensor_lists"]
)
def test_tensorflow_loops_raise_no_alarm(graft, case):
    report = graft.json("verify", CASES / case / "model.pb")
    assert {check["result"] for check in report["passes"]} == {"agrees"}


def test_inspect_shows_what_each_pass_changes(graft, save):
    model = save("""graph(%x: f32[2,3]) {
      %a = Transpose(%x)  %b = Transpose(%a)  %c = Sinh(%b)  %d = Cosh(%c)  %y = Asinh(%d)
      return %y }""")
    (step,) = graft.json("inspect", model, "--diff", "--after", "prune")
    assert step["pass"] == "simplify"
    assert step["diff"].splitlines() == [
        "  graph(%x: f32[2,3]) {",
        "-   %a: f32[3,2] = Transpose(%x)",
        "-   %b: f32[2,3] = Transpose(%a)",
        "-   %c: f32[2,3] = Sinh(%b)",
        "+   %c: f32[2,3] = Sinh(%x)",
        "    %d: f32[2,3] = Cosh(%c)",
    ]
    assert "== simplify: " in graft("inspect", model, "--diff").stdout
