"""Signatures, the order of nodes, and what subgraphs capture."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import graft
from plugins.frontends.onnx_models import (
    assert_agrees_with_onnxruntime,
    assert_close,
    load,
    model_of,
    parse,
    random,
    run,
)

X = random(2, 3)


def model_with(nodes):
    return parse(f"g (float[2,3] x) => (float[2,3] y) {{ {nodes} }}")


def test_dimensions():
    model = model_of([helper.make_node("Neg", ["x"], ["y"])], {}, ["y"])
    dims = ["batch", 3, "?", "None", "-1", "", -1, None]
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, dims))
    assert load(model).get_inputs()[0].shape == ["batch", 3, *[None] * 6]


def test_container_types():
    model = parse("g (optional(seq(float)) x) => (optional(seq(float)) y) { y = Identity(x) }")
    assert load(model).get_inputs()[0].type == "optional(seq(tensor(float)))"


def test_metadata():
    model = model_with("y = Neg(x)")
    model.producer_name, model.doc_string, model.model_version = "maker", "Negates.", 7
    helper.set_model_props(model, {"alphabet": "abc"})
    meta = load(model).get_modelmeta()
    assert (meta.producer_name, meta.description, meta.version) == ("maker", "Negates.", 7)
    assert (meta.graph_name, meta.custom_metadata_map) == ("g", {"alphabet": "abc"})


def test_any_file_name_will_do_and_nodes_have_names(tmp_path):
    model = model_with("a = Neg(x)  [mine] y = Exp(a)")
    onnx.save(model, tmp_path / "model.bin")
    command = ["graft", "inspect", tmp_path / "model.bin", "--pipeline", "reference", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [node["name"] for node in report["nodes"]] == ["Neg_0", "mine"]


def test_other_outputs_need_only_their_own_nodes():
    model = model_with("a = Neg(x)  y = local.Unknown(a)")
    assert_close(load(model, outputs=["a"]).run(["a"], {"x": X}), [-X])
    with pytest.raises(graft.Error, match='no value "b"'):
        load(model, outputs=["b"])


def test_a_long_chain_in_reverse_order():
    count = 20_001
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))]
    session = load(model_of(nodes, {"v0": X}, [f"v{count}"]), pipeline="reference")
    assert_close(session.run(None, {"v0": X}), [-X])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Add(x, y)  y = Neg(a)", "part of a cycle"),
        ("y = Neg(x)  y = Abs(x)", '"y" is defined twice'),
        ("[mine] y = Add(x, z)", 'node "mine" .* nothing defines the value "z"'),
        ("z = Neg(x)", 'nothing defines the value "y"'),
    ],
)
def test_broken_graphs(nodes, message):
    with pytest.raises(graft.Error, match=message):
        load(model_with(nodes))


def test_unknown_ops_are_all_listed():
    model = model_with("""
      a = Frobnicate <table = float[1] {1}> (x)
      b = local.Twiddle <body = t () => (float[] c) { c = Neg(x) }> (a)
      yes = Constant <value = bool {1}> ()
      y = If(yes) <then_branch = t () => (float[] c) { c = Hidden(b) },
                   else_branch = e () => (float[] d) { d = Neg(b) }>""")
    with pytest.raises(graft.Error) as error:
        load(model)
    for op in ("Frobnicate", "local.Twiddle", "Hidden"):
        assert op in str(error.value)


@pytest.mark.parametrize("trips", [0, 3])
@pytest.mark.parametrize("flag", [False, True])
def test_captures_reach_through_nested_subgraphs(trips, flag):
    model = parse("""
      g (float[2,3] x, int64 trips, bool[1] flag) => (float[2,3] y) <float w = {0.5}> {
        y = Loop(trips, , x) <body = b (int64 i, bool go, float[2,3] sum) => (bool on, float[] s) {
          on = Identity(go)
          s = If(flag) <then_branch = t () => (float[] a) { a = Add(sum, late) },
                        else_branch = e () => (float[] m) { k = Mul(sum, w)  m = Sub(k, x) }>
        }>
        late = Exp(x)
      }""")
    assert_agrees_with_onnxruntime(model, x=X, trips=np.array(trips), flag=np.array([flag]))


def test_a_name_in_one_branch_hides_the_outer_one_only_there():
    model = parse("""g (float[2,3] x, bool flag) => (float[2,3] y) {
      a = Neg(x)
      y = If(flag) <then_branch = t () => (float[] a) { a = Abs(x) },
                    else_branch = e () => (float[] a) {}>
    }""")
    assert_close(run(model, x=X, flag=np.array(True)), [abs(X)])
    assert_close(run(model, x=X, flag=np.array(False)), [-X])


def test_a_loop_counter_declared_as_a_list():
    model = parse("""g (int64[1] trips) => (int64[?,1] y) {
      y = Loop(trips, "") <body = b (int64[1] i, bool[1] go) => (bool[1] on, int64[1] item) {
        on = Identity(go)
        item = Identity(i)
      }>
    }""")
    assert_agrees_with_onnxruntime(model, trips=np.array([3]))


def test_scan_along_other_axes():
    model = parse("""g (float[2,4] start, float[2,4,3] x, float k) => (float[] last, float[] all) {
      last, all = Scan(start, x) <
        num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [1],
        scan_input_directions = [1],
        body = b (float[2,4] state, float[2,4] item) => (float[2,4] next, float[2,4] out) {
          next = Add(state, item)
          out = Mul(next, k)
        }>
    }""")
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    assert_agrees_with_onnxruntime(model, start=random(2, 4), x=random(2, 4, 3), k=random())
