"""ONNX's functions, where its own cases are silent: unknown shapes, edge values, bad operands."""

import numpy as np
import pytest

import graft
from plugins.frontends.onnx_models import assert_close, load, parse
from plugins.passes.function_models import RNG, Call, values

EVERY_LEVEL = ("values", "shapes", "ranks", "types")
LABELS = np.int64([[0, 2], [-5, 1], [3, 3]])


def attention(*more, kv_heads=2, **attributes):
    qkv = values(2, 4, 3, 8), values(2, kv_heads, 3, 8), values(2, kv_heads, 3, 6)
    return Call("Attention", *qkv, *more, **attributes)


def past(tokens):
    return values(2, 2, tokens, 8), values(2, 2, tokens, 6)


def newest(op, *inputs, **attributes):
    return Call(op, *inputs, opset=29, **attributes)


def linear_attention(heads, states, tokens=5, **attributes):
    qkv = values(2, tokens, 3 * heads), values(2, tokens, 6), values(2, tokens, 4 * states)
    gates = -abs(values(2, tokens, 3 * states)), values(2, tokens, states)
    attributes |= {"q_num_heads": heads, "kv_num_heads": 2}
    return newest("LinearAttention", *qkv, None, *gates, **attributes)


def causal_conv(tokens, **attributes):
    operands = values(2, 3, tokens), values(3, 1, 4), values(3)
    return newest("CausalConvWithState", *operands, outputs="xx", **attributes)


