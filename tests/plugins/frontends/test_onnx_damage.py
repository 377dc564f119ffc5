"""A file that is not a whole ONNX model gives an error that says why."""

import numpy as np
import pytest
from onnx import helper

import graft
from plugins.frontends.onnx_models import parse

MODEL = parse("""
  g (float[n,2] x, bool flag) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> {
    a = MatMul(x, w)
    b = Softmax <axis = 0> (a)
    y = If(flag) <then_branch = t () => (float[] c) { c = Add(a, b) },
                  else_branch = e () => (float[] d) { d = Clip <min = 0.0> (x) }>
  }""")
MODEL.ClearField("opset_import")
MODEL.opset_import.append(helper.make_opsetid("", 10))
WHOLE = MODEL.SerializeToString()


def field(number, payload):
    """A length-delimited protobuf field, with its length padded to four bytes."""
    length = [len(payload) >> shift & 0x7F | 0x80 * (shift < 21) for shift in (0, 7, 14, 21)]
    return bytes([number << 3 | 2, *length]) + payload


def test_every_truncation_is_refused():
    assert graft.InferenceSession(WHOLE).get_outputs()[0].name == "y"
    for size in range(1, len(WHOLE)):
        with pytest.raises(graft.Error, match="damaged"):
            graft.InferenceSession(WHOLE[:size])


def test_a_changed_byte_loads_or_is_refused():
    refused = 0
    for offset, byte in enumerate(np.random.default_rng(0).bytes(len(WHOLE))):
        try:
            graft.InferenceSession(WHOLE[:offset] + bytes([byte]) + WHOLE[offset + 1 :])
        except graft.Error:
            refused += 1
    assert refused > len(WHOLE) / 2


def test_graphs_nest_only_so_deep():
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(graft.Error, match="nest more than 64 deep"):
        graft.InferenceSession(WHOLE + field(7, graph))


def test_a_text_graph_is_left_to_its_own_frontend(tmp_path):
    (tmp_path / "model.onnx").write_text("graph(%x: f32[1]) { return %x }")
    assert graft.InferenceSession(tmp_path / "model.onnx").get_inputs()[0].name == "x"
