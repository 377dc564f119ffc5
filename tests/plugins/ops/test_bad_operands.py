"""Operands and attributes that no kernel could run get an error that names the node."""

import numpy as np
import pytest

import graft

IMAGE = np.ones([1, 1, 2, 2], np.float32)
ROW = np.ones(4, np.float32)
MAP = {1: 2.0}

REFUSED = {
    "half of a map": (
        "graph(%x: map<i64,f32>) { %if = const bool[1] [1]  %y = Compress(%x, %if)  return %y }",
        {"x": MAP},
        "it must be a tensor",
    ),
    "a resized map": (
        "graph(%x: map<i64,f32>) { %by = const f32[1] [0.5]  %y = Resize(%x, _, %by)  return %y }",
        {"x": MAP},
        "it must be a tensor",
    ),
    "keys without values": (
        """graph(%x: f32[4]) {
          %y = ai.onnx.ml.LabelEncoder(%x) {classes_strings = [], keys_floats = [1.0]}
          return %y }""",
        {"x": ROW},
        "it has 1 keys and 0 values",
    ),
    "a position beside the only item": (
        "graph(%x: seq<f32>, %at: i64[]) { %y = SequenceErase(%x, %at)  return %y }",
        {"x": [ROW], "at": np.array(5)},
        "position 5 is outside a sequence",
    ),
    "a huge window": (
        """graph(%x: f32[n,c,h,w]) {
          %y = LpPool(%x) {kernel_shape = [1, 2000000000], auto_pad = "SAME_UPPER"}  return %y }""",
        {"x": IMAGE},
        "its windows reach far beyond an input",
    ),
    "padding that overflows": (
        """graph(%x: f32[1,1,2,2]) { %w = const f32[2,1,3,3] random
          %y = Conv(%x, %w) {pads = [2000000000, 2000000000, 2000000000, 2000000000],
                             strides = [2000000000, 2000000000]}  return %y }""",
        {"x": IMAGE},
        "its windows reach far beyond an input",
    ),
    "a huge scale": (
        "graph(%x: f32[4], %by: f32[1]) { %y = Resize(%x, _, %by)  return %y }",
        {"x": ROW, "by": np.float32([1e8])},
        "cannot be resized to as much as 400000000",
    ),
    "a huge empty input": (
        "graph(%x: f32[n,0,4], %s: f32[n,1,0]) { %y = NonMaxSuppression(%x, %s)  return %y }",
        {"x": np.ones([2**40, 0, 4], np.float32), "s": np.ones([2**40, 1, 0], np.float32)},
        "is too large",
    ),
    "a huge empty output": (
        "graph(%x: f32[0], %shape: i64[2]) { %y = Reshape(%x, %shape)  return %y }",
        {"x": ROW[:0], "shape": np.array([2**62, -1])},
        "is too large",
    ),
    "a count that overflows": (
        """graph(%x: f32[]) { %shape = const i64[2] [4611686018427387904, 5]
          %y = Expand(%x, %shape)  return %y }""",
        {"x": ROW[0]},
        "is too large",
    ),
    "an output beyond any memory": (
        """graph(%x: f32[]) { %shape = const i64[3] [1000000, 4, 1000000]
          %y = Expand(%x, %shape)  %z = Transpose(%y) {perm = [0, 2, 1]}  return %z }""",
        {"x": ROW[0]},
        "out of memory",
    ),
    "too many samples": (
        """graph(%x: f32[1,1,2,2]) { %box = const f32[1,4] [0, 0, 1, 1]  %image = const i64[1] [0]
          %y = RoiAlign(%x, %box, %image) {mode = "max", sampling_ratio = 10000}  return %y }""",
        {"x": IMAGE},
        "it would blend over",
    ),
}


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize("case", REFUSED)
def test_is_refused(case, pipeline):
    text, feeds, message = REFUSED[case]
    with pytest.raises(graft.Error, match=f'node "y".*{message}'):
        graft.InferenceSession(text.encode(), pipeline=pipeline).run(None, feeds)


def test_each_node_of_a_group_must_feed_its_result():
    text = """graph(%x: f32[1,4], %z: f32[9,40]) {
      %y = Fused(%x, %z) graph(%a, %b) { %c = Relu(%a)  %d = Relu(%b)  return %d }  return %y }"""
    with pytest.raises(graft.Error, match="the group's Relu adds nothing to its result"):
        graft.InferenceSession(text.encode(), pipeline="reference")


def test_a_written_type_cannot_make_two_sizes_equal():
    text = """graph(%x: f32[2,n], %scales: f32[4], %keep: bool[4]) {
      %scale: f32[n] = Compress(%scales, %keep)  %y = LayerNormalization(%x, %scale)  return %y }"""
    x = np.float32([[1, -1] * 50] * 2)
    feeds = {"x": x, "scales": np.float32([3, 0, 0, 0]), "keep": np.arange(4) == 0}
    (y,) = graft.InferenceSession(text.encode()).run(None, feeds)
    np.testing.assert_allclose(y, 3 * x, rtol=1e-4)


def test_a_constant_must_fill_its_layout():
    text = """graph(%x: f32[1,3,2,2]) {
      %blocked: {NCHW, dnnl.blocked8} = const f32[1,3,2,2] random
      %c = ConvertLayout(%blocked) {format = "NCHW", from = "dnnl.blocked8"}
      %y = Add(%x, %c)  return %y }"""
    with pytest.raises(graft.Error, match="does not have the elements of the layout"):
        graft.InferenceSession(text.encode(), pipeline="dnnl")