CHOICES = np.int32([[4, 0], [4, 4], [1, 0]])
CALLS = {
    "grouped heads": attention(),
    "one group": attention(kv_heads=1, scale=0.3),
    "causal with a past": attention(None, *past(5), is_causal=1, outputs="xxx"),
    "empty past": attention(None, *past(0), is_causal=1, outputs="xxx"),
    "a mask for each head": attention(values(4, 3, 3), softcap=0.5),
    "a row that sees no key": attention(np.tri(3, k=-1, dtype=bool)),
    "weights": attention(np.tri(3, dtype=bool), outputs="x__x", qk_matmul_output_mode=3),
    "padding": attention(None, None, None, np.int64([2, 3])),
    "a window": attention(None, *past(5), left_window_size=2, right_window_size=1, opset=29),
    "the widest window": attention(left_window_size=2**62, right_window_size=2**62, opset=29),
    "causal with padding": attention(None, None, None, np.int64([2, 3]), is_causal=1, opset=29),
    "linear attention": linear_attention(4, 2, outputs="xx"),
    "more value heads": linear_attention(2, 6, v_num_heads=6, outputs="xxx"),
    "no tokens": linear_attention(4, 2, tokens=0, outputs="xxx"),
    "experts": newest("GroupedMatMul", values(3, 6), values(5, 6, 7), CHOICES, values(5, 7)),
    "transposed experts": newest("GroupedMatMul", values(3, 6), values(5, 7, 6), CHOICES, transB=1),
    "GeGLU": newest("GeGLU", *values(2, 3, 40), approximate="tanh"),
    "SwiGLU": newest("SwiGLU", *values(2, 3, 40), alpha=0.5),
    "epsilon": newest("MeanVarianceNormalization", values(5, 4), axes=[1], epsilon=0.5),
    "Gemm of a vector": newest("Gemm", values(6), values(7, 6), values(7), transB=1, beta=2.0),
    "Gemm of a stack": newest("Gemm", values(2, 6, 3), values(6, 7), transA=1, alpha=0.5),
    "rotary": Call("RotaryEmbedding", values(2, 3, 4, 8), values(2, 4, 4), values(2, 4, 4)),
    "partly interleaved": Call(
        "RotaryEmbedding",
        *(values(2, 3, 4, 8), values(9, 2), values(9, 2), RNG.integers(9, size=(2, 4))),
        interleaved=1,
        rotary_embedding_dim=4,
    ),
    "crop and pad": Call("CenterCropPad", values(5, 4, 3), np.int64([8, 2]), axes=[-1, 0]),
    "normalise": Call("MeanVarianceNormalization", values(5, 4, 3), axes=[0, 2]),
    "window": Call("BlackmanWindow", np.int32(7), periodic=0),
    "ignored labels": Call("SoftmaxCrossEntropyLoss", values(3, 4, 2), LABELS, ignore_index=-5),
    "weighted": Call(
        "NegativeLogLikelihoodLoss", values(3, 4, 2), LABELS, values(4) + 2, ignore_index=-5
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_needs_no_shapes(call):
    call.check(known=EVERY_LEVEL)


@pytest.mark.parametrize("tokens", [0, 2, 20])
def test_a_dilated_causal_convolution(tokens):
    causal_conv(tokens, dilation=3, activation="silu").check(known=("values", "shapes"))


def test_attention_with_heads_side_by_side():
    qkv = values(2, 60, 32), values(2, 70, 16), values(2, 70, 12)
    Call("Attention", *qkv, values(2, 1, 60, 70), q_num_heads=4, kv_num_heads=2).check()


def test_a_scale_of_zero_averages_the_values():
    q, k, v = values(3, 1, 2, 3, 4)
    Call("Attention", q, k, v, scale=0.0).check([v.mean(2, keepdims=True).repeat(3, 2)])


def test_a_modifier_of_flex_attention_may_read_outer_values():
    model = parse("""
        g (float[2,4,n,8] q, float[2,2,n,8] kv, float[n,n] mask) => (float[2,4,n,8] y) {
          y = ai.onnx.preview.FlexAttention(q, kv, kv) <
            score_mod = add_mask (float[b,h,l,s] scores) => (float[b,h,l,s] masked) {
              masked = Add(scores, mask)
            }>
        }""")
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    q, kv, mask = values(2, 4, 3, 8), values(2, 2, 3, 8), values(3, 3)
    actual = load(model).run(None, {"q": q, "kv": kv, "mask": mask})
    assert_close(actual, Call("Attention", q, kv, kv, mask).expected())


def test_the_only_point_of_an_aligned_grid_is_the_centre():
    theta = values(2, 2, 3)
    call = Call("AffineGrid", theta, np.int64([2, 1, 1, 1]), align_corners=1)
    call.check([theta[:, None, None, :, 2]], ("values", "shapes"))


def test_bernoulli_draws_ones_with_the_given_probability():
    p = np.float32([[0], [0.2], [1]]).repeat(10000, 1)
    (drawn,) = Call("Bernoulli", p, dtype=9, seed=1.0).run()
    assert drawn.dtype == bool
    assert drawn.mean(1).tolist() == [0, pytest.approx(0.2, abs=0.02), 1]


@pytest.mark.parametrize("name", ["grouped heads", "causal with a past", "padding"])
def test_attention_runs_on_the_fused_kernel(name, tmp_path):
    executors = CALLS[name].executors(tmp_path)
    assert executors["graft.Attention"] == "simd"
    assert not {"Softmax", "Expand"} & executors.keys()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (attention(kv_heads=3), "4 heads do not split into 3 groups"),
        (attention(kv_heads=0), "4 heads do not split into 0 groups"),
        (attention(None, past(1)[0]), "must come together"),
        (attention(values(3, 4)), "does not broadcast"),
        (attention(left_window_size=-2, opset=25), "left_window_size"),
        (linear_attention(4, 6, v_num_heads=6), "v_num_heads must be"),
        (linear_attention(2, 2, v_num_heads=-1), '"v_num_heads" must be at least 1'),
        (causal_conv(2, dilation=0), "dilation"),
        (newest("SwiGLU", values(2, 3), values(3)), '"B"'),
        (newest("GroupedMatMul", values(3, 6), values(4, 6, 7), CHOICES), "index 4"),
        (newest("GroupedMatMul", values(3, 6), values(5, 7, 6), CHOICES), '"weights"'),
        (attention(qk_matmul_output_mode=4), "qk_matmul_output_mode"),
        (Call("Attention", *values(3, 1, 2, 8), q_num_heads=0, kv_num_heads=1), "q_num_heads"),
        (Call("RotaryEmbedding", values(1, 1, 2, 8), *values(2, 1, 2, 3)), "pair of 8"),
        (Call("NegativeLogLikelihoodLoss", values(3, 4, 2), LABELS), "-5"),
        (Call("NegativeLogLikelihoodLoss", values(3, 4, 5), LABELS), "target"),
        (Call("CenterCropPad", values(2, 2), np.int64([3])), "one size for each axis"),
        (Call("AffineGrid", values(1, 2, 3), np.int64([1, 1, 2, 2, 2])), "theta"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_bad_operands_are_refused(call, message):
    with pytest.raises(graft.Error, match=message):
        call.run()
